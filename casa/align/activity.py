"""Tell the action in a recording from the waiting around it."""

import numpy as np
from numba import njit

from casa.align.timebase import smooth, stretch
from casa.align.warp import Points

_MOST_ROWS = 512
_REACH = 0.45  # of the distance between a recording's two most different poses
_PATIENCE = 3  # times the usual time to move that far, after which the body is waiting
_LEAST = 0.02


def activity(poses: np.ndarray) -> np.ndarray:
    """Per frame of `poses` [T, F]: 1 in and next to the action, falling to near 0 away from it.

    It goes by how soon the body is in a clearly different pose. Swaying and jitter can be as fast
    as the action, but they never get that far.
    """
    count = min(len(poses), _MOST_ROWS)
    rows = stretch(smooth(poses, len(poses) // count // 2), count)
    frames = Points(rows := _median_of_five(rows), rows[0], np.float32)
    apart = np.concatenate(list(frames.squared_distances(frames)))
    wait = _frames_to_the_nearest(apart > _REACH**2 * apart.max())
    usual = np.average(wait, weights=wait**-2.0)
    level = np.square(_PATIENCE * usual / wait).clip(_LEAST, 1)
    return stretch(level.astype(np.float32)[:, None], len(poses))[:, 0]


def _median_of_five(rows: np.ndarray) -> np.ndarray:
    """A running median, so that a tracker's slip does not set the scale."""
    held = np.concatenate([rows[:1], rows[:1], rows, rows[-1:], rows[-1:]])
    lows, highs = np.minimum(held[:-1], held[1:]), np.maximum(held[:-1], held[1:])
    # Of four values, the least and the greatest cannot be the median of five.
    first, second = np.maximum(lows[:-3], lows[3:]), np.minimum(highs[:-3], highs[3:])
    return np.minimum(np.maximum(rows, np.minimum(first, second)), np.maximum(first, second))


@njit(cache=True, nogil=True)
def _frames_to_the_nearest(far: np.ndarray) -> np.ndarray:
    """For each row of bool [T, T], how far the nearest true cell is from the diagonal, or T."""
    count = len(far)
    wait = np.full(count, count)
    for i in range(count):
        for gap in range(1, count):
            if (gap <= i and far[i, i - gap]) or (i + gap < count and far[i, i + gap]):
                wait[i] = gap
                break
    return wait
