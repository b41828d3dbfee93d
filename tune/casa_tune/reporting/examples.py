"""Which models and test recordings a report's pictures show."""

from contextlib import suppress
from dataclasses import dataclass

from casa.config import data_settings
from casa.data.dataset import Dataset, Recording
from casa.data.splits import split
from casa.errors import InputError
from casa.preprocess.normalize import Normalizer
from casa_tune.reporting.embeddings import Embeddings, Pair
from casa_tune.reporting.model import Report, Section
from casa_tune.store import Store
from casa_tune.store.records import Cell
from casa_tune.tally import ranked_runs

MOST_RECORDINGS = 40
MOST_FRAMES = 20_000
PAIRS = 2


@dataclass(frozen=True)
class Examples:
    models: dict[str, Embeddings]
    """The best arm first, then its reference and the pose baseline."""
    recordings: list[Recording]
    event_names: tuple[str, ...]


def shown_recordings(dataset: Dataset, cell: Cell) -> list[Recording]:
    """The first test recordings, labelled ones ahead: never picked for how well they align."""
    test = split(dataset, data_settings(cell.settings)).test
    drawable = [recording for recording in test if 1 < len(recording) <= MOST_FRAMES]
    return sorted(drawable, key=lambda recording: not recording.labelled)[:MOST_RECORDINGS]


def pairs_of(recordings: list[Recording]) -> list[Pair]:
    """First with last, so that subjects tend to differ; labelled recordings if there are two."""
    alike = [r for r in recordings if r.labelled]
    alike = alike if len(alike) > 1 else recordings
    return list(zip(alike[: min(PAIRS, len(alike) // 2)], reversed(alike), strict=False))


def examples(report: Report, section: Section, store: Store) -> Examples | None:
    """None until a run has finished, and where the store lacks the data or the embeddings."""
    best = section.best
    if best is None:
        return None
    try:
        dataset = store.dataset(best.cells[0].digest)
    except InputError:
        return None
    recordings = shown_recordings(dataset, best.cells[0])
    models: dict[str, Embeddings] = {}
    for row in (best, *(row for row in section.rows if row.arm == best.reference)):
        for result in ranked_runs(row.cells[0], report.results)[:1]:
            with suppress(InputError):
                embeddings = store.embeddings(result.key)
                if all(recording.name in embeddings for recording in recordings):
                    models[f"{row.arm}, seed {result.config.get('seed')}"] = embeddings
    if not models or len(recordings) < 2:
        return None
    normalizer = Normalizer.for_dataset(dataset, data_settings(best.cells[0].settings))
    models["pose baseline"] = {r.name: normalizer(r).reshape(len(r), -1) for r in recordings}
    return Examples(models, recordings, dataset.event_names)
