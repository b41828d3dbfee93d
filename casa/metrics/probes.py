"""Metrics on labelled frames, as fractions: classifiers, retrieval and progress."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from casa.metrics import logistic
from casa.metrics.pairwise import as_points
from casa.metrics.sampling import queries

NEIGHBOURS = 15
Classifier = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Phased:
    """The pooled frames that have a phase, and the recording, counted from 0, of each."""

    points: np.ndarray
    phases: np.ndarray
    owners: np.ndarray

    @classmethod
    def pool(
        cls, embeddings: Sequence[np.ndarray], phases: Sequence[np.ndarray], first_phase: int = 0
    ) -> "Phased":
        labels = np.concatenate(phases)
        kept = labels >= first_phase
        owners = np.repeat(np.arange(len(phases)), [len(own) for own in phases])[kept]
        ranks = np.unique(owners, return_inverse=True)[1]
        return cls(np.concatenate(embeddings)[kept], labels[kept], ranks)

    @property
    def recordings(self) -> int:
        return int(self.owners.max(initial=-1)) + 1


def fit(train: Phased, recordings: int, kind: str) -> Classifier:
    """A `logistic` or `svm` classifier of phases, fitted on the first `recordings`."""
    fitted = train.owners < recordings
    points, phases = train.points[fitted], train.phases[fitted]
    if np.ptp(phases) == 0:
        return lambda unknown: np.full(len(unknown), phases[0])
    if kind == "svm":
        from sklearn.svm import SVC

        return SVC().fit(points, phases).predict
    return logistic.fit(points, phases)


def classification_nearest(train: Phased, held_out: Phased) -> float:
    asked = queries(len(held_out.points))
    known, unknown = as_points([train.points, held_out.points[asked]], np.float32)
    return float(np.mean(train.phases[unknown.nearest(known)] == held_out.phases[asked]))


def precision_by_rank(held_out: Phased) -> np.ndarray | None:
    """Entry k - 1 is the share of a frame's k nearest frames, elsewhere, that have its phase."""
    if held_out.recordings < 2:
        return None
    asked = queries(len(held_out.points))
    gallery, probes = as_points([held_out.points, held_out.points[asked]], np.float32)
    found = np.full((len(asked), NEIGHBOURS), -1)
    row = 0
    for block in probes.squared_distances(gallery):
        rows = slice(row, row + len(block))
        _rank_others(block, held_out.owners[asked[rows]], held_out.owners, found[rows])
        row += len(block)
    hits = (found >= 0) & (held_out.phases[found] == held_out.phases[asked, None])
    return (hits.cumsum(axis=1) / (found >= 0).cumsum(axis=1)).mean(axis=0)


def progress(
    train: Sequence[np.ndarray],
    train_events: np.ndarray,
    held_out: Sequence[np.ndarray],
    held_out_events: np.ndarray,
) -> float | None:
    """Mean R² over events, each fitted and scored on the recordings that have it."""
    known = np.concatenate([train_events, held_out_events]) >= 0
    scores: list[float] = []
    for group in np.unique(known, axis=1).T:  # events known on the same recordings share a fit
        columns = (group[:, None] == known).all(axis=0)
        fitted, scored = group[: len(train)], group[len(train) :]
        if not fitted.any() or not scored.any():
            continue
        x, y = _time_since_events(train, train_events[:, columns], fitted)
        x_mean, y_mean = x.mean(axis=0), y.mean(axis=0)
        x -= x_mean
        # The cutoff drops directions that hold only the rounding of float32 embeddings.
        slopes = np.linalg.lstsq(x.T @ x, x.T @ (y - y_mean), rcond=1e-12)[0]
        x, y = _time_since_events(held_out, held_out_events[:, columns], scored)
        if len(y) > 1:
            unexplained = (((x - x_mean) @ slopes + y_mean - y) ** 2).mean(axis=0)
            scores.extend(1 - unexplained / np.maximum(y.var(axis=0), 1e-12))
    return float(np.mean(scores)) if scores else None


def _time_since_events(
    embeddings: Sequence[np.ndarray], events: np.ndarray, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    indices = np.flatnonzero(chosen).tolist()
    lengths = {index: len(embeddings[index]) for index in indices}
    targets = [(np.arange(n)[:, None] - (events[index] - 1)) / n for index, n in lengths.items()]
    points = np.concatenate([embeddings[index] for index in indices], dtype=np.float64)
    return points, np.concatenate(targets)


@njit(cache=True, nogil=True)
def _rank_others(
    distances: np.ndarray, row_owners: np.ndarray, column_owners: np.ndarray, found: np.ndarray
) -> None:
    """Fill each row of `found` with its nearest columns that have another owner, nearest first."""
    last = found.shape[1] - 1
    least = np.empty(last + 1, dtype=distances.dtype)
    for i in range(len(distances)):
        least[:] = np.inf
        bar = least[last]
        for j in range(distances.shape[1]):
            distance = distances[i, j]
            if distance < bar and column_owners[j] != row_owners[i]:
                place = last
                while place > 0 and least[place - 1] > distance:
                    least[place], found[i, place] = least[place - 1], found[i, place - 1]
                    place -= 1
                least[place], found[i, place] = distance, j
                bar = least[last]
