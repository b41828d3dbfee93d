"""Tell the action in a recording from the waiting around it."""

import numpy as np
from scipy.ndimage import median_filter

from casa.align.timebase import smooth, stretch
from casa.align.warp import Points

_MOST_ROWS = 512
_GLITCH = 5  # rows of a median filter, so that a tracker's slip does not set the scale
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
    rows = median_filter(rows, _GLITCH, mode="nearest", axes=0)
    frames = Points(rows, rows[0], np.float32)
    apart = np.concatenate(list(frames.squared_distances(frames)))
    gaps = np.abs(np.subtract.outer(*[np.arange(count, dtype=np.int16)] * 2))
    wait = np.where(apart > _REACH**2 * apart.max(), gaps, count).min(1).clip(1)
    usual = np.average(wait, weights=wait**-2.0)
    level = np.square(_PATIENCE * usual / wait).clip(_LEAST, 1)
    return stretch(level.astype(np.float32)[:, None], len(poses))[:, 0]
