"""Votes for marks: each time a recording's path passes a mark of a labelled one."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from casa.align.flexible import Clip, Match
from casa.align.warp import carry

_SHORTEST = 4  # keyframes of a stretch that votes
_BEYOND = 1.0  # keyframes by which a mark may lie outside a stretch
_AROUND = 4  # keyframes on either side of a vote, over which its match is judged
_WORST = 0.9  # the cost, with chance at 1, from which a match casts no vote
_SAME = 0.4  # of the time to the next mark of its kind: votes that are closer are for one mark
_OUTLYING = 2.0  # times the votes' usual distance from their median
_SHARPNESS = 2  # a match that costs twice as much counts a quarter
_HALF_SURE = 0.05  # the votes' scatter, as a share of the time between marks, that halves trust
_MARGIN = 0.5  # of the longest gap between marks: what is kept around the labelled part


class Vote(NamedTuple):
    kind: int
    frame: float
    spacing: float
    """The frames that are expected between two marks of its kind."""
    cost: float
    inside: bool
    """The path passes the mark, and does not just end near it."""
    voter: int


class Candidate(NamedTuple):
    frame: float
    kind: int
    support: float
    """The share of the voters that voted for it."""
    confidence: float


class Voter(NamedTuple):
    clip: Clip
    marks: np.ndarray
    number: int

    @classmethod
    def of(cls, clip: Clip, marks: np.ndarray, number: int) -> "Voter":
        """A labelled recording, less any repetitions before its first mark and after its last.

        People often mark a few cycles only, such as those on a force plate. The others would vote
        that there is no mark.
        """
        whole, frames = cls(clip, marks, number), marks[:, 0]
        if len(marks) < 2:
            return whole
        margin = round(_MARGIN * np.diff(frames).max())
        start, stop = max(0, frames[0] - margin), frames[-1] + margin + 1
        part = cls(Clip(clip.frames[start:stop]), marks - (start, 0), number)
        outside = {v.kind for v in part.votes(clip) if v.inside and not start <= v.frame < stop}
        return part if outside else whole

    def votes(self, clip: Clip) -> Iterator[Vote]:
        match = Match(clip, self.clip)
        frames, kinds = self.marks.T
        places, spacings = match.second.places(frames), self._spacings()
        for part, path in zip(match.route.stretches(), match.stretches, strict=True):
            route, costs = match.route.places[part], match.route.costs[part]
            if route[-1] - route[0] + 1 < min(_SHORTEST, len(match.second.points)):
                continue
            (first, low), (last, high) = path[0], path[-1]
            tempo = (last - first + 1) / (high - low + 1)
            within = np.clip(frames, low, high)
            carried = carry(path[:, ::-1], within) + tempo * (frames - within)
            passed = (places > route[0] - _BEYOND) & (places < route[-1] + 1 + _BEYOND)
            for mark in np.flatnonzero(passed):
                at = np.searchsorted(route, places[mark] - 1)
                cost = float(costs[max(0, at - _AROUND) : at + _AROUND + 1].mean())
                if cost < _WORST:
                    inside, spacing = frames[mark] == within[mark], tempo * spacings[mark]
                    yield Vote(int(kinds[mark]), carried[mark], spacing, cost, inside, self.number)

    def _spacings(self) -> np.ndarray:
        """For each mark, the frames to the nearest other one of its kind, or the clip's length."""
        spacings, far = np.empty(len(self.marks)), [len(self.clip)]
        for kind in set(self.marks[:, 1].tolist()):
            own = self.marks[:, 1] == kind
            gaps = np.concatenate([far, np.diff(self.marks[own, 0]), far])
            spacings[own] = np.minimum(gaps[:-1], gaps[1:])
        return spacings


def candidates(votes: Sequence[Vote], voters: np.ndarray) -> list[Candidate]:
    """The marks that at least half agree on, in time order. `voters` counts them for each kind."""
    groups: list[list[Vote]] = []
    for vote in sorted(votes):
        last = groups[-1][-1] if groups else None
        if (
            last
            and last.kind == vote.kind
            and (vote.frame - last.frame < _SAME * min(last.spacing, vote.spacing))
        ):
            groups[-1].append(vote)
        else:
            groups.append([vote])
    found = (_candidate(group, voters[group[0].kind]) for group in groups)
    return sorted(candidate for candidate in found if candidate.support >= 0.5)


def _candidate(group: list[Vote], voters: int) -> Candidate:
    best = {vote.voter: vote for vote in sorted(group, key=lambda v: (v.inside, -v.cost))}.values()
    frames, costs, spacings = np.array([(v.frame, v.cost, v.spacing) for v in best]).T
    apart = np.abs(frames - median(frames.tolist()))
    weights = (apart <= _OUTLYING * median(apart.tolist()) + 1) * (costs + 1e-3) ** -_SHARPNESS
    frame, support = frames @ weights / weights.sum(), len(best) / voters
    scatter = np.abs(frames - frame).sum() / spacings.sum()
    confidence = support * _HALF_SURE / (_HALF_SURE + scatter) * (1 - costs.sum() / len(costs))
    return Candidate(float(frame), group[0].kind, support, float(confidence))
