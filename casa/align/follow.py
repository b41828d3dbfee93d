"""The flexible decoder run forward: where the latest live frame lies in a reference.

Later frames are not known, so there are no keyframes to wait for. Instead every frame is a step of
the route, and counts by how far the body has moved: a pause, or a faster camera, adds no evidence.
"""

import numpy as np

from casa.align.keyframes import REACH, Keyframes
from casa.align.route import BUILD, Prices, advance, distances_between

_STILL = 0.04  # the weight of a frame in which nothing moves; a keyframe's way has 1
_TEMPO = 0.03  # lower than offline, where a path can begin to catch up before it is behind
_START = 0.3  # the share of a door's price that the first frame pays
_ROUND = 0.4  # of the reference's way: after it, the live frames may be a repetition
_FIRST_MISFIT = 0.4
_PRIOR, _MEMORY = 16.0, 50.0  # keyframes: how soon build and misfit adapt, and how far back
_TRUST, _SHARPNESS = 4.0, 5.0  # how much the route counts for a frame's odds, and its nearness
_TINY = 1e-12


class Follower:
    def __init__(self, reference: np.ndarray, repeated: np.ndarray | None = None) -> None:
        """`reference` [T, E] is embedded online, as the live frames are.

        `repeated` is the same right after a first round, if that changes its embedding.
        """
        self._centre = reference.mean(0, dtype=np.float64)
        self._unit = float(np.sqrt(reference.var(0, dtype=np.float64).sum())) or 1.0
        rounds = [reference] if repeated is None else [reference, repeated]
        poses = (np.stack(rounds) - self._centre) / self._unit
        self._frames = np.stack([_headed(own) for own in poses])
        self._norms = np.square(self._frames).sum(2)
        bounds = Keyframes.of(poses[0], REACH).bounds
        self._counts = np.diff(bounds)
        self._points = np.add.reduceat(self._frames, bounds[:-1], 1) / self._counts[:, None]
        self._usual = distances_between(self._points[0], self._points[0]).mean(0)
        self._sources = np.empty(len(self._counts), np.int16)
        self.reset()

    def reset(self) -> None:
        self._trail = _Trail()
        self._totals, self._away = np.full(len(self._counts), np.inf), 0.0
        self._build, self._misfit, self._way = np.zeros(len(self._centre)), _FIRST_MISFIT, 0.0

    def push(self, embedding: np.ndarray) -> int | None:
        """The reference's frame, or None where the embedding has no counterpart in it."""
        pose = (embedding - self._centre) / self._unit
        heading, moved = self._trail.follow(pose)
        point = np.concatenate([pose - BUILD * self._build, heading])
        rounds = slice(1 if self._way < _ROUND * len(self._counts) else None)
        by_round = np.sqrt(np.square(self._points[rounds] - point).sum(2))
        apart = by_round.min(0)
        costs = apart / np.sqrt(self._usual * apart.mean() + _TINY)
        weight = min(max(moved / REACH, _STILL), 1.0) if self._way else 1.0
        place = self._step(costs, weight)
        self._way += weight
        if place is None:
            return None
        share = weight / min(self._way + _PRIOR, _MEMORY)
        matched = self._points[by_round[:, place].argmin(), place, : len(pose)]
        self._build += share * (pose - matched - self._build)
        self._misfit += share * (costs.min() - self._misfit)
        return self._median_frame(point, rounds)

    def _step(self, costs: np.ndarray, weight: float) -> int | None:
        """Extend every path by one frame, and give the keyframe at which the cheapest ends."""
        prices = Prices.at(self._misfit, len(costs))
        left = (self._totals + prices.doors[::-1]).min()
        doors = prices.doors if self._way else _START * prices.doors
        outside = min(left, self._away)
        advance(
            self._totals, weight * costs, outside, doors, _TEMPO, weight * _TEMPO, self._sources
        )
        begun = min(self._away, left + prices.gap) if self._way else prices.gap
        self._away = begun + weight * prices.unmatched
        place = int(self._totals.argmin())
        return place if self._totals[place] <= self._away else None

    def _median_frame(self, point: np.ndarray, rounds: slice) -> int:
        """Of frames that are about as likely, as in a pause, the middle one is least wrong."""
        squared = self._norms[rounds] - 2 * self._frames[rounds] @ point + point @ point
        squared = np.abs(squared).min(0) + _TINY
        odds = -_TRUST * self._totals.repeat(self._counts) - _SHARPNESS * np.log(squared)
        odds = np.exp(odds - odds.max()).cumsum()
        return int(np.searchsorted(odds, odds[-1] / 2))


def _headed(poses: np.ndarray) -> np.ndarray:
    trail = _Trail()
    return np.hstack([poses, [trail.follow(pose)[0] for pose in poses]])


class _Trail:
    """A point that is dragged behind the embedding, on a leash that jitter does not pull taut."""

    def __init__(self) -> None:
        self._point: np.ndarray | None = None

    def follow(self, embedding: np.ndarray) -> tuple[np.ndarray, float]:
        """The heading, of length 1 at most, and how far the point was dragged."""
        ahead = embedding - (embedding if self._point is None else self._point)
        distance = float(np.sqrt(ahead @ ahead))
        heading = ahead / max(distance, REACH)
        self._point = embedding - REACH * heading
        return heading, max(0.0, distance - REACH)
