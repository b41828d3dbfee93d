"""Noise on the device, cut from one table of normal numbers that the seed decides.

Each user of noise has a `slot`: two of a view's draws, which give its place in the table and its
coin. So a step runs no random generator, and gets the same noise on any device, beside any other
run, whatever the other switches are.
"""

from __future__ import annotations

import math

import numpy as np

from casa.batches.packing import Packing
from casa.util.lazy import Tensor, torch
from casa.util.random_streams import generator

PLACES = 8192


class NoiseTable:
    def __init__(self, seed: int, longest: int, columns: int, device: torch.device) -> None:
        normal = generator(seed, "noise").standard_normal((PLACES + longest + 1, columns), "f4")
        self.normal = torch.from_numpy(normal).to(device)
        self.walk = torch.from_numpy(normal.cumsum(0, np.float64).astype(np.float32)).to(device)


class Noise:
    """Draws for the rows of one batch from `start` on. Each method gives one row per frame."""

    def __init__(self, table: NoiseTable, draws: Tensor, frames: Packing, start: int) -> None:
        self._table, self._frame = table, frames.before[start:]
        self._view = frames.view[start:].clamp_min(0)
        self._lengths = (frames.bounds[:, 1] - frames.bounds[:, 0]).clamp_min(1)
        self._places, self._coins = (draws[:, ::2] * PLACES).int(), draws[:, 1::2]

    def coin(self, slot: int, chance: float) -> Tensor:
        """[rows, 1]: true for all frames of a view, or for none."""
        return self.per_frame(self._coins[:, slot, None] < chance)

    def constant(self, slot: int, columns: int) -> Tensor:
        """Standard normal, the same for all frames of a view."""
        return self.per_frame(self._table.normal[:, :columns].index_select(0, self._place(slot)))

    def white(self, slot: int, columns: int) -> Tensor:
        """Standard normal and independent."""
        rows = self.per_frame(self._place(slot)) + self._frame
        return self._table.normal[:, :columns].index_select(0, rows)

    def smooth(self, slot: int, columns: int) -> Tensor:
        """Standard normal, with covariance 1 − |j − j′| / 2N between frames of a view of N.

        That is W(j / N) − W(1) / 2 + c, for a random walk W and c of variance 3/4.
        """
        place, walk = self._place(slot), self._table.walk[:, :columns]
        scale = self._lengths[:, None].rsqrt()
        ends = walk.index_select(0, place) + walk.index_select(0, place + self._lengths)
        # The walk's steps are the rows after `place`, so this row is independent of them.
        level = self._table.normal[:, :columns].index_select(0, place) * math.sqrt(0.75)
        level = torch.addcmul(level, ends, scale, value=-0.5)
        path = walk.index_select(0, self.per_frame(place) + self._frame)
        return self.per_frame(level).addcmul_(path, self.per_frame(scale))

    def per_frame(self, per_view: Tensor) -> Tensor:
        return per_view.index_select(0, self._view)

    def _place(self, slot: int) -> Tensor:
        return self._places[:, slot]
