"""Views packed for a device: one buffer, in one of a few shapes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from casa.batches.packing import Packing, lay_out
from casa.batches.padding import Padding
from casa.batches.views import DRAWS, Views
from casa.util.lazy import Tensor, torch


class Shape(NamedTuple):
    pairs: int
    split: int  # rows for the first views
    rows: int
    longest: int

    def fields(self) -> dict[str, tuple[torch.dtype, tuple[int, ...]]]:
        whole, real, rows, views = torch.int32, torch.float32, (self.rows,), 2 * self.pairs
        return {
            **dict.fromkeys(["view", "before", "after"], (whole, rows)),
            **dict.fromkeys(["time", "target", "weight"], (real, rows)),
            "draws": (real, (views, DRAWS)),
            "bounds": (whole, (views, 2)),
            "recording": (whole, (views,)),
        }


@dataclass(frozen=True)
class Batch:
    """`Views` on a device, with rows of padding whose weight is 0."""

    frames: Packing
    recording: Tensor
    draws: Tensor
    time: Tensor
    target: Tensor
    weight: Tensor

    @cached_property
    def padding(self) -> Padding:
        return Padding(self.frames)

    @cached_property
    def step_id(self) -> int:
        """A number that the seed and the step decide, to seed a plugin's draws with."""
        return int(self.draws[0, 0].view(torch.int32))

    @classmethod
    def over(cls, buffer: Tensor, shape: Shape) -> Batch:
        """Views of a buffer that `pack` filled."""
        fields = shape.fields()
        pieces = buffer.split([math.prod(size) for _, size in fields.values()])
        named = zip(fields.items(), pieces, strict=True)
        found = {name: piece.view(dtype).view(size) for (name, (dtype, size)), piece in named}
        layout = [found.pop(name) for name in ("view", "before", "after", "bounds")]
        view, before, after, bounds = layout
        return cls(Packing(view, before, after, bounds, shape.split, shape.longest), **found)


def pack(views: Views, shape: Shape, first_pair: int = 0) -> Tensor:
    """`shape.pairs` of the pairs as one int32 buffer, so that one copy takes them to a GPU."""
    total = len(views.lengths) // 2
    pair = np.arange(2 * total) % total
    chosen = (pair >= first_pair) & (pair < first_pair + shape.pairs)
    arrays, real = lay_out(views.lengths[chosen], shape.split, shape.rows)
    rows = np.repeat(chosen, views.lengths)
    for name in ("time", "target", "weight"):
        arrays[name] = np.zeros(shape.rows, np.float32)
        arrays[name][real] = getattr(views, name)[rows]
    arrays |= {"draws": views.draws[chosen], "recording": views.recording[chosen].astype(np.int32)}
    return torch.from_numpy(
        np.concatenate([arrays[n].view(np.int32).ravel() for n in shape.fields()])
    )
