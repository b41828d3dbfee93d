"""Stem, positional encoding, attention blocks and projection head."""

import math
from collections.abc import Mapping
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from casa.batches.packing import Packing
from casa.batches.spans import Spans, padded
from casa.config import Config
from casa.model import kernels
from casa.model.weights import Layout, block_names

Weights = Mapping[str, Tensor]


def dense(weights: Weights, name: str, x: Tensor) -> Tensor:
    return functional.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])


class Network:
    """Holds no weights, so that one object serves training, validation and many threads."""

    def __init__(self, config: Config, features: int) -> None:
        self.config, self.features = config.model, features
        self._kernels = partial(kernels.choose, config)
        self.width = config.model.width or features
        self.layout = Layout(config, features)
        self.blocks = block_names(config)
        self.reads_other_view = any(block.startswith("cross") for block in self.blocks)
        self._unit = config.loss.kind == "lav" or config.loss.similarity == "cosine"
        # Never dropped: a CUDA graph may hold a table's address.
        self._tables: dict[tuple[int, torch.device, torch.dtype], Tensor] = {}

    def encode(self, weights: Weights, poses: Tensor, frames: Packing) -> Tensor:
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

    def project(self, weights: Weights, x: Tensor) -> Tensor:
        """What the loss compares."""
        if self.config.projection_head:
            x = dense(weights, "head.1", dense(weights, "head.0", x).relu_())
        return functional.normalize(x, dim=1, eps=1e-6) if self._unit else x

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
