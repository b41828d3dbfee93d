"""DTW between many pairs of recordings, in a time that grows with their lengths, not the product.

Long recordings are warped coarsely first, and then frame by frame near that path.
"""

from functools import cached_property

import numpy as np

from casa.align.corridor import coarser, corridor_around, warp_between
from casa.align.warp import Points
from casa.metrics import sampling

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
        return Pyramid(coarser(self.frames), self.centre)

    def warp(self, other: "Pyramid") -> np.ndarray:
        if len(self) * len(other) <= sampling.EXACT_WARP_CELLS:
            return self.points.warp(other.points)[0]
        bounds = corridor_around(self.coarser.warp(other.coarser), len(self), len(other), REACH)
        return warp_between(self.frames, other.frames, *bounds, 0.0, False)
