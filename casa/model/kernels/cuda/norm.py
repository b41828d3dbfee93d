"""LayerNorm over the real columns, fused with what follows it."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from casa.batches.spans import NORM_EPSILON

CELLS = 4096  # per program
EPSILON = tl.constexpr(NORM_EPSILON)
kernel = triton.jit(do_not_specialize=["count", "vectors", "width", "beside"])


def forward(
    x: Tensor, gain: Tensor, bias: Tensor, other: Tensor, width: int, beside: bool
) -> Tensor:
    out = x.new_empty(len(x), x.shape[1] * (1 + beside))
    programs, tile = _tiling(x)
    shape = len(x), x.shape[1] // 8, width, int(beside)
    _forward[programs,](x, gain, bias, other, out, *shape, *tile, num_warps=8)
    return out


def backward(grad: Tensor, x: Tensor, gain: Tensor, width: int) -> tuple[Tensor, Tensor]:
    programs, tile = _tiling(x)
    dx, affine = torch.empty_like(x), x.new_empty(programs, 2, x.shape[1])
    shape = len(x), x.shape[1] // 8, width, int(grad.shape != x.shape)
    _backward[programs,](grad, x, gain, dx, affine, *shape, *tile, num_warps=8)
    return dx, affine.sum(0)


def _tiling(x: Tensor) -> tuple[int, tuple[int, int]]:
    columns = triton.next_power_of_2(x.shape[1])
    rows = max(1, CELLS // columns)
    return triton.cdiv(len(x), rows), (rows, columns)


@triton.jit
def _standardise(x, count, columns, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    c = tl.arange(0, COLUMNS)[None, :]
    inside = (row < count) & (c < columns)
    value = tl.load(x + row * columns + c, inside, 0.0).to(tl.float32)
    centred = tl.where(c < width, value - tl.sum(value, 1, keep_dims=True) / width, 0.0)
    scale = tl.rsqrt(tl.sum(centred * centred, 1, keep_dims=True) / width + EPSILON)
    return row, c, inside, centred * scale, scale


@kernel
def _forward(
    x,
    gain,
    bias,
    other,
    out,
    count,
    vectors,
    width,
    beside,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    columns = vectors * 8  # tells the compiler that rows are aligned
    row, c, inside, unit, _ = _standardise(x, count, columns, width, ROWS, COLUMNS)
    y = unit * tl.load(gain + c, c < columns, 0.0) + tl.load(bias + c, c < columns, 0.0)
    residual = tl.load(other + row * columns + c, inside, 0.0)
    if beside:
        tl.store(out + row * 2 * columns + c, residual, inside)
        tl.store(out + row * 2 * columns + columns + c, y, inside)
    else:
        tl.store(out + row * columns + c, residual + y, inside)


@kernel
def _backward(
    grad,
    x,
    gain,
    dx,
    affine,
    count,
    vectors,
    width,
    beside,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    columns = vectors * 8
    row, c, inside, unit, scale = _standardise(x, count, columns, width, ROWS, COLUMNS)
    dy = tl.load(grad + (row * (1 + beside) + beside) * columns + c, inside, 0.0).to(tl.float32)
    at = tl.program_id(0) * 2 * columns
    tl.store(affine + at + c, tl.sum(dy * unit, 0, keep_dims=True), c < columns)
    tl.store(affine + at + columns + c, tl.sum(dy, 0, keep_dims=True), c < columns)
    d_unit = dy * tl.load(gain + c, c < columns, 0.0)
    d_mean = tl.sum(d_unit, 1, keep_dims=True) / width
    d_spread = tl.sum(d_unit * unit, 1, keep_dims=True) / width
    result = tl.where(c < width, (d_unit - d_mean - unit * d_spread) * scale, 0.0)
    tl.store(dx + row * columns + c, result, inside)
