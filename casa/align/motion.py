"""What poses [T, F] say about their own motion, without any model."""

import numpy as np

_TINY = 1e-12


def with_velocity(poses: np.ndarray, reach: int = 2) -> np.ndarray:
    """[T, 2F]: each pose, and its change from `reach` frames before to as many after.

    The changes are scaled to the spread of the poses, so that both count alike.
    """
    held = np.pad(poses, ((reach, reach), (0, 0)), "edge")
    change = held[2 * reach :] - held[: len(poses)]
    return np.hstack([poses, change * np.sqrt(poses.var(0).sum() / (change.var(0).sum() + _TINY))])
