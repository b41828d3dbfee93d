"""DTW between many pairs of recordings, in a time that grows with their lengths, not the product.

Long recordings are warped coarsely first, and then frame by frame near that path.
"""

from functools import cached_property

import numpy as np

from casa.align.corridor import warp_between
from casa.align.warp import Points
from casa.metrics import sampling

FACTOR = 4
REACH = 4  # coarse frames on either side of the coarse path


class Pyramid:
    """An embedding [T, E], and ever coarser copies of it."""

    def __init__(self, embedding: np.ndarray, centre: np.ndarray) -> None:
        self.frames, self.centre = np.ascontiguousarray(embedding, np.float32), centre

    def __len__(self) -> int:
        return len(self.frames)

    @cached_property
    def points(self) -> Points:
        return Points(self.frames, self.centre)

    @cached_property
    def coarser(self) -> "Pyramid":
        starts = np.arange(0, len(self), FACTOR)
        counts = np.diff(starts, append=len(self))[:, None]
        return Pyramid(np.add.reduceat(self.frames, starts) / counts, self.centre)

    def warp(self, other: "Pyramid") -> np.ndarray:
        if len(self) * len(other) <= sampling.EXACT_WARP_CELLS:
            return self.points.warp(other.points)[0]
        rows, columns = self.coarser.warp(other.coarser).T
        near = np.arange(len(self.coarser))
        low = columns[rows.searchsorted(near - REACH)] - REACH
        high = columns[rows.searchsorted(near + REACH, "right") - 1] + 1 + REACH
        low, high = ((FACTOR * each).clip(0, len(other)).repeat(FACTOR) for each in (low, high))
        return warp_between(
            self.frames, other.frames, low[: len(self)], high[: len(self)], 0.0, False
        )
