"""Filling the gaps of a recording [frames, joints, dims]."""

from collections.abc import Sequence

import numpy as np


def travel(positions: np.ndarray) -> np.ndarray:
    """[T - 1, D]: each step of the whole body, as the median over the joints seen at both ends."""
    steps = np.sort(np.diff(positions, axis=0), axis=1)  # NaN sorts last
    count = np.isfinite(steps[:, :, 0]).sum(1)
    frames = np.arange(len(steps))
    return np.nan_to_num((steps[frames, (count - 1) // 2] + steps[frames, count // 2]) / 2)


def interpolate(positions: np.ndarray) -> np.ndarray:
    """Fill gaps linearly in time, and hold the ends. A joint that is never seen stays NaN.

    This is done relative to the body's travel, so that a hidden joint is not left behind.
    """
    gaps = np.isnan(positions[:, :, 0])
    if not gaps.any():
        return positions
    path = np.cumsum(np.pad(travel(positions), ((1, 0), (0, 0))), axis=0)
    filled = positions.copy()
    for joint in np.flatnonzero(gaps.any(0) & ~gaps.all(0)):
        missing, seen = np.flatnonzero(gaps[:, joint]), np.flatnonzero(~gaps[:, joint])
        for axis, relative in enumerate((positions[seen, joint] - path[seen]).T):
            filled[missing, joint, axis] = np.interp(missing, seen, relative) + path[missing, axis]
    return filled


def place_unseen(positions: np.ndarray, seen: np.ndarray, swap: Sequence[int] | None) -> np.ndarray:
    """Put each joint that is never seen on its mirror joint, or else on the centroid."""
    if seen.all():
        return positions
    if swap is not None:
        positions = np.where(seen[:, None], positions, positions[:, list(swap)])
    return np.where(np.isnan(positions), positions[:, seen].mean(1, keepdims=True), positions)
