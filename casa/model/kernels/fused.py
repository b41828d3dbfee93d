"""The operations as custom kernels, forward and backward: numba on the CPU, Triton on CUDA.

Nothing is padded to the longest recording. Rows are float32 or bfloat16, arithmetic is float32,
and no kernel uses atomics, so results repeat.
"""

from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from casa.batches.spans import Spans


def attend(q: Tensor, kv: Tensor, rows: Spans, sources: Spans, width: int, heads: int) -> Tensor:
    """Linear attention of each sequence of `q` [N, W] to its sequence of `kv` [M, 2W].

    Only the first `width` columns are real. Head h owns the columns h, h + heads, h + 2 heads, …,
    so that rotating a row by `heads` columns stays within every head at once.
    """
    return _Attend.apply(q, kv, (rows, sources, width, heads))


def norm(x: Tensor, gain: Tensor, bias: Tensor, other: Tensor, width: int, beside: bool) -> Tensor:
    """LayerNorm over the first `width` columns of `x`, added to `other` or put after it."""
    return _Norm.apply(x, gain, bias, other, (width, beside))


def match(
    z: Tensor, keys: Tensor, rows: Spans, sources: Spans, scale: float, squared: bool
) -> tuple[Tensor, Tensor]:
    """A softmax of each row of `z` over its sequence of `keys`, with no frames × frames matrix.

    The logits are −scale × the distance, or its square. Returns, per row, their logsumexp and the
    expected index in the sequence; both are 0 for padding.
    """
    return _Match.apply(z, keys, (rows, sources, scale, squared))


def _kernels(name: str, tensor: Tensor) -> ModuleType:
    return import_module(f"casa.model.kernels.{tensor.device.type}.{name}")


def _launch(name: str, direction: str, first: Tensor, *arguments: Any) -> Any:
    with torch.cuda.device_of(first):  # Triton launches on the current GPU, not the tensor's
        return getattr(_kernels(name, first), direction)(first, *arguments)


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, q: Tensor, kv: Tensor, layout: tuple[Any, ...]) -> Tensor:
        out, summary = _launch("attention", "forward", q, kv, *layout)
        ctx.layout = layout
        ctx.save_for_backward(q, kv, out, summary)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        arguments = grad.contiguous(), *ctx.saved_tensors, *ctx.layout
        return *_launch("attention", "backward", *arguments), None


class _Norm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, gain: Tensor, bias: Tensor, other: Tensor, layout: tuple[int, bool]
    ) -> Tensor:
        ctx.width = layout[0]
        ctx.save_for_backward(x, gain)
        return _launch("norm", "forward", x, gain, bias, other, *layout)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        x, gain = ctx.saved_tensors
        dx, affine = _launch("norm", "backward", grad.contiguous(), x, gain, ctx.width)
        d_other = grad[:, : x.shape[1]]
        # A CPU copies and then adds these short rows faster than it adds them with gaps between.
        return dx, affine[0], affine[1], d_other.contiguous() if x.is_cpu else d_other, None


class _Match(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, keys: Tensor, layout: tuple[Any, ...]) -> Any:
        total, expected = _launch("match", "forward", z, keys, *layout)
        ctx.layout = layout
        ctx.save_for_backward(z, keys, total, expected)
        return total, expected

    @staticmethod
    def backward(ctx: Any, d_total: Tensor, d_expected: Tensor) -> Any:
        grads = d_total.contiguous(), d_expected.contiguous()
        return *_launch("match", "backward", *grads, *ctx.saved_tensors, *ctx.layout), None
