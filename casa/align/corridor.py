"""Dynamic time warping inside a corridor, whose time and memory grow with the corridor's area."""

import numpy as np
from numba import njit

_MOST_CELLS = 1 << 26
_DIAGONAL, _DOWN, _ACROSS, _START = 0, 1, 2, 3


def warp_between(
    a: np.ndarray, b: np.ndarray, low: np.ndarray, high: np.ndarray, surcharge: float, free: bool
) -> np.ndarray:
    """The cheapest path on which frame i of `a` keeps to frames low[i] up to high[i] of `b`.

    Both bounds never fall, and each row's range touches the next. The path joins the corridor's
    corners, unless its ends are `free`. A step in one recording alone costs `surcharge` more.
    """
    if (high - low).sum() <= _MOST_CELLS:
        return _warp(a, b, low, high, surcharge, free)
    # Two long pauses face each other: warp every second frame.
    halved = warp_between(
        a[::2].copy(), b[::2].copy(), low[::2] // 2, _halved(high), surcharge, free
    )
    path = (2 * halved[:, None] + np.arange(2)[:, None]).reshape(-1, 2)
    return np.maximum.accumulate(np.minimum(path, (len(a) - 1, high[-1] - 1)))


def _halved(high: np.ndarray) -> np.ndarray:
    return (np.append(high[1:], high[-1])[::2] + 1) // 2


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
