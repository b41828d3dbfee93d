"""Metrics on labelled frames: progress, classifiers and retrieval."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from casa.metrics.labels import (
    both_have_events,
    both_have_phases,
    events_of,
    has_pair_with_phases,
    phases_among,
)
from casa.metrics.registry import register
from casa.metrics.sampling import queries
from casa.metrics.terms import Measurement, Terms, ratio

if TYPE_CHECKING:
    from casa.metrics.embedded import Embedded

MOST_NEIGHBOURS = 15
_PHASES = ("eval.skip_background",)


class Phased(NamedTuple):
    """The pooled frames that have a phase, and the recording of each."""

    points: np.ndarray
    phases: np.ndarray
    owners: np.ndarray


@dataclass(frozen=True)
class Explained(Measurement):
    """Mean R² over events, from sums [recordings, events] over each recording's frames."""

    frames: np.ndarray
    targets: np.ndarray
    squares: np.ndarray
    misses: np.ndarray

    def over(self, kept: np.ndarray) -> np.ndarray:
        return self._mean_r2(*(kept @ sums for sums in vars(self).values()))

    def by_recording(self) -> np.ndarray:
        return self._mean_r2(**vars(self))

    @staticmethod
    def _mean_r2(
        frames: np.ndarray, targets: np.ndarray, squares: np.ndarray, misses: np.ndarray
    ) -> np.ndarray:
        variance = ratio(squares, frames) - ratio(targets, frames) ** 2
        scores = 1 - ratio(misses, frames) / np.maximum(variance, 1e-12)
        return ratio(np.where(frames > 1, scores, 0).sum(axis=1), (frames > 1).sum(axis=1))


@register(
    "progress",
    "R² of a linear probe for the time to each event",
    both_have_events,
    order=31,
    unit="",
    perfect=1,
    favours_clock=True,
)
def progress(train: Embedded, held_out: Embedded) -> Explained:
    """Each event is fitted and scored on the recordings that have it."""
    train = train.labelled
    events = events_of([*train.recordings, *held_out.recordings])
    known = events >= 0
    sums = np.zeros((4, len(held_out), events.shape[1]))
    for group in np.unique(known, axis=1).T:  # events known on the same recordings share a fit
        columns = np.flatnonzero((group[:, None] == known).all(axis=0))
        fitted, scored = (np.flatnonzero(part) for part in np.split(group, [len(train)]))
        if not len(fitted) or not len(scored):
            continue
        x = np.concatenate([train.embeddings[index] for index in fitted], dtype=np.float64)
        y = np.concatenate([_since(events[i, columns], len(train.embeddings[i])) for i in fitted])
        x_mean, y_mean = x.mean(axis=0), y.mean(axis=0)
        x -= x_mean
        # The cutoff drops directions that hold only the rounding of float32 embeddings.
        slopes = np.linalg.lstsq(x.T @ x, x.T @ (y - y_mean), rcond=1e-12)[0]
        for index in scored:
            x = held_out.embeddings[index]
            y = _since(events[len(train) + index, columns], len(x))
            missed = (x - x_mean) @ slopes + y_mean - y
            sums[:, index, columns] = np.sum([np.ones_like(y), y, y**2, missed**2], axis=1)
    return Explained(*sums)


def _fitted_on(share: int) -> Any:
    summary = f"phase accuracy of a classifier fitted on {share}% of the labels, in %"
    reads = ("eval.classifier", *_PHASES)
    return register(
        f"classification_{share}", summary, both_have_phases, share, order=60, reads=reads
    )


@_fitted_on(10)
@_fitted_on(50)
@_fitted_on(100)
def classification(share: int, train: Embedded, held_out: Embedded) -> Terms | None:
    known, asked = train.labelled.derived(_phased), held_out.derived(_phased)
    if not len(known.points) or not len(asked.points):  # background only
        return None
    recordings = np.unique(known.owners)
    last = recordings[max(1, share * len(recordings) // 100) - 1]
    guesses = train.labelled.derived(_classifier, last)(asked.points)
    return Terms.of_frames(len(held_out), asked.owners, 100 * (guesses == asked.phases))


@register(
    "classification_nearest",
    "phase accuracy of the nearest training frame, in %",
    both_have_phases,
    order=61,
    reads=_PHASES,
)
def classification_nearest(train: Embedded, held_out: Embedded) -> Terms | None:
    from casa.metrics.kernels.neighbours import as_points

    known, frames = train.labelled.derived(_phased), held_out.derived(_phased)
    if not len(known.points) or not len(frames.points):
        return None
    asked = queries(len(frames.points))
    gallery, probes = as_points([known.points, frames.points[asked]], np.float32)
    right = known.phases[probes.nearest(gallery)] == frames.phases[asked]
    return Terms.of_frames(len(held_out), frames.owners[asked], 100 * right)


def _among(count: int) -> Any:
    summary = f"share of the {count} nearest frames in the same phase, in %"
    return register(f"ap_{count}", summary, has_pair_with_phases, count, order=70, reads=_PHASES)


@_among(5)
@_among(10)
@_among(MOST_NEIGHBOURS)
def precision(count: int, train: Embedded, held_out: Embedded) -> Terms | None:
    """A term for each frame and neighbour, so that a recording can be left out as either."""
    frames = held_out.derived(_phased)
    if len(np.unique(frames.owners)) < 2:
        return None
    asked, found = held_out.derived(_neighbours)
    rows, ranks = np.nonzero(found[:, :count] >= 0)
    frame, neighbour = asked[rows], found[rows, ranks]
    right = frames.phases[frame] == frames.phases[neighbour]
    weights = 1 / np.bincount(rows)[rows]
    return Terms(
        len(held_out), frames.owners[frame], frames.owners[neighbour], 100 * right, weights
    )


def _since(events: np.ndarray, length: int) -> np.ndarray:
    """The time [frames, events] since the frame before each event, in lengths of the recording."""
    return (np.arange(length)[:, None] - (events - 1)) / length


def _phased(split: Embedded) -> Phased:
    phases = phases_among(split.recordings)
    labels = np.concatenate(phases)
    kept = labels >= int(split.config.eval.skip_background)
    owners = np.repeat(np.arange(len(phases)), [len(own) for own in phases])
    return Phased(np.concatenate(split.embeddings)[kept], labels[kept], owners[kept])


def _classifier(train: Embedded, last: int) -> Callable[[np.ndarray], np.ndarray]:
    """A classifier of phases, fitted on the recordings up to `last`."""
    known = train.derived(_phased)
    points, phases = known.points[known.owners <= last], known.phases[known.owners <= last]
    if np.ptp(phases) == 0:
        return lambda unknown: np.full(len(unknown), phases[0])
    if train.config.eval.classifier == "svm":
        from sklearn.svm import SVC

        return SVC().fit(points, phases).predict
    from casa.metrics.kernels import logistic

    return logistic.fit(points, phases)


def _neighbours(held_out: Embedded) -> tuple[np.ndarray, np.ndarray]:
    from casa.metrics.kernels.neighbours import nearest_of_others

    frames = held_out.derived(_phased)
    asked = queries(len(frames.points))
    return asked, nearest_of_others(frames.points, frames.owners, asked, MOST_NEIGHBOURS)
