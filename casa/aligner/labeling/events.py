"""Carry events that happen once in a recording, in a fixed order.

First the labelled recordings vote on which events a recording shows, and then on their frames.
Last its nearest neighbours vote with their own estimates, which bridges differences in style and
view. Votes count by the quality of the match.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from casa.align.corridor import warp_whole
from casa.align.flexible import Comparison
from casa.align.overlap import Overlap
from casa.align.warp import carry
from casa.aligner.labeling.batch import Batch
from casa.aligner.labeling.labels import Label
from casa.aligner.labeling.presence import Standard, action_in
from casa.data.dataset import Recording

_REFERENCES = 10
_NEIGHBOURS = 5
_JUDGED_PAIRS = 12
_SHARPNESS = 3  # a match that costs twice as much counts an eighth
_HALF_SURE = 0.1  # the doubt, as a share of the events' span, that gives a confidence of 0.5
_POOR_MATCH = 0.15  # the doubt added when a match scores half of what is usual
_NOT_FOUND = 1.0  # the doubt about an event that was looked for in vain


@dataclass
class _Estimate:
    votes: np.ndarray
    """[voters, events]: frames, NaN for no vote."""
    costs: np.ndarray
    """[voters]: the mean cost of each voter's path."""
    doubts: np.ndarray
    """[events]: what the match itself leaves in doubt. NaN for an event that nobody has."""
    compared: bool
    """Neighbours vote too: it shows the whole action, and no timeline bridges styles already."""


def carry_events(batch: Batch, names: Sequence[str]) -> list[Label]:
    unknown = np.full(len(names), -1)
    given = np.stack([unknown if r.events is None else r.events for r in batch.recordings])
    given = np.where(given < 0, np.nan, given)
    carrier, estimates = _Carrier(batch, given), {}
    first = given.copy()
    for target in batch.each("labelling", np.flatnonzero(np.isnan(given).any(1)).tolist()):
        if estimate := carrier.from_references(target):
            estimates[target], first[target] = estimate, _vote(estimate, given[target])[0]
    whole = [target for target, estimate in estimates.items() if estimate.compared]
    voters = np.array([target for target in whole if np.isnan(given[target]).all()], int)
    for target in batch.each("comparing", whole):
        carrier.add_neighbours(estimates[target], target, voters, first)
    events, scatter, doubts = given.copy(), np.zeros(given.shape), np.zeros(given.shape)
    for target, estimate in estimates.items():
        events[target], scatter[target] = _vote(estimate, given[target])
        doubts[target] = estimate.doubts
    doubts += _relative(scatter, events, batch.recordings) + _odd_timing(events, batch.recordings)
    rows = zip(batch.recordings, given, events, doubts, strict=True)
    return [_label(*row, names) for row in rows]


class _Carrier:
    def __init__(self, batch: Batch, given: np.ndarray) -> None:
        self._batch, self._given = batch, given
        self._labelled = np.flatnonzero(np.isfinite(given).any(1))
        self._standard = cache(self._standard_for)

    def from_references(self, target: int) -> _Estimate | None:
        """None where the recording shows no event."""
        batch, own = self._batch, self._given[target]
        having = np.isfinite(self._given[self._labelled][:, np.isnan(own)])
        references = batch.references(target, self._labelled, having, _REFERENCES)
        if not references or batch.only_jitters(target):
            return None
        standard, clip = self._standard(batch.recordings[target].action), batch.clip(target)
        overlaps = [standard.overlap(batch.reference(other), clip) for other in references]
        part = action_in(max(overlaps, key=lambda overlap: overlap.score))
        if cropped := np.isnan(own).all() and part.stop - part.start < len(clip):
            clip = batch.clip(target, part)
            overlaps = [standard.overlap(batch.reference(other), clip) for other in references]
        events = self._given[references]
        having = np.isfinite(events).sum(0)
        shown = np.sum(list(map(standard.shown, overlaps, events)), axis=0)
        # What lies between two events that are there is there too.
        there = (2 * shown >= having.clip(1)) | np.isfinite(own)
        there = np.maximum.accumulate(there) & np.maximum.accumulate(there[::-1])[::-1]
        if not there.any():
            return None
        ends = there[having > 0][[0, -1]]
        warps = [_warp(*pair, ends) for pair in zip(overlaps, events, strict=True)]
        votes, costs = map(np.array, zip(*warps, strict=True))
        doubts = np.where(there, _POOR_MATCH * standard.weakness(overlaps), _NOT_FOUND)
        return _Estimate(
            np.where(there, votes + part.start * cropped, np.nan),
            costs,
            np.where(having > 0, doubts, np.nan),
            bool(ends.all() and not cropped and not clip.has_timeline),
        )

    def add_neighbours(
        self, estimate: _Estimate, target: int, voters: np.ndarray, events: np.ndarray
    ) -> None:
        embeddings, votes, costs = self._batch.embeddings, [], []
        for other in self._batch.nearest(target, voters, _NEIGHBOURS).tolist():
            path, cost = warp_whole(embeddings[other], embeddings[target], np.float32)
            votes.append(carry(path, np.where(np.isnan(events[other]), -1, events[other])))
            costs.append(cost / len(path))
        estimate.votes = np.vstack([estimate.votes, *votes])
        estimate.costs = np.append(estimate.costs, costs)

    def _standard_for(self, action: str | None) -> Standard:
        own = [index for index in self._labelled.tolist() if self._batch.may_show(index, action)]
        ring = list(map(self._batch.reference, own[:_JUDGED_PAIRS]))
        return Standard.of([*map(Comparison, ring, ring[1:] + ring[:1])] if len(ring) > 1 else [])


def _warp(overlap: Overlap, events: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, float]:
    """A reference's votes, and its path's mean cost. `ends`: whether the action's two are shown."""
    pair = overlap.of
    a, b, own, other = pair.a.placed, pair.b.placed, pair.first.bounds, pair.second.bounds
    (start, stop), (other_start, other_stop) = (0, len(a)), (0, len(b))
    # A reference that lacks events, up to its own end, may itself be cut short.
    if not ends[0] or (np.isnan(events[0]) and overlap.start == 0):
        start, other_start = own[overlap.start], other[overlap.other_start]
    if not ends[1] or (np.isnan(events[-1]) and overlap.stop == len(pair.costs)):
        stop, other_stop = own[overlap.stop], other[overlap.other_stop]
    if (stop - start, other_stop - other_start) != (len(a), len(b)):
        a, b = pair.a.frames[start:stop], pair.b.frames[other_start:other_stop]
    build = np.zeros(b.shape[1], np.float32)  # a place on a timeline has none
    build[: pair.b.frames.shape[1]] = overlap.build
    path, cost = warp_whole(a, b - build, np.float32)
    frames = np.where(np.isnan(events), -1, np.minimum(np.maximum(events - start, 0), len(a) - 1))
    return carry(path, frames) + other_start, cost / len(path)


def _vote(estimate: _Estimate, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each missing event's weighted median vote, and the votes' mean distance from it."""
    order, events = estimate.votes.argsort(0), np.arange(len(own))
    votes = estimate.votes[order, events]
    cast = np.isfinite(votes)
    weights = (((estimate.costs + 1e-9) ** -_SHARPNESS)[order] * cast).cumsum(0)
    medians = votes[(weights < weights[-1] / 2).sum(0), events]
    doubt = np.where(cast, np.abs(votes - medians), 0).sum(0) / np.maximum(cast.sum(0), 1)
    result = np.where(np.isnan(own), medians.round(), own)
    # Estimates give way to the given events on either side, and stay in order.
    ceiling = np.fmin.accumulate(own[::-1])[::-1]
    missing = np.isnan(result)
    ordered = np.fmax.accumulate(np.where(missing, np.nan, np.fmin(result, ceiling)))
    return np.where(missing, np.nan, ordered), doubt * np.isnan(own)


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
    events = np.where(np.isnan(estimate), -1, estimate).astype(np.int64)
    has_own, carried = np.isfinite(given).any(), np.isnan(given) & np.isfinite(estimate)
    if not carried.any():
        return Label(recording, "given" if has_own else "none", float(has_own), events=events)
    confidence = _HALF_SURE / (_HALF_SURE + np.nanmean(doubt[np.isnan(given)]))
    check = names[int(np.where(carried, doubt, -1).argmax())]
    source = "given and model" if has_own else "model"
    return Label(recording, source, float(confidence), check, events=events)
