"""Which runs and test recordings a report's pictures show, and how they are aligned."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from casa.config import data_settings
from casa.data.dataset import Dataset, Recording
from casa.errors import InputError
from casa.plots.pairing import Pairing, Side
from casa.preprocess.normalize import Normalizer, flat
from casa_tune.reporting.failures import Failures
from casa_tune.reporting.model import Report, Row
from casa_tune.reporting.text import plain
from casa_tune.store import Store
from casa_tune.store.records import Result
from casa_tune.tally import ranked_runs

MOST_RECORDINGS = 40
MOST_FRAMES = 20_000
MOST_WARPED_CELLS = 25_000_000


@dataclass(frozen=True)
class Embedded:
    """The test recordings as one run, or the pose baseline, sees them."""

    name: str
    data: Dataset
    embeddings: dict[str, np.ndarray]
    objective: str
    seed: int | None = None
    timeline: bool = False
    """The last column is the place on a timeline."""

    @classmethod
    def of(cls, store: Store, run: Result, arm: str, data: Dataset) -> "Embedded":
        seed, timeline = run.config.get("seed"), bool(run.config.get("model.timeline"))
        return cls(plain(arm), data, store.embeddings(run.key), run.objective, seed, timeline)

    @cached_property
    def recordings(self) -> dict[str, Recording]:
        """Those that can be drawn, the labelled ones first."""
        own = [r for r in self.data.recordings if r.name in self.embeddings]
        own.sort(key=lambda recording: not recording.labelled)
        return {r.name: r for r in own if 1 < len(r) <= MOST_FRAMES}

    def pairing(self, a: str, b: str) -> Pairing:
        """Aligned as the objective aligns them: by DTW for the event error, and else flexibly."""
        from casa.align import align
        from casa.align.flexible import Clip, Match

        first, second = self.embeddings[a], self.embeddings[b]
        if self.objective == "event_error" and len(first) * len(second) <= MOST_WARPED_CELLS:
            path = align(first, second, "dtw")
        else:
            own, other = (Clip(z[:, :-1] if self.timeline else z, z) for z in (first, second))
            found = Match(own, other)
            path = found.path
            if not found.route.in_order:
                first, second = own.frames, other.frames
        return Pairing(
            Side(self.recordings[a], self.data, first),
            Side(self.recordings[b], self.data, second),
            path,
            f"Aligned by {self.name}, seed {self.seed}",
        )


class Examples:
    """Each arm is shown by its best seed on validation."""

    def __init__(self, report: Report, failures: Failures, store: Store) -> None:
        self.failures, self._report, self._store = failures, report, store
        self._runs: dict[tuple[str, int], Embedded | None] = {}

    def run(self, row: Row, fold: int = 0) -> Embedded | None:
        """None until a seed has finished, and where the store lacks the data or the embeddings."""
        if (row.arm, fold) not in self._runs:
            self._runs[row.arm, fold] = None
            runs, data = ranked_runs(row.cells[fold], self._report.results), self.failures.data
            if runs and data:
                with suppress(InputError):
                    self._runs[row.arm, fold] = Embedded.of(self._store, runs[0], row.arm, data)
        return self._runs[row.arm, fold]

    def pairing(self, row: Row, name: str) -> Pairing | None:
        """A recording beside a typical one. That is the same whichever arm aligns them."""
        scores = self.failures.scores(row)
        run = self.run(row, scores[name].cell if name in scores else 0)
        if run is None or name not in run.recordings:
            return None
        partner = self._partner(name, run)
        return None if partner is None else run.pairing(name, partner)

    @cached_property
    def models(self) -> list[Embedded]:
        """The best arm, the arm that it is compared with, and the pose baseline."""
        runs = [self.run(row) for row in self.failures.leading]
        if not runs or runs[0] is None or len(runs[0].recordings) < 2:
            return []
        best = runs[0]
        shown = list(best.recordings.values())[:MOST_RECORDINGS]
        shown += [best.recordings[name] for name in self._typical_pair(best)]
        alike = [run for run in runs if run and all(r.name in run.embeddings for r in shown)]
        with suppress(InputError):  # Other test data may lack the joints that the settings name.
            settings = data_settings(self.failures.leading[0].cells[0].settings)
            normalizer = Normalizer.for_dataset(best.data, settings)
            poses = {recording.name: flat(normalizer(recording)) for recording in shown}
            alike.append(Embedded("pose baseline", best.data, poses, best.objective))
        return alike

    def typical_pairings(self) -> dict[str, Pairing]:
        a, b = self._typical_pair(self.models[0])
        return {model.name: model.pairing(a, b) for model in self.models}

    def _typical_pair(self, run: Embedded) -> tuple[str, str]:
        name = self._by_typicality(run)[0]
        return name, self._partner(name, run) or name

    def _partner(self, name: str, run: Embedded) -> str | None:
        subject = run.recordings[name].subject
        others = [other for other in self._by_typicality(run) if other != name]
        strangers = (other for other in others if run.recordings[other].subject != subject)
        return next(strangers, next(iter(others), None))

    def _by_typicality(self, run: Embedded) -> list[str]:
        """From the best arm's median recording outwards; without scores, in file order."""
        ranked = [name for name in self.failures.ranked if name in run.recordings]
        order = np.argsort(np.abs(np.arange(len(ranked)) - len(ranked) // 2), kind="stable")
        return list(dict.fromkeys([*(ranked[place] for place in order), *run.recordings]))
