"""Where a model fails: its test objective by recording, by subject and by event."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import fmean
from typing import NamedTuple

import numpy as np

from casa.data.dataset import Dataset
from casa.errors import InputError
from casa.plots.pairing import phase_name
from casa_tune.reporting.model import Report, Row, Section
from casa_tune.reporting.stats import Interval, mean_of_known
from casa_tune.reporting.tables import Table
from casa_tune.reporting.text import figure, plain
from casa_tune.store import Store
from casa_tune.store.breakdown import by_recording
from casa_tune.store.records import Cell
from casa_tune.tally import ranked_runs

MOST_ARMS = 8
MOST_LISTED = 200
MOST_COMPARED = 3
MOST_DIFFERENCES = 5
BY_PHASE = "phase_agreement"  # its parts are phases, where those of other metrics are events


class Scores(NamedTuple):
    """An arm's objective on one test recording, as the mean over its seeds."""

    subject: str | None
    value: float
    events: dict[str, float]
    cell: int
    """The place, among the arm's cells, of the fold that was tested on it."""


@dataclass(frozen=True)
class Comparison:
    row: Row
    other: Row
    recordings: list[str]
    """Those on which the two differ most."""


_dataset = lru_cache(maxsize=1)(Store.dataset)  # the tables of its actions and its runs share it


def tested_data(store: Store, cell: Cell) -> Dataset | None:
    """The dataset of a cell's test recordings, if the store still has it."""
    try:
        return _dataset(store, cell.test_digest or cell.digest)
    except InputError:
        return None


class Failures:
    """For the best arm of a section, beside the other leading arms and the baselines."""

    def __init__(self, report: Report, section: Section, store: Store) -> None:
        self.section, self._report, self._store = section, report, store
        finished = [row for row in section.by_validation() if row.seeds]
        self.arms = finished[:MOST_ARMS]
        self._scores: dict[str, dict[str, Scores]] = {}

    @cached_property
    def data(self) -> Dataset | None:
        return tested_data(self._store, self.section.rows[0].cells[0])

    def scores(self, row: Row) -> dict[str, Scores]:
        """By the recording's name. Empty for results that were stored without them."""
        if row.arm not in self._scores:
            self._scores[row.arm] = {}
            for place in range(len(row.cells)):
                self._scores[row.arm] |= self._read(row, place)
        return self._scores[row.arm]

    @cached_property
    def ranked(self) -> list[str]:
        """The best arm's test recordings, the worst first."""
        scores = self.scores(self.section.best) if self.section.best else {}
        return sorted(scores, key=lambda name: -self.section.scale.loss(scores[name].value))

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """The leading arms, each against its reference; without any, the first two."""
        by_name = {row.arm: row for row in self.section.rows}
        pairs = [(r, by_name[r.reference]) for r in self.arms if r.reference and not r.twin]
        if not pairs and len(self.arms) > 1:
            pairs = [(self.arms[0], self.arms[1])]
        found = []
        for row, other in pairs[:MOST_COMPARED]:
            own, others = self.scores(row), self.scores(other)
            gaps = {
                name: abs(own[name].value - others[name].value) for name in own if name in others
            }
            if widest := sorted(filter(gaps.get, gaps), key=gaps.__getitem__, reverse=True):
                found.append(Comparison(row, other, widest[:MOST_DIFFERENCES]))
        return found

    @cached_property
    def leading(self) -> list[Row]:
        """The best arm, and its reference or else the second best."""
        if (best := self.section.best) is None:
            return []
        others = [row for row in self.section.rows if row.arm == best.reference and not best.twin]
        others += [row for row in self.arms if row is not best and not row.twin]
        return [best, *others[:1]]

    def recording_table(self) -> Table:
        names, rows = self.ranked[:MOST_LISTED], self._columns()
        best = self.scores(rows[0])
        cut = f"the {MOST_LISTED} worst of " * (len(best) > MOST_LISTED)
        leading = ["recording", "subject"][: 1 + any(own.subject for own in best.values())]
        return Table(
            title=f"{cut}{len(best):,} test recordings, worst first",
            header=[*leading, *(plain(row.arm) for row in rows)],
            body=[
                [plain(name), plain(best[name].subject or "")][: len(leading)]
                + [self._mean(row, [name]) for row in rows]
                for name in names
            ],
            align="l" * len(leading) + "r" * len(rows),
        )

    def subject_table(self) -> Table:
        """Empty where it would add nothing: for one subject, or one recording of each."""
        rows, groups = self._columns(), dict[str, list[str]]()
        best = self.scores(rows[0])
        for name, own in best.items():
            if own.subject:
                groups.setdefault(own.subject, []).append(name)
        loss = self.section.scale.loss
        ranked = sorted(groups.items(), key=lambda g: -loss(fmean(best[n].value for n in g[1])))
        return Table(
            title="by subject, worst first",
            header=["subject", "clips", *(plain(row.arm) for row in rows)],
            body=[
                [plain(subject), str(len(names)), *(self._mean(row, names) for row in rows)]
                for subject, names in ranked[: MOST_LISTED * (1 < len(groups) < len(best))]
            ],
            align="lr" + "r" * len(rows),
        )

    def event_table(self) -> Table:
        rows = self._columns()
        events = dict.fromkeys(
            event for own in self.scores(rows[0]).values() for event in own.events
        )

        def mean(row: Row, event: str) -> str:
            scores = self.scores(row).values()
            return self._written([own.events[event] for own in scores if event in own.events])

        part = "phase" if self.section.objective == BY_PHASE else "event"
        return Table(
            title=f"by {part}",
            header=[part, *(plain(row.arm) for row in rows)],
            body=[[plain(event), *(mean(row, event) for row in rows)] for event in events],
            align="l" + "r" * len(rows),
        )

    def difference_table(self, comparison: Comparison) -> Table:
        rows = comparison.row, comparison.other
        own, others = map(self.scores, rows)
        return Table(
            title=f"where {plain(rows[0].arm)} and {plain(rows[1].arm)} differ most",
            header=["recording", *(plain(row.arm) for row in rows), "difference"],
            body=[
                [
                    plain(name),
                    *(self._mean(row, [name]) for row in rows),
                    self._written([own[name].value - others[name].value], signed=True),
                ]
                for name in comparison.recordings
            ],
            align="lrrr",
        )

    def _columns(self) -> list[Row]:
        return self.leading + [row for row in self.section.baselines if row.arm == "pose"]

    def _mean(self, row: Row, names: Sequence[str]) -> str:
        scores = self.scores(row)
        return self._written([scores[name].value for name in names if name in scores])

    def _written(self, values: Sequence[float], signed: bool = False) -> str:
        mean = Interval(float(np.mean(values))) if values else None
        return figure(mean, self.section.digits[self.section.objective], signed)

    def _read(self, row: Row, place: int) -> dict[str, Scores]:
        objective, cell, results = self.section.objective, row.cells[place], self._report.results
        runs = ranked_runs(cell, results)
        if row.baseline:
            runs = [results[key] for key in [cell.baselines[row.arm.split()[0]]] if key in results]
        try:
            documents = self._store.map(lambda run: by_recording(self._store, run), runs)
        except InputError:  # cleaned away
            return {}
        seeds = [each for each in documents if each and objective in each["metrics"]]
        if not seeds:
            return {}
        names, events = seeds[0]["recordings"], seeds[0]["event_names"]
        values = mean_of_known(np.array([each["metrics"][objective] for each in seeds], float))
        parts = [each["by_event"].get(objective, [[]] * len(names)) for each in seeds]
        by_event = mean_of_known(np.array(parts, float))
        if objective == BY_PHASE and (dataset := self.data):
            events = [phase_name(dataset, phase) for phase in range(by_event.shape[1])]
        events = [*events, *(f"event {n + 1}" for n in range(len(events), by_event.shape[1]))]
        return {
            name: Scores(
                subject, value, {e: v for e, v in zip(events, own, strict=False) if v == v}, place
            )
            for name, subject, value, own in zip(
                names, seeds[0]["subjects"], values.tolist(), by_event.tolist(), strict=True
            )
            if np.isfinite(value)
        }
