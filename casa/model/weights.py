"""The model's weights: their names, shapes and first values, and their place in one flat vector.

In that vector every width is padded to whole SIMD lanes. The padding starts at zero and gets no
gradient, so the model is exactly the unpadded one, which is what a checkpoint holds.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from casa.batches.spans import padded
from casa.config import Config
from casa.util.random_streams import generator

ORDER_CLASSIFIER = (128, 64, 2)  # Shuffle-and-Learn's layers


class Side(NamedTuple):
    """One dimension of a tensor: `parts` blocks side by side, each padded on its own."""

    size: int
    parts: int = 1


class Entry(NamedTuple):
    sides: tuple[Side, ...]
    bound: float  # first values are centre + U(−bound, bound)
    centre: float = 0.0


class Layout:
    def __init__(self, config: Config, features: int) -> None:
        self.entries = _entries(config, features)
        self._shapes = {
            name: [side.parts * padded(side.size) for side in entry.sides]
            for name, entry in self.entries.items()
        }
        self._sizes = [math.prod(shape) for shape in self._shapes.values()]

    def initial(self, seed: int) -> dict[str, np.ndarray]:
        return {
            name: centre + generator(seed, name).uniform(-bound, bound, _shape(sides))
            for name, (sides, bound, centre) in self.entries.items()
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
        places = self.unpack(torch.arange(sum(self._sizes))).values()
        return [cells.reshape(len(cells), -1) for cells in places if cells.ndim > 1]

    def _real(self, flat: Tensor) -> dict[str, np.ndarray]:
        """Views of the cells that are not padding, with a dimension for each side's parts."""
        found = {}
        for name, view in self.views(flat).items():
            sides = self.entries[name].sides
            blocks = view.numpy().reshape(
                [n for side in sides for n in (side.parts, padded(side.size))]
            )
            found[name] = blocks[
                tuple(s for side in sides for s in (slice(None), slice(side.size)))
            ]
        return found


def block_names(config: Config) -> list[str]:
    model = config.model
    kinds = ["self"] * model.self_attention + ["cross"] * model.cross_attention
    return [f"{kind}{level}" for level in range(model.depth) for kind in kinds]


def _shape(sides: tuple[Side, ...]) -> list[int]:
    return [side.parts * side.size for side in sides]


def _entries(config: Config, features: int) -> dict[str, Entry]:
    model, d = config.model, config.model.width or features
    one, two, hidden = Side(d), Side(d, 2), Side(2 * d)
    entries = _linear("stem.0", one, Side(features, 1 + 2 * model.velocity))
    entries |= _linear("stem.1", one, one)
    for level in range(model.convolutions):
        entries |= _linear(f"conv{level}", one, Side(d, 3))
    for block in block_names(config):
        for name, sides, fan in [
            ("query", (one, one), 2 * d),
            ("key_value", (two, one), 2 * d),
            ("merge", (one, one), 2 * d),
            ("expand", (hidden, two), 4 * d),
            ("contract", (one, hidden), 3 * d),
        ]:
            entries[f"{block}.{name}"] = Entry(sides, math.sqrt(6 / fan))  # Xavier
        for norm in ("norm1", "norm2"):
            entries[f"{block}.{norm}.gain"] = Entry((one,), 0, centre=1)
            entries[f"{block}.{norm}.bias"] = Entry((one,), 0)
    if model.projection_head:
        entries |= _linear("head.0", one, one) | _linear("head.1", one, one)
    if config.loss.kind == "sal":
        inputs = [Side(d, 3), *map(Side, ORDER_CLASSIFIER)]
        for level, outputs in enumerate(ORDER_CLASSIFIER):
            entries |= _linear(f"order.{level}", Side(outputs), inputs[level])
    return entries


def _linear(name: str, outputs: Side, inputs: Side) -> dict[str, Entry]:
    bound = 1 / math.sqrt(inputs.size * inputs.parts)  # as torch.nn.Linear
    return {
        f"{name}.weight": Entry((outputs, inputs), bound),
        f"{name}.bias": Entry((outputs,), bound),
    }
