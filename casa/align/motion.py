"""What poses [T, F] say about their own motion, without any model."""

import numpy as np

from casa.align.timebase import smooth
from casa.align.warp import Points

_TINY = 1e-12
_LAGS = 24
_ROWS_PER_CHANGE = 6  # at which a recording is compared with itself
_MOST_ROWS = 2_000
_ALIKE = 0.4  # of a recording's spread, or of the distance from a pose to its mirror image
_FAR = 1.2  # spreads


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
    (own, weights), (other, _) = (_outline(rows, activity, change) for rows in (poses, mirrored))
    nearest = Points(other, own[0], np.float32).nearest(Points(own, own[0], np.float32))
    here, elsewhere = (np.linalg.norm(other - rows, axis=1) for rows in (own, own[nearest]))
    return float(np.average(elsewhere < _ALIKE * here, weights=weights * here + _TINY))


def repeated_share(poses: np.ndarray, activity: np.ndarray, change: float) -> float:
    """The share of a recording that it leaves far behind, and shows again at another time."""
    rows, weights = _outline(poses, activity, change)
    points = Points(rows, rows[0], np.float32)
    apart = np.sqrt(np.abs(np.concatenate(list(points.squared_distances(points)))))
    spread = np.sqrt(np.average(np.square(rows).sum(1), weights=weights))
    furthest_between = np.maximum.accumulate(np.triu(apart), axis=1)
    again = (furthest_between > _FAR * spread) & (apart < _ALIKE * spread)
    return float(np.average(again.any(0) | again.any(1), weights=weights))


def _outline(
    poses: np.ndarray, activity: np.ndarray, change: float
) -> tuple[np.ndarray, np.ndarray]:
    """A few rows of pose and velocity for each change of pose, and the weight of each."""
    stride = max(1, int(change / _ROWS_PER_CHANGE), len(poses) // _MOST_ROWS)
    weights = activity[::stride] ** 2
    # Smoothed, jitter hides no likeness. Less its mean, a body filmed at an angle is symmetric.
    rows = smooth(poses, round(change / 3))[::stride]
    reach = max(1, round(change / stride * 2 / 3))
    return with_velocity(rows - np.average(rows, 0, weights), reach), weights
