"""Dynamic time warping inside a corridor, whose time and memory grow with the corridor's area."""

import numpy as np
from numba import njit
from numpy.typing import DTypeLike

from casa.align.warp import Points

_FULL_CELLS = 1 << 23  # pairs of frames that get a full DTW
_FACTOR = 4  # frames in one of a coarser copy
_REACH = 12  # coarse frames on either side of a coarse path
_MOST_CELLS = 1 << 26
_DIAGONAL, _DOWN, _ACROSS, _START = 0, 1, 2, 3


def warp_whole(a: np.ndarray, b: np.ndarray, dtype: DTypeLike) -> tuple[np.ndarray, float]:
    """DTW from end to end, and its cost. Long recordings keep near a coarser path."""
    if len(a) * len(b) <= _FULL_CELLS:
        return Points(a, a[0], dtype).warp(Points(b, a[0], dtype))
    a, b = (np.ascontiguousarray(each, np.float32) for each in (a, b))
    coarse, _ = warp_whole(coarser(a), coarser(b), np.float32)
    path = warp_between(a, b, *corridor_around(coarse, len(a), len(b), _REACH), 0.0, False)
    return path, float(np.linalg.norm(a[path[:, 0]] - b[path[:, 1]], axis=1).sum())


def coarser(frames: np.ndarray) -> np.ndarray:
    starts = np.arange(0, len(frames), _FACTOR)
    counts = np.diff(starts, append=len(frames))[:, None]
    return (np.add.reduceat(frames, starts) / counts).astype(frames.dtype)


def corridor_around(
    coarse: np.ndarray, height: int, width: int, reach: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's bounds within `reach` coarse frames of a path between `coarser` recordings."""
    rows, columns = coarse.T
    near = np.arange(rows[-1] + 1)
    low = columns[rows.searchsorted(near - reach)] - reach
    high = columns[rows.searchsorted(near + reach, "right") - 1] + 1 + reach
    low, high = ((_FACTOR * each).clip(0, width).repeat(_FACTOR)[:height] for each in (low, high))
    return low, high


def warp_between(
    a: np.ndarray, b: np.ndarray, low: np.ndarray, high: np.ndarray, surcharge: float, free: bool
) -> np.ndarray:
    """The cheapest path on which frame i of `a` keeps to frames low[i] up to high[i] of `b`.

    Both bounds never fall, and each row's range overlaps the next. The path joins the corridor's
    corners, unless its ends are `free`. A step in one recording alone costs `surcharge` more.
    """
    if (high - low).sum() <= _MOST_CELLS:
        return _warp(a, b, low, high, surcharge, free)
    # Two long pauses face each other: warp them coarsely.
    starts = np.arange(0, len(a), _FACTOR)
    lower, upper = low[starts] // _FACTOR, -(-np.maximum.reduceat(high, starts) // _FACTOR)
    coarse = warp_between(coarser(a), coarser(b), lower, upper, surcharge, free)
    path = (_FACTOR * coarse[:, None] + np.arange(_FACTOR)[:, None]).reshape(-1, 2)
    return np.unique(np.maximum.accumulate(np.minimum(path, (len(a) - 1, high[-1] - 1))), axis=0)


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _warp(
    a: np.ndarray, b: np.ndarray, low: np.ndarray, high: np.ndarray, surcharge: float, free: bool
) -> np.ndarray:
    starts = np.cumsum(high - low) - high  # cell (i, j) is steps[starts[i] + j]
    steps = np.empty(starts[-1] + high[-1], np.uint8)
    totals = np.full(len(b) + 1, np.inf)  # totals[j + 1] is the last row's, at frame j
    for i in range(len(a)):
        corner, left = totals[low[i]], np.inf
        totals[low[i]] = np.inf
        for j in range(low[i], high[i]):
            squared = np.float32(0)
            for e in range(a.shape[1]):
                squared += (a[i, e] - b[j, e]) ** 2
            cost = np.sqrt(squared)
            best, step = corner + cost, _DIAGONAL
            corner = totals[j + 1]
            if corner + cost * (1 + surcharge) < best:
                best, step = corner + cost * (1 + surcharge), _DOWN
            if left + cost * (1 + surcharge) < best:
                best, step = left + cost * (1 + surcharge), _ACROSS
            if i == 0 and (free or j == low[0]):
                best, step = cost, _START
            left = totals[j + 1] = best
            steps[starts[i] + j] = step
    i, j = len(a) - 1, high[-1] - 1
    if free:
        j = low[i] + totals[low[i] + 1 : high[i] + 1].argmin()
    path = np.empty((i + j - low[0] + 1, 2), np.int64)
    for position in range(len(path) - 1, -1, -1):
        path[position, 0], path[position, 1] = i, j
        step = steps[starts[i] + j]
        if step == _START:
            break
        i -= step != _ACROSS
        j -= step != _DOWN
    return path[position:]
