"""Carry events that recur: every foot strike of a trial, or every repetition of a set.

A recording is aligned flexibly with each labelled one. Each time its path passes a mark, that is a
vote. A mark is found where the votes of at least half of the labelled recordings agree.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from casa.align.flexible import Clip, Match
from casa.align.warp import carry
from casa.aligner.labeling.batch import Batch
from casa.aligner.labeling.labels import Finding, Label

_REFERENCES = 6
_SAME = 0.4  # of the time to the next mark of its kind, within which votes are for one mark
_AROUND = 4  # keyframes on either side of a vote, over which its match is judged
_SHORTEST = 4  # keyframes of a stretch
_BEYOND = 1.0  # keyframes by which a mark may lie outside a stretch
_WORST = 0.9
_HALF_SURE = 0.05  # the votes' scatter, as a share of the time between marks, for confidence 0.5
_KEPT = 64
_MARGIN = 0.5


class _Reference(NamedTuple):
    clip: Clip
    marks: np.ndarray

    @property
    def spacings(self) -> np.ndarray:
        """For each mark, the frames to the nearest other one of its kind, or the clip's length."""
        spacings = np.full(len(self.marks), len(self.clip))
        for kind in np.unique(self.marks[:, 1]):
            own = np.flatnonzero(self.marks[:, 1] == kind)
            gaps = np.concatenate([[len(self.clip)], np.diff(self.marks[own, 0]), [len(self.clip)]])
            spacings[own] = np.minimum(gaps[:-1], gaps[1:])
        return spacings


class _Vote(NamedTuple):
    kind: int
    frame: float
    spacing: float
    cost: float
    inside: bool
    voter: int


def carry_marks(batch: Batch, names: Sequence[str]) -> list[Label]:
    recordings = batch.recordings
    labelled = np.flatnonzero([r.marks is not None for r in recordings])
    reference = lru_cache(_KEPT)(lambda index: _labelled_part(batch, index))
    labels = []
    for target, recording in enumerate(batch.each("labelling", recordings)):
        if recording.marks is not None:
            own = [Finding(names[kind], at, at, 1.0) for at, kind in recording.marks.tolist()]
            labels.append(Label.of(recording, own, given=True))
            continue
        order = batch.nearest(target, labelled).tolist()
        having = np.zeros((len(order), len(names)), bool)
        for row, index in zip(having, order, strict=True):
            row[recordings[index].marks[:, 1]] = True
        chosen = np.flatnonzero((having & (having.cumsum(0) <= _REFERENCES)).any(1))
        clip = batch.clip(target)
        votes = [vote for row in chosen for vote in _votes(clip, reference(order[row]), row)]
        findings = [
            Finding(name, frame, frame, confidence)
            for kind, name in enumerate(names)
            for frame, confidence in _agreed(
                [v for v in votes if v.kind == kind], having[chosen, kind].sum()
            )
            if 0 <= frame < len(clip)
        ]
        labels.append(Label.of(recording, [] if batch.is_noise(target) else findings, given=False))
    return labels


def _labelled_part(batch: Batch, index: int) -> _Reference:
    """A labelled recording, less any repetitions before its first mark and after its last.

    People often mark a few cycles only, such as those on a force plate. The others would vote
    that there is no mark.
    """
    marks, clip = batch.recordings[index].marks, batch.clip(index)
    assert marks is not None
    if len(marks) < 2:
        return _Reference(clip, marks)
    margin = round(_MARGIN * np.diff(marks[:, 0]).max())
    start, stop = max(0, marks[0, 0] - margin), min(len(clip), marks[-1, 0] + margin + 1)
    part = _Reference(Clip(clip.frames[start:stop]), marks - (start, 0))
    again = [vote.frame for vote in _votes(clip, part, 0) if vote.inside]
    return part if any(not start <= frame < stop for frame in again) else _Reference(clip, marks)


def _votes(clip: Clip, reference: _Reference, voter: int) -> Iterator[_Vote]:
    match = Match(clip, reference.clip)
    frames, kinds = reference.marks.T
    places, spacings = match.second.places(frames), reference.spacings
    for part, path in zip(match.route.stretches(), match.stretches, strict=True):
        route, costs = match.route.places[part], match.route.costs[part]
        if route[-1] - route[0] + 1 < min(_SHORTEST, len(match.second.points)):
            continue
        (first, low), (last, high) = path[0], path[-1]
        tempo = (last - first + 1) / (high - low + 1)
        within = np.clip(frames, low, high)
        carried = carry(path[:, ::-1], within) + tempo * (frames - within)
        for mark in np.flatnonzero(
            (places > route[0] - _BEYOND) & (places < route[-1] + 1 + _BEYOND)
        ):
            at = np.searchsorted(route, places[mark] - 1)
            cost = float(costs[max(0, at - _AROUND) : at + _AROUND + 1].mean())
            if cost < _WORST:
                inside = frames[mark] == within[mark]
                yield _Vote(kinds[mark], carried[mark], tempo * spacings[mark], cost, inside, voter)


def _agreed(votes: list[_Vote], voters: int) -> Iterator[tuple[int, float]]:
    """The frames on which the votes for one kind of mark agree, each with a confidence."""
    votes = sorted(votes, key=lambda vote: vote.frame)
    start = 0
    for stop in range(1, len(votes) + 1):
        if stop < len(votes):
            before, after = votes[stop - 1 : stop + 1]
            if after.frame - before.frame < _SAME * min(before.spacing, after.spacing):
                continue
        group, start = votes[start:stop], stop
        best = {v.voter: v for v in sorted(group, key=lambda v: (v.inside, -v.cost))}.values()
        if 2 * len(best) < voters:
            continue
        frames, costs, spacings = np.array([(v.frame, v.cost, v.spacing) for v in best]).T
        middle = np.median(frames)
        near = np.abs(frames - middle) <= _NEAR * np.median(np.abs(frames - middle)) + 1
        frame = np.average(frames[near], weights=(costs[near] + 1e-3) ** -_SHARP)
        scatter = np.abs(frames - frame).mean() / np.median(spacings)
        yield (
            round(frame),
            float(len(best) / voters * _HALF_SURE / (_HALF_SURE + scatter) * (1 - costs.mean())),
        )


_NEAR = 2.0
_SHARP = 2.0
