"""Which stretches of one recording show which stretches of another.

Each keyframe of A takes a keyframe of B, or none. The cheapest choice is a Viterbi path that
follows B forward, and pays to leave it and to enter it again. Costs are in units of the mean
distance between any keyframe of A and any of B, so they suit every embedding and frame rate.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from casa.align.keyframes import Keyframes

UNMATCHED = -1
BUILD = 0.75  # the share of the difference in mean pose that is put down to build and view
_TEMPO = 0.067  # for each keyframe of B that is held or passed over
_DOOR, _DOOR_PER_MISFIT = 0.7, 2.0  # to leave B or to enter it; a jump does both
_USUAL_LENGTH, _DOOR_GROWTH = 50, 0.3  # a longer B has more places that fit by chance
_END_DOOR, _END_SLOPE = 0.25, 0.2  # the share of a door at B's own ends, and its rise per keyframe
_EDGE = 0.5  # the share of a door at A's ends
_GAP = 0.5  # to begin a run of unmatched keyframes
_TOLERANCE = 0.65  # an unmatched keyframe costs this share of the way from the misfit to chance
# What a free path must gain for each keyframe, over the path from end to end:
_BY_CHANCE, _BY_CHANCE_POWER = 0.08, 1.5  # more, the less alike two people move
_IF_ONCE = 0.03  # more, for an action that is known to run once and in order
_NEVER = 1e6


class Route(NamedTuple):
    places: np.ndarray
    """int [K]: the keyframe of B for each of A, or UNMATCHED."""
    entries: np.ndarray
    """bool [K]: where a stretch begins."""
    in_order: bool
    """Both recordings show the same, once and in the same order."""
    costs: np.ndarray
    """float32 [K]: the cost of each keyframe's match. Chance is 1."""

    @classmethod
    def nowhere(cls, keyframes: int) -> "Route":
        costs = np.ones(keyframes, np.float32)
        return cls(np.full(keyframes, UNMATCHED), np.zeros(keyframes, bool), False, costs)

    def stretches(self) -> list[slice]:
        """The runs of A's keyframes that follow B without a jump."""
        starts = np.flatnonzero(self.entries)
        breaks = np.append(np.flatnonzero(self.entries | (self.places < 0)), len(self.places))
        return list(map(slice, starts, breaks[np.searchsorted(breaks, starts, "right")]))


class Prices(NamedTuple):
    ramp: np.ndarray
    """[Kb]: to start at each keyframe of B, having passed over those before it."""
    doors: np.ndarray
    """[Kb]: to enter B at each keyframe, and to leave it as far from its end."""
    gap: float
    unmatched: float

    @classmethod
    def at(cls, misfit: float, keyframes: int) -> "Prices":
        """The worse even the best matches are, the more evidence it takes to leave a path."""
        door = _DOOR + _DOOR_PER_MISFIT * misfit * (keyframes / _USUAL_LENGTH) ** _DOOR_GROWTH
        ramp = _END_DOOR * door + _END_SLOPE * np.arange(keyframes)
        return cls(ramp, np.minimum(ramp, door), _GAP, misfit + _TOLERANCE * (1 - misfit))


def distances_between(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.sqrt(np.abs((x * x).sum(1)[:, None] + (y * y).sum(1) - 2 * x @ y.T))


def distances(a: Keyframes, b: Keyframes, unit: float) -> np.ndarray:
    """[Ka, Kb], by pose and heading. A pose that is near to everything gains less by it."""
    x, y, rows, columns = _features(a.points, b.points, unit, BUILD)
    return _relative(x @ y.T, rows, columns)


def find_route(costs: np.ndarray, once: bool) -> Route:
    """`once` says that recordings of this action usually show it once and in one order."""
    misfit, count = misfit_of(costs), len(costs)
    ramp, doors, gap, unmatched = Prices.at(misfit, costs.shape[1])
    free, entries, free_cost = _viterbi(costs, doors, unmatched, _TEMPO, gap, _EDGE, 0.0)
    ramp = ramp[0] + (ramp - ramp[0]) / _EDGE  # keyframes that it leaves out cost in full
    ordered, first, ordered_cost = _viterbi(costs, ramp, _NEVER, _TEMPO, gap, _EDGE, _NEVER)
    by_chance = count * (_BY_CHANCE * misfit**_BY_CHANCE_POWER + once * _IF_ONCE)
    in_order = ordered_cost <= min(free_cost + by_chance, count + gap)
    places, entries = (ordered, first) if in_order else (free, entries)
    own = np.where(places < 0, np.float32(1), costs[np.arange(len(costs)), places])
    return Route(places, entries, in_order, own)


def misfit_of(costs: np.ndarray) -> float:
    """The usual cost of a keyframe's best match, in the recording that the other covers better."""
    return min(_median(costs.min(0)), _median(costs.min(1)))


def _median(values: np.ndarray) -> float:
    return float(np.sort(values)[len(values) // 2])


@njit(cache=True, nogil=True, fastmath=True)
def _features(
    a: np.ndarray, b: np.ndarray, unit: float, build: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Both recordings' poses and headings, and the squared norms of those."""
    own, other = a.sum(axis=0) / len(a), b.sum(axis=0) / len(b)
    x, rows = _with_headings(a, other + build * (own - other), unit)
    y, columns = _with_headings(b, other, unit)
    return x, y, rows, columns


@njit(cache=True, nogil=True, fastmath=True)
def _with_headings(
    points: np.ndarray, centre: np.ndarray, unit: float
) -> tuple[np.ndarray, np.ndarray]:
    """A heading is the direction of travel through a keyframe, of length 1."""
    count, width = points.shape
    features, norms = np.empty((count, 2 * width), np.float32), np.zeros(count, np.float32)
    for k in range(count):
        before, after, length = max(k - 1, 0), min(k + 1, count - 1), 0.0
        for e in range(width):
            length += np.float64(points[after, e] - points[before, e]) ** 2
        shrink = 1 / np.sqrt(length) if length > 0 else 0.0
        for e in range(width):
            features[k, e] = (points[k, e] - centre[e]) / unit
            features[k, width + e] = (points[after, e] - points[before, e]) * shrink
            norms[k] += features[k, e] ** 2 + features[k, width + e] ** 2
    return features, norms


@njit(cache=True, nogil=True, fastmath=True)
def _relative(products: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Distances from inner products and squared norms, over the means of their row and column."""
    height, width = products.shape
    by_row, by_column = np.full(height, 1e-6, np.float32), np.full(width, 1e-6, np.float32)
    for i in range(height):
        total = np.float32(0)
        for j in range(width):
            products[i, j] = np.sqrt(abs(rows[i] + columns[j] - np.float32(2) * products[i, j]))
            total += products[i, j]
            by_column[j] += products[i, j]
        by_row[i] += total
    by_row, by_column = np.sqrt(np.float32(width) / by_row), np.sqrt(np.float32(height) / by_column)
    for i in range(height):
        for j in range(width):
            products[i, j] *= by_row[i] * by_column[j]
    return products


@njit(cache=True, nogil=True)
def advance(
    totals: np.ndarray,
    costs: np.ndarray,
    outside: float,
    doors: np.ndarray,
    tempo: float,
    hold: float,
    sources: np.ndarray,
) -> None:
    """Extend the cheapest path to each keyframe of B by one step, in place.

    A path holds its place, moves on, or comes in from `outside` through a door. `sources` gets the
    keyframe that each came from, or UNMATCHED.
    """
    moving, moved_from = np.inf, UNMATCHED
    for j in range(len(totals)):
        before = totals[j]
        best, source = (before + hold, j) if before + hold < moving else (moving, moved_from)
        if outside + doors[j] < best:
            best, source = outside + doors[j], UNMATCHED
        totals[j], sources[j] = best + costs[j], source
        moving, moved_from = (
            (before, j) if before <= moving + tempo else (moving + tempo, moved_from)
        )


@njit(cache=True, nogil=True)
def _viterbi(
    costs: np.ndarray,
    doors: np.ndarray,
    unmatched: float,
    tempo: float,
    gap: float,
    edge: float,
    toll: float,
) -> tuple[np.ndarray, np.ndarray, float]:
    """`doors[j]` is the cost to enter B at j, and to leave it as far from its end, plus `toll`."""
    height, width = costs.shape
    sources = np.empty((height, width), np.int16)
    exits = np.full(height, UNMATCHED)  # the best place to leave B from, before each step
    jumped, paused = np.zeros(height, np.bool_), np.zeros(height, np.bool_)
    totals, away = np.full(width, np.inf), edge * gap + unmatched
    advance(totals, costs[0], 0.0, edge * doors, tempo, tempo, sources[0])
    for i in range(1, height):
        left = np.inf
        for j in range(width):
            if totals[j] + doors[width - 1 - j] < left:
                left, exits[i] = totals[j] + doors[width - 1 - j], j
        left += toll
        jumped[i], paused[i] = left <= away, left + gap <= away
        advance(totals, costs[i], min(left, away), doors, tempo, tempo, sources[i])
        away = min(away, left + gap) + unmatched
    totals += edge * doors[::-1]
    place = totals.argmin() if totals.min() <= away else UNMATCHED
    places, entries = np.empty(height, np.int64), np.zeros(height, np.bool_)
    for i in range(height - 1, -1, -1):
        places[i] = place
        if place == UNMATCHED:
            place = exits[i] if paused[i] else UNMATCHED
        elif sources[i, place] == UNMATCHED:
            entries[i], place = True, exits[i] if jumped[i] else UNMATCHED
        else:
            place = sources[i, place]
    return places, entries, min(totals.min(), away)
