"""CASA's own encoder: a stem, positional encoding and blocks of linear attention."""

from __future__ import annotations

import math
from functools import partial

from casa.batches.packing import Packing
from casa.batches.spans import Spans, padded
from casa.config import Config
from casa.config.registry import encoder
from casa.model.weights import Entry, Side, Weights, dense, linear_entries
from casa.util.lazy import Tensor, functional, torch


@encoder(name="casa", packed=True)
class AttentionEncoder:
    """The paper's network, with the parts that the other `model.*` settings choose."""

    def __init__(self, config: Config, features: int) -> None:
        from casa.model import kernels

        self.config, self.features = config.model, features
        self._kernels = partial(kernels.choose, config)
        self.width = config.model.width or features
        self.entries = _entries(config, features)
        self.blocks = block_names(config)
        self.reads_other_view = any(block.startswith("cross") for block in self.blocks)
        # Never dropped: a CUDA graph may hold a table's address.
        self._tables: dict[tuple[int, torch.device, torch.dtype], Tensor] = {}

    def __call__(self, weights: Weights, poses: Tensor, frames: Packing) -> Tensor:
        """Poses [rows, features] to the features before the head, [rows, padded width]."""
        x = self._inputs(poses, frames).to(weights["stem.0.weight"].dtype)
        x = dense(weights, "stem.1", dense(weights, "stem.0", x).relu_()).relu_()
        for level in range(self.config.convolutions):
            x = x + dense(weights, f"conv{level}", _with_neighbours(x, frames, 2**level)).relu_()
        if self.config.positional_encoding:
            encoding = self._table(frames.longest, x).index_select(0, frames.before)
            x = torch.add(encoding, x, alpha=math.sqrt(padded(self.width, 2)))
        first, second = frames.sides() if self.reads_other_view else (frames.all(), frames.all())
        for block in self.blocks:
            if block.startswith("self"):
                x = self._block(weights, block, x, x, frames.all(), frames.all())
            else:
                a, b = x.split([frames.split, len(x) - frames.split])
                a = self._block(weights, block, a, b, first, second)
                x = torch.cat([a, self._block(weights, block, b, a, second, first)])
        return x

    def _inputs(self, poses: Tensor, frames: Packing) -> Tensor:
        """Each pose, then its differences to earlier and later ones at each time scale."""
        poses = functional.pad(poses, (0, padded(self.features) - self.features))
        if not self.config.velocity:
            return poses
        reach = 2 * 3 ** torch.arange(self.config.velocity, device=poses.device)
        steps = torch.cat(
            [-frames.before[:, None].minimum(reach), frames.after[:, None].minimum(reach)], 1
        )
        others = torch.arange(len(poses), device=poses.device)[:, None] + steps
        moves = functional.embedding(others, poses) - poses[:, None]
        return torch.cat([poses, moves.flatten(1)], 1)

    def _block(
        self, weights: Weights, block: str, x: Tensor, source: Tensor, rows: Spans, sources: Spans
    ) -> Tensor:
        ops = self._kernels(x.device)

        def linear(name: str, x: Tensor) -> Tensor:
            return functional.linear(x, weights[f"{block}.{name}"])

        def norm(name: str, y: Tensor, beside: bool) -> Tensor:
            gain, bias = weights[f"{block}.{name}.gain"], weights[f"{block}.{name}.bias"]
            return ops.norm(y, gain, bias, x, self.width, beside)

        q, kv = linear("query", x), linear("key_value", source)
        message = ops.attend(q, kv, rows, sources, self.width, self.config.heads or 1)
        hidden = linear("expand", norm("norm1", linear("merge", message), beside=True)).relu_()
        return norm("norm2", linear("contract", hidden), beside=False)

    def _table(self, frames: int, like: Tensor) -> Tensor:
        key = 1 << frames.bit_length(), like.device, like.dtype
        if key not in self._tables:
            even = padded(self.width, 2)
            rates = self.config.position_base ** -(torch.arange(0, even, 2).double() / even)
            angles = torch.arange(key[0])[:, None] * rates
            table = torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, : self.width]
            self._tables[key] = functional.pad(table, (0, like.shape[1] - self.width)).to(like)
        return self._tables[key]


def _with_neighbours(x: Tensor, frames: Packing, reach: int) -> Tensor:
    """Each row beside those `reach` frames earlier and later; zeros beyond the ends of its view."""
    earlier = x.roll(reach, 0) * (frames.before >= reach)[:, None]
    later = x.roll(-reach, 0) * (frames.after >= reach)[:, None]
    return torch.cat([earlier, x, later], 1)


def block_names(config: Config) -> list[str]:
    model = config.model
    kinds = ["self"] * model.self_attention + ["cross"] * model.cross_attention
    return [f"{kind}{level}" for level in range(model.depth) for kind in kinds]


def _entries(config: Config, features: int) -> dict[str, Entry]:
    model, d = config.model, config.model.width or features
    one, two, hidden = Side(d), Side(d, 2), Side(2 * d)
    entries = linear_entries("stem.0", one, Side(features, 1 + 2 * model.velocity))
    entries |= linear_entries("stem.1", one, one)
    for level in range(model.convolutions):
        entries |= linear_entries(f"conv{level}", one, Side(d, 3))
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
    return entries
