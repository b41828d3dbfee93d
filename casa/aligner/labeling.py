"""Carry events from a few labelled recordings to the rest, and say how sure each result is.

Each recording is warped onto the labelled ones most like it, and each of those votes for a frame.
Then its nearest neighbours vote with their own estimates, which bridges differences in style and
view. Votes count by the quality of the match. A recording needs at most about 20 warps.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from casa.align.warp import Points, carry
from casa.aligner.base import Aligner
from casa.data.dataset import Dataset, Recording
from casa.data.table import to_csv
from casa.errors import InputError

_REFERENCES = 10
_NEIGHBOURS = 8
_SHARPNESS = 3  # a match that costs twice as much counts an eighth
_HALF_SURE = 0.1  # the doubt, as a share of the events' span, that gives a confidence of 0.5
_POOR_MATCH = 0.15  # the doubt added when matches cost twice as much as is usual
_SKETCH_POINTS = 12


@dataclass(frozen=True)
class Label:
    recording: Recording
    events: np.ndarray
    """Points, with the given ones kept; -1 for an event that no recording of its action has."""
    confidence: float
    """From 0 to 1. It ranks recordings for checking, and is no probability."""
    check: str
    """The least certain event."""
    source: str
    """One of "given", "model", "given and model", or "none" where nothing could be carried."""


@dataclass(frozen=True)
class _Match:
    other: int
    path: np.ndarray
    cost: float


def label(model: Aligner, dataset: Dataset) -> list[Label]:
    """A label for every recording, in the dataset's order."""
    recordings = dataset.recordings
    if not dataset.event_names or all(r.events is None for r in recordings):
        raise InputError(
            f"{dataset.name} has no labelled recording: mark the events of at least one "
            "in events.csv, with a column recording and a column for each event"
        )
    unknown = np.full(len(dataset.event_names), -1)
    given = np.stack([unknown if r.events is None else r.events for r in recordings])
    given = np.where(given < 0, np.nan, given)
    estimates, doubts = given, np.zeros(given.shape)
    if np.isnan(given).any():
        estimates, doubts = _estimate(model.embed_all(recordings), recordings, given)
    rows = zip(recordings, given, estimates, doubts, strict=True)
    return [_label(*row, dataset.event_names) for row in rows]


def _estimate(
    embeddings: list[np.ndarray], recordings: Sequence[Recording], given: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Events [N, E], and the doubt about each: scattered votes, odd timing and a poor match."""
    matcher = _Matcher(embeddings, [recording.action for recording in recordings])
    matches = {
        t: matcher.references(t, given) for t in np.flatnonzero(np.isnan(given).any(1)).tolist()
    }
    first = given.copy()
    for target, references in matches.items():
        first[target] = _vote(references, given, given[target])[0]
    estimates, scatter, costs = given.copy(), np.zeros(given.shape), np.full(len(given), np.nan)
    for target, references in matches.items():
        if references:
            voters = references + matcher.neighbours(target, references)
            estimates[target], scatter[target] = _vote(voters, first, given[target])
            costs[target] = np.median([voter.cost for voter in voters])
    excess = np.ma.masked_invalid(costs)
    excess = (excess / np.ma.median(excess) - 1).filled(0).clip(min=0)
    doubts = _relative(scatter, estimates, recordings) + _odd_timing(estimates, recordings)
    return estimates, doubts + _POOR_MATCH * excess[:, None]


def labels_csv(labels: Sequence[Label], event_names: Sequence[str]) -> str:
    """The layout of events.csv, so that a checked copy can take its place."""
    fields = [
        field
        for field in ("subject", "action", "split", "fps")
        if any(getattr(one.recording, field) for one in labels)
    ]
    rows: list[list[object]] = [
        ["recording", *fields, *event_names, "confidence", "check", "source"]
    ]
    for one in labels:
        rows.append(
            [
                one.recording.name,
                *(getattr(one.recording, field) for field in fields),
                *(frame if frame >= 0 else None for frame in one.events.tolist()),
                round(one.confidence, 3),
                one.check,
                one.source,
            ]
        )
    return to_csv(rows)


class _Matcher:
    """Warps a recording onto the few others that a cheap sketch says are most like it."""

    def __init__(self, embeddings: list[np.ndarray], actions: list[str | None]) -> None:
        self._embeddings = embeddings
        self._centre = np.mean([embedding.mean(0) for embedding in embeddings], axis=0)
        self._sketches = np.stack([_sketch(embedding) for embedding in embeddings])
        self._actions = np.array([action or "" for action in actions])

    def references(self, target: int, given: np.ndarray) -> list[_Match]:
        """For each event that the target lacks, the nearest recordings that have it."""
        order = self._by_likeness(target)
        having = np.isfinite(given[order][:, np.isnan(given[target])])
        chosen = (having & (having.cumsum(0) <= _REFERENCES)).any(1)
        return [self._match(other, target) for other in order[chosen]]

    def neighbours(self, target: int, besides: list[_Match]) -> list[_Match]:
        order = self._by_likeness(target)
        others = order[~np.isin(order, [match.other for match in besides])]
        return [self._match(other, target) for other in others[:_NEIGHBOURS]]

    def _by_likeness(self, target: int) -> np.ndarray:
        order = np.square(self._sketches - self._sketches[target]).sum(1).argsort(kind="stable")
        action = self._actions[target]
        fitting = np.isin(self._actions[order], [action, ""]) | (action == "")
        return order[fitting & (order != target)]

    def _match(self, other: int, target: int) -> _Match:
        a, b = (Points(self._embeddings[index], self._centre) for index in (other, target))
        path, cost = a.warp(b)
        return _Match(other, path.astype(np.int32), cost / len(path) + 1e-9)


def _sketch(embedding: np.ndarray) -> np.ndarray:
    """Points evenly spaced along the way travelled, so that pauses and tempo matter little."""
    way = np.cumsum(np.square(np.diff(embedding, axis=0, prepend=embedding[:1])).sum(1) ** 0.5)
    stops = np.searchsorted(way, np.linspace(0, way[-1], _SKETCH_POINTS))
    return embedding[np.minimum(stops, len(way) - 1)].ravel()


def _vote(
    matches: list[_Match], events: np.ndarray, own: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each missing event's weighted median vote, and the votes' mean distance from it."""
    result, doubt = own.copy(), np.zeros(len(own))
    votes = np.array([carry(m.path, np.nan_to_num(events[m.other], nan=-1)) for m in matches])
    for event in np.flatnonzero(np.isnan(own)) if matches else ():
        cast = np.isfinite(votes[:, event])
        if cast.any():
            frames = votes[cast, event]
            weights = np.array([m.cost**-_SHARPNESS for m in matches])[cast]
            result[event] = np.quantile(frames, 0.5, weights=weights, method="inverted_cdf")
            doubt[event] = np.abs(frames - result[event]).mean()
    # Estimates give way to the given events on either side, and stay in order.
    ceiling = np.fmin.accumulate(own[::-1])[::-1]
    ordered = np.fmax.accumulate(
        np.fmin(result.round(), ceiling, where=np.isfinite(result), out=result)
    )
    return np.where(np.isnan(result), np.nan, ordered), doubt


def _spans(events: np.ndarray) -> np.ndarray:
    """[N, 1]: from the first known event to the last, and at least one frame."""
    return np.fmax(np.fmax.reduce(events, 1) - np.fmin.reduce(events, 1), 1)[:, None]


def _relative(
    frames: np.ndarray, events: np.ndarray, recordings: Sequence[Recording]
) -> np.ndarray:
    lengths = np.array([[len(recording)] for recording in recordings])
    return frames / np.where(np.isfinite(events).sum(1, keepdims=True) > 1, _spans(events), lengths)


def _odd_timing(events: np.ndarray, recordings: Sequence[Recording]) -> np.ndarray:
    """How far each event lies from its usual place between the first event and the last."""
    places = np.ma.masked_invalid((events - np.fmin.reduce(events, 1)[:, None]) / _spans(events))
    actions = np.array([recording.action or "" for recording in recordings])
    for action in set(actions):
        places[actions == action] -= np.ma.median(places[actions == action], axis=0)
    return np.abs(places.filled(0))


def _label(
    recording: Recording,
    given: np.ndarray,
    estimate: np.ndarray,
    doubt: np.ndarray,
    names: Sequence[str],
) -> Label:
    events = np.nan_to_num(estimate, nan=-1).astype(np.int64)
    has_own, carried = np.isfinite(given).any(), np.isnan(given) & np.isfinite(estimate)
    if not carried.any():
        return Label(recording, events, float(has_own), "", "given" if has_own else "none")
    confidence = _HALF_SURE / (_HALF_SURE + doubt[carried].mean())
    check = names[int(np.where(carried, doubt, -1).argmax())]
    return Label(
        recording, events, float(confidence), check, "given and model" if has_own else "model"
    )
