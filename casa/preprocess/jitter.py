"""Tell a recording that moves from one that only jitters."""

import numpy as np

from casa.preprocess import gaps

_FEWEST_FRAMES = 16
_WHITE = 0.6  # of the change from frame to frame that white noise of the same spread has


def only_jitters(positions: np.ndarray) -> bool:
    """Whether every joint of raw `positions` [T, J, D] is frozen, or jumps about at random.

    An embedding cannot tell: a network smooths noise into what looks like a movement.
    """
    if len(positions) < _FEWEST_FRAMES:
        return False
    if np.isnan(positions).any():
        positions = gaps.interpolate(positions.astype(np.float64))
    steps, offsets = positions[1:] - positions[:-1], positions - positions[0]
    offsets -= offsets.mean(0)
    jitter, spread = (np.einsum("tjd,tjd->j", each, each) for each in (steps, offsets))
    return not (jitter < _WHITE * 2 * spread).any()
