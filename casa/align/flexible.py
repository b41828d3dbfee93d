"""Alignment through repeated, skipped and reordered steps.

A route between the two recordings' keyframes says which stretches belong together. Each stretch
is then warped frame by frame, near that route. Recordings that run in the same order get DTW.
"""

from functools import cached_property

import numpy as np

from casa.align.corridor import warp_between, warp_whole
from casa.align.keyframes import REACH, Keyframes
from casa.align.route import Route, distances, find_route

_SURCHARGE = 0.1  # on a step in one recording alone
_LITTLE = 0.5  # of a recording's frames
_NEAR_CHANCE = 0.85


class Clip:
    """An embedding [T, E], ready for many matches.

    `placed` is the same with its place on a timeline. That assumes one run through the action, so
    it counts only where both recordings turn out to be one.
    """

    def __init__(self, embedding: np.ndarray, placed: np.ndarray | None = None) -> None:
        self.frames = np.ascontiguousarray(embedding, np.float32)
        self.placed = embedding if placed is None else placed
        self.has_timeline = self.placed.shape != self.frames.shape
        padded = np.concatenate([self.frames[:1], self.frames, self.frames[-1:]])
        self.smoothed = (padded[:-2] + padded[2:]) / 4 + self.frames / 2
        spread = self.smoothed - self.smoothed[0]
        spread -= spread.sum(0) / np.float32(len(spread))
        self.variance = float(np.vdot(spread, spread)) / len(spread)

    def __len__(self) -> int:
        return len(self.frames)


class Comparison:
    """Two clips' keyframes, and the cost [Ka, Kb] of matching each with each. Chance is 1."""

    def __init__(self, a: Clip, b: Clip) -> None:
        self.a, self.b = a, b
        spread = ((a.variance + b.variance) / 2) ** 0.5 or 1.0
        self.first, self.second = (Keyframes.of(c.smoothed, REACH * spread) for c in (a, b))
        self.costs = distances(self.first, self.second, spread)


class Match(Comparison):
    """Where the frames of `a` find their moments in `b`."""

    def __init__(self, a: Clip, b: Clip, unrelated: bool = False) -> None:
        super().__init__(a, b)
        self._once = a.has_timeline and b.has_timeline
        self.route = (
            Route.nowhere(len(self.costs)) if unrelated else find_route(self.costs, self._once)
        )

    @cached_property
    def stretches(self) -> list[np.ndarray]:
        """A path [P, 2] for each run of a's frames that follows b without a jump."""
        if self.route.in_order:
            a, b = (clip.placed if self._once else clip.frames for clip in (self.a, self.b))
            return [warp_whole(a, b, np.float64)[0]]
        moved = self.a.frames - self._offset()
        return [self._warp(moved, part) for part in self.route.stretches()]

    @property
    def path(self) -> np.ndarray:
        """int [P, 2], sorted by a, with no row for a frame that has no counterpart."""
        return np.concatenate([np.empty((0, 2), np.int64), *self.stretches])

    @property
    def shares(self) -> tuple[float, float]:
        """The share of a's frames that have a match, and that of b's frames."""
        own, other = (len(np.unique(frames)) for frames in self.path.T)
        return own / len(self.a), other / len(self.b)

    @property
    def share_little(self) -> bool:
        """Whether most of both recordings has no match, or the matches are little above chance."""
        matched = self.route.costs[self.route.places >= 0]
        return max(self.shares) < _LITTLE or bool(matched.mean() > _NEAR_CHANCE)

    def _offset(self) -> np.ndarray:
        """How a's poses differ from b's throughout, as by the build of two people."""
        matched = self.route.places >= 0
        gaps = self.first.points[matched] - self.second.points[self.route.places[matched]]
        return gaps.sum(0) / np.float32(max(1, len(gaps)))

    def _warp(self, moved: np.ndarray, part: slice) -> np.ndarray:
        """Frame by frame, within a keyframe of the route."""
        places, own, other = self.route.places[part], self.first.bounds, self.second.bounds
        start, stop = own[part.start], own[part.stop]
        padded = np.concatenate([places[:1], places, places[-1:]])
        counts = np.diff(own[part.start : part.stop + 1])
        low, high = other[padded[:-2]].repeat(counts), other[padded[2:] + 1].repeat(counts)
        path = warp_between(moved[start:stop], self.b.frames, low, high, _SURCHARGE, True)
        return path + np.array([start, 0])


def both_ways(a: Clip, b: Clip) -> tuple[np.ndarray, np.ndarray]:
    """The paths from a to b and from b to a. Recordings in the same order share one warp."""
    forward, backward = Match(a, b), Match(b, a)
    if forward.route.in_order and backward.route.in_order:
        return forward.path, forward.path[:, ::-1]
    return forward.path, backward.path


def middle_matches(path: np.ndarray, frames: int) -> np.ndarray:
    """For each of a's `frames`, the middle one of its matches on a sorted path, or -1."""
    bounds = np.searchsorted(path[:, 0], np.arange(frames + 1))
    middles = np.append(path[:, 1], -1)[(bounds[:-1] + bounds[1:]) // 2]
    return np.where(np.diff(bounds) > 0, middles, -1)
