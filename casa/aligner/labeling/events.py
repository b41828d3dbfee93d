"""Carry events that happen once in a recording, in a fixed order.

First the labelled recordings vote on which events a recording shows, and then on their frames.
Last its nearest neighbours vote with their own estimates, which bridges differences in style and
view. Votes count by the quality of the match.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from casa.align.flexible import Clip, Comparison
from casa.align.overlap import Overlap
from casa.align.route import misfit_of
from casa.align.warp import Points, carry
from casa.aligner.labeling.batch import Batch
from casa.aligner.labeling.labels import Label
from casa.data.dataset import Recording

_REFERENCES = 10
_NEIGHBOURS = 8
_SHARPNESS = 3  # a match that costs twice as much counts an eighth
_HALF_SURE = 0.1  # the doubt, as a share of the events' span, that gives a confidence of 0.5
_POOR_MATCH = 0.15  # the doubt added when a match scores half of what is usual
_LEAST_SCORE = 0.5
_FAINT = 0.33  # of the usual score: too little for an overlap that leaves most of a recording out
_DOUBTFUL = 0.25  # score for each keyframe, under which a recording is checked for noise
_EXCESS, _KEPT = 0.5, 0.15  # of a reference's keyframes: what is cut off a recording, and what not
_KEPT_CLIPS = 64


class _Usual(NamedTuple):
    """What a match between two labelled recordings is like."""

    misfit: float = 0.4
    score: float = 0.0


@dataclass
class _Estimate:
    votes: np.ndarray
    """[voters, events]: frames, NaN for no vote."""
    costs: np.ndarray
    """[voters]: the mean cost of each voter's path."""
    whole: bool = False
    """The recording shows the action once, from the first event to the last."""
    weakness: float = 0.0
    """By what share the usual score exceeds that of its matches."""


def carry_events(batch: Batch, names: Sequence[str]) -> list[Label]:
    unknown = np.full(len(names), -1)
    given = np.stack([unknown if r.events is None else r.events for r in batch.recordings])
    given = np.where(given < 0, np.nan, given)
    carrier, estimates = _Carrier(batch, given), {}
    first = given.copy()
    for target in batch.each("labelling", np.flatnonzero(np.isnan(given).any(1)).tolist()):
        estimates[target] = carrier.from_references(target)
        first[target] = _vote(estimates[target], given[target])[0]
    whole = [target for target, estimate in estimates.items() if estimate.whole]
    voters = np.array([target for target in whole if np.isnan(given[target]).all()], int)
    for target in batch.each("comparing", whole):
        carrier.add_neighbours(estimates[target], target, voters, first)
    events, scatter, weakness = given.copy(), np.zeros(given.shape), np.zeros((len(given), 1))
    for target, estimate in estimates.items():
        events[target], scatter[target] = _vote(estimate, given[target])
        weakness[target] = estimate.weakness
    doubts = _relative(scatter, events, batch.recordings) + _odd_timing(events, batch.recordings)
    rows = zip(batch.recordings, given, events, doubts + _POOR_MATCH * weakness, strict=True)
    return [_label(*row, names) for row in rows]


class _Carrier:
    def __init__(self, batch: Batch, given: np.ndarray) -> None:
        self._batch, self._given = batch, given
        self._labelled = np.flatnonzero(np.isfinite(given).any(1))
        self._reference = lru_cache(_KEPT_CLIPS)(batch.clip)
        self._points = lru_cache(4 * _KEPT_CLIPS)(self._as_points)
        self._usual = cache(self._usual_for)

    def from_references(self, target: int) -> _Estimate:
        batch, given = self._batch, self._given
        order = batch.nearest(target, self._labelled)
        having = np.isfinite(given[order][:, np.isnan(given[target])])
        references = order[(having & (having.cumsum(0) <= _REFERENCES)).any(1)].tolist()
        nothing = _Estimate(np.empty((0, given.shape[1])), np.empty(0))
        if not references:
            return nothing
        usual, clip = self._usual(batch.recordings[target].action), batch.clip(target)
        overlaps = self._overlaps(references, clip, usual)
        part = _action_in(max(overlaps, key=lambda overlap: overlap.score))
        labelled = np.isfinite(given[target]).any()
        if cropped := not labelled and part.stop - part.start < len(clip):
            clip = batch.clip(target, part)
            overlaps = self._overlaps(references, clip, usual)
        events = given[references]
        known = np.isfinite(events)
        shown = known & [_shown(*pair, usual) for pair in zip(overlaps, events, strict=True)]
        present = (2 * shown.sum(0) >= known.sum(0)) & known.any(0)
        # What lies between two events that are there is there too.
        anchors = present | np.isfinite(given[target])
        present = np.maximum.accumulate(anchors) & np.maximum.accumulate(anchors[::-1])[::-1]
        score = np.median([overlap.score for overlap in overlaps])
        if not present.any() or (
            score < _DOUBTFUL * len(overlaps[0].of.costs) and batch.is_noise(target)
        ):
            return nothing
        ends = present[known.any(0)][[0, -1]]
        warps = [_warp(*pair, ends) for pair in zip(overlaps, events, strict=True)]
        votes, costs = map(np.array, zip(*warps, strict=True))
        votes = np.where(present, votes + part.start * cropped, np.nan)
        weakness = max(0.0, usual.score / max(score, _LEAST_SCORE) - 1)
        return _Estimate(votes, costs, bool(ends.all() and not cropped), weakness)

    def add_neighbours(
        self, estimate: _Estimate, target: int, voters: np.ndarray, events: np.ndarray
    ) -> None:
        for other in self._batch.nearest(target, voters)[:_NEIGHBOURS].tolist():
            path, cost = self._points(other).warp(self._points(target))
            votes = carry(path, np.nan_to_num(events[other], nan=-1))
            estimate.votes = np.vstack([estimate.votes, votes])
            estimate.costs = np.append(estimate.costs, cost / len(path))

    def _overlaps(self, references: list[int], clip: Clip, usual: _Usual) -> list[Overlap]:
        comparisons = (Comparison(self._reference(other), clip) for other in references)
        return [Overlap.best(comparison, usual.misfit) for comparison in comparisons]

    def _usual_for(self, action: str | None) -> _Usual:
        recordings = self._batch.recordings
        own = [
            i
            for i in self._labelled.tolist()
            if not action or recordings[i].action in (action, None)
        ]
        pairs = [Comparison(*map(self._reference, pair)) for pair in self._batch.judged_pairs(own)]
        if not pairs:
            return _Usual()
        misfit = float(np.median([misfit_of(pair.costs) for pair in pairs]))
        return _Usual(
            misfit, float(np.median([Overlap.best(pair, misfit).score for pair in pairs]))
        )

    def _as_points(self, index: int) -> Points:
        embeddings = self._batch.embeddings
        return Points(embeddings[index], embeddings[self._labelled[0]][0], np.float32)


def _shown(overlap: Overlap, events: np.ndarray, usual: _Usual) -> np.ndarray:
    """Which of a reference's events the other recording has."""
    mostly_spare = sum(overlap.spare) > overlap.other_stop - overlap.other_start
    enough = overlap.score >= _LEAST_SCORE + _FAINT * usual.score * mostly_spare
    return enough & overlap.shows(np.nan_to_num(events))


def _action_in(overlap: Overlap) -> slice:
    """The frames of a recording without what it has far more of than the reference, at each end."""
    count, bounds = len(overlap.of.costs), overlap.of.second.bounds
    before, after = (
        spare - own - round(_KEPT * count) if spare - own > _EXCESS * count else 0
        for spare, own in zip(overlap.spare, (overlap.start, count - overlap.stop), strict=True)
    )
    return slice(int(bounds[before]), int(bounds[len(bounds) - 1 - after]))


def _warp(overlap: Overlap, events: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, float]:
    """A reference's votes, and its path's mean cost. `ends`: whether the action's two are shown."""
    pair = overlap.of
    a, b = pair.a.placed, pair.b.placed
    (start, stop), (other_start, other_stop) = (0, len(a)), (0, len(b))
    # A reference that lacks events, up to its own end, may itself be cut short.
    if not ends[0] or (np.isnan(events[0]) and overlap.start == 0):
        start, other_start = (
            pair.first.bounds[overlap.start],
            pair.second.bounds[overlap.other_start],
        )
    if not ends[1] or (np.isnan(events[-1]) and overlap.stop == len(pair.costs)):
        stop, other_stop = pair.first.bounds[overlap.stop], pair.second.bounds[overlap.other_stop]
    if (stop - start, other_stop - other_start) != (len(a), len(b)):
        a, b = pair.a.frames[start:stop], pair.b.frames[other_start:other_stop]
    path, cost = Points(a, a[0], np.float32).warp(Points(b, a[0], np.float32))
    frames = np.nan_to_num(np.clip(events - start, 0, len(a) - 1), nan=-1)
    return carry(path, frames) + other_start, cost / len(path)


def _vote(estimate: _Estimate, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each missing event's weighted median vote, and the votes' mean distance from it."""
    if not len(estimate.votes):
        return own.copy(), np.zeros(len(own))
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
    confidence = _HALF_SURE / (_HALF_SURE + doubt[carried].mean())
    check = names[int(np.where(carried, doubt, -1).argmax())]
    source = "given and model" if has_own else "model"
    return Label(recording, source, float(confidence), check, events=events)
