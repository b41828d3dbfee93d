"""The shapes that a batch is packed into."""

import math
from itertools import pairwise

import numpy as np

from casa.batches.batch import Shape
from casa.batches.spans import padded
from casa.batches.views import Views
from casa.training.sampler import Sampler

SHARD_ROWS = 2048  # a shard's activations stay in the cache
GROWTH = 1.2  # from one rung's rows to the next's
FEW_ROWS = 4096  # with fewer, a GPU's time goes into starting kernels, and padding is free


def shards(views: Views, sampler: Sampler, multiple: int) -> list[tuple[int, Shape]]:
    """For a CPU: (first pair, shape) of about equal parts of the batch, the largest first."""
    lengths = views.lengths.reshape(2, -1)
    stops = lengths.sum(0).cumsum()
    count = 1 if sampler.one_piece else 2 * math.ceil(stops[-1] / (2 * SHARD_ROWS))
    cuts = np.searchsorted(stops - lengths.sum(0) / 2, np.arange(count + 1) * stops[-1] / count)
    found = []
    for first, stop in pairwise(np.unique(cuts).tolist()):
        sides = lengths[:, first:stop].sum(1).tolist()
        # Long recordings vary by thousands of rows, which in small steps makes too many shapes.
        step = 4 * multiple if multiple > 1 and sum(sides) > 1.25 * SHARD_ROWS else multiple
        split, second = (padded(n, step) for n in sides)
        found.append((first, Shape(stop - first, split, split + second, sampler.longest)))
    return sorted(found, key=lambda shard: -shard[1].rows)


class Ladder:
    """For a GPU: a few fixed shapes for the whole batch, which the config alone decides.

    With `tight`, the bound on a view's length follows the batch, for kernels that pad to it.
    """

    def __init__(self, sampler: Sampler, tight: bool) -> None:
        self._sampler, self._tight = sampler, tight
        rows = np.array([sampler.draw(step).lengths.reshape(2, -1).sum(1) for step in range(16)])
        self._usual = rows.mean(0) * 1.08
        # Each rung costs a capture, so small batches nearly all take one roomy rung.
        self.lowest = 3 if self._usual.sum() < FEW_ROWS else -math.inf

    def shape(self, views: Views) -> Shape:
        """The smallest rung that holds the views."""
        excess = (views.lengths.reshape(2, -1).sum(1) / np.maximum(self._usual, 1)).max()
        rung = max(self.lowest, math.ceil(math.log(excess, GROWTH)))
        split, second = (padded(math.ceil(n), 64) for n in self._usual * GROWTH**rung)
        longest = self._sampler.longest
        if self._tight:
            longest = min(longest, padded(int(views.lengths.max()), 64))
        return Shape(self._sampler.pairs, split, split + second, longest)
