"""The model's weights: their names, shapes and first values, and their place in one flat vector.

In that vector every width is padded to whole SIMD lanes. The padding starts at zero and gets no
gradient, so the model is exactly the unpadded one, which is what a checkpoint holds.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from casa.batches.spans import LANES, padded
from casa.util.lazy import Tensor, functional, torch
from casa.util.random_streams import generator

Weights = Mapping[str, Tensor]


class Side(NamedTuple):
    """One dimension of a tensor: `parts` blocks side by side, each padded on its own."""

    size: int
    parts: int = 1
    lanes: int = LANES

    @property
    def stored(self) -> int:
        """The size of a block with its padding."""
        return padded(self.size, self.lanes)


class Entry(NamedTuple):
    sides: tuple[Side, ...]
    bound: float  # first values are centre + U(−bound, bound)
    centre: float | np.ndarray = 0.0
    learned: bool = True
    """If not, it is state that the optimizer leaves alone, such as a running mean."""


class Layout:
    def __init__(self, entries: Mapping[str, Entry]) -> None:
        # Padded entries come first, so that they start on whole lanes, and state comes last.
        def place(name: str) -> tuple[bool, bool]:
            return not entries[name].learned, {s.lanes for s in entries[name].sides} != {LANES}

        self.entries = {name: entries[name] for name in sorted(entries, key=place)}
        self._shapes = {
            name: [side.parts * side.stored for side in entry.sides]
            for name, entry in self.entries.items()
        }
        self._sizes = [math.prod(shape) for shape in self._shapes.values()]
        sized = zip(self.entries.values(), self._sizes, strict=True)
        self.learned = sum(size for entry, size in sized if entry.learned)

    def initial(self, seed: int) -> dict[str, np.ndarray]:
        return {
            name: centre + generator(seed, name).uniform(-bound, bound, _shape(sides))
            for name, (sides, bound, centre, _) in self.entries.items()
        }

    def views(self, flat: Tensor) -> dict[str, Tensor]:
        """The padded tensors, as views of `flat`."""
        pieces = zip(self._shapes.items(), flat.split(self._sizes), strict=True)
        return {name: piece.view(shape) for (name, shape), piece in pieces}

    def pack(self, weights: Mapping[str, np.ndarray]) -> Tensor:
        flat = torch.zeros(sum(self._sizes))
        for name, real in self._real(flat).items():
            real[...] = weights[name].reshape(real.shape)
        return flat

    def unpack(self, flat: Tensor) -> dict[str, np.ndarray]:
        return {
            name: real.reshape(_shape(self.entries[name].sides)).copy()
            for name, real in self._real(flat.cpu()).items()
        }

    def matrices(self) -> list[np.ndarray]:
        """For each matrix, without its padding: where its cells [rows, columns] lie when flat."""
        places = self.unpack(torch.arange(sum(self._sizes)))
        learned = [places[name] for name, entry in self.entries.items() if entry.learned]
        return [cells.reshape(len(cells), -1) for cells in learned if cells.ndim > 1]

    def _real(self, flat: Tensor) -> dict[str, np.ndarray]:
        """Views of the cells that are not padding, with a dimension for each side's parts."""
        found = {}
        for name, view in self.views(flat).items():
            sides = self.entries[name].sides
            blocks = view.numpy().reshape([n for side in sides for n in (side.parts, side.stored)])
            found[name] = blocks[
                (*(s for side in sides for s in (slice(None), slice(side.size))), ...)
            ]
        return found


def _shape(sides: tuple[Side, ...]) -> list[int]:
    return [side.parts * side.size for side in sides]


def linear_entries(name: str, outputs: Side, inputs: Side) -> dict[str, Entry]:
    bound = 1 / math.sqrt(inputs.size * inputs.parts)  # as torch.nn.Linear
    return {
        f"{name}.weight": Entry((outputs, inputs), bound),
        f"{name}.bias": Entry((outputs,), bound),
    }


def dense(weights: Weights, name: str, x: Tensor) -> Tensor:
    return functional.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])
