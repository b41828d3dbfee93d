"""What poses [T, F] say about their own motion, without any model."""

import numpy as np

from casa.align.timebase import smooth
from casa.align.warp import Points

_TINY = 1e-12
_LAGS = 24
_ROWS_PER_CHANGE = 6  # at which a recording is compared with itself
_MOST_ROWS = 2_000
_ALIKE = 0.4  # of the distance between a pose and its own mirror image


def with_velocity(poses: np.ndarray, reach: int = 2) -> np.ndarray:
    """[T, 2F]: each pose, and its change from `reach` frames before to as many after.

    The changes are scaled to the spread of the poses, so that both count alike.
    """
    held = np.pad(poses, ((reach, reach), (0, 0)), "edge")
    change = held[2 * reach :] - held[: len(poses)]
    return np.hstack([poses, change * np.sqrt(poses.var(0).sum() / (change.var(0).sum() + _TINY))])


def change_time(poses: np.ndarray, activity: np.ndarray) -> float:
    """The frames after which a pose is half as different as any other of the action.

    It is a sixth of the period of a steady cycle. What changes from one frame to the next is
    taken for noise.
    """
    if len(poses) < 4:
        return 1.0
    lags = np.unique(np.geomspace(1, len(poses) // 2, _LAGS).astype(int))

    def change(lag: int) -> float:
        moved = poses[lag:] - poses[:-lag]
        weights = np.maximum(activity[lag:], activity[:-lag])
        return float(np.average(np.einsum("tf,tf->t", moved, moved), weights=weights))

    changes = np.maximum.accumulate([change(lag) for lag in lags])
    spread = np.square(poses - np.average(poses, 0, activity)).sum(1)
    return float(np.interp(np.average(spread, weights=activity) + changes[0] / 2, changes, lags))


def mirrored_share(
    poses: np.ndarray, mirrored: np.ndarray, activity: np.ndarray, change: float
) -> float:
    """The share of a recording whose mirror image is another moment of the same recording.

    A frame counts by how much the mirror changes it, since the side matters no more than that.
    """
    stride = max(1, int(change / _ROWS_PER_CHANGE), len(poses) // _MOST_ROWS)
    weights = activity[::stride] ** 2
    # Smoothed, jitter hides no likeness. Less its mean, a body filmed at an angle is symmetric.
    own, other = (smooth(rows, round(change / 3))[::stride] for rows in (poses, mirrored))
    reach = max(1, round(change / stride * 2 / 3))
    own, other = (with_velocity(x - np.average(x, 0, weights), reach) for x in (own, other))
    nearest = Points(other, own[0], np.float32).nearest(Points(own, own[0], np.float32))
    here, elsewhere = (np.linalg.norm(other - rows, axis=1) for rows in (own, own[nearest]))
    return float(np.average(elsewhere < _ALIKE * here, weights=weights * here + _TINY))
