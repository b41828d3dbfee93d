"""Linear attention, on the same band summaries as the CPU kernel."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from casa.batches.spans import ATTENTION_EPSILON, Spans

ROWS = 8  # per program, where each row stands alone
TILE = 32  # rows summed at a time
PART = 256  # rows that one program sums; longer sequences are summed in parts
COLUMNS = 32
EPSILON = tl.constexpr(ATTENTION_EPSILON)
# One compilation serves every shape.
kernel = triton.jit(do_not_specialize=["count", "columns", "width", "heads", "stride"])


def forward(
    q: Tensor, kv: Tensor, rows: Spans, sources: Spans, width: int, heads: int
) -> tuple[Tensor, Tensor]:
    columns = q.shape[1]
    summary = _summarise(kv[:, columns:], None, kv, sources, width, heads)
    out = torch.empty_like(q)
    _launch(_message, rows, (q, summary, out), columns, width, heads)
    return out, summary


def backward(
    grad: Tensor,
    q: Tensor,
    kv: Tensor,
    out: Tensor,
    summary: Tensor,
    rows: Spans,
    sources: Spans,
    width: int,
    heads: int,
) -> tuple[Tensor, Tensor]:
    shape = q.shape[1], width, heads
    dq, dkv = torch.empty_like(q), torch.empty_like(kv)
    d_above, d_below = torch.empty(2, *q.shape, device=q.device)
    _launch(_query_gradient, rows, (grad, q, out, summary, dq, d_above, d_below), *shape)
    d_summary = _summarise(d_above, d_below, q, rows, width, heads)
    _launch(_source_gradient, sources, (kv, d_summary, dkv), *shape)
    return dq, dkv


def _launch(
    function: triton.JITFunction,
    spans: Spans,
    tensors: tuple[Tensor, ...],
    columns: int,
    width: int,
    heads: int,
) -> None:
    count = len(spans.owner)
    grid = triton.cdiv(count, ROWS), triton.cdiv(columns, COLUMNS)
    function[grid](*tensors, spans.owner, count, columns, width, heads, ROWS, COLUMNS, num_warps=2)


def _summarise(
    x: Tensor, weight: Tensor | None, y: Tensor, spans: Spans, width: int, heads: int
) -> Tensor:
    """[sequences, size + 1, columns]: the band of xᵀφ(y), then Σₜ weight φ(y)."""
    columns, parts = x.shape[1], triton.cdiv(spans.longest, PART)
    summary = x.new_empty(
        parts, len(spans.bounds), width // heads + 1, columns, dtype=torch.float32
    )
    grid = parts * len(spans.bounds), width // heads + 1, triton.cdiv(columns, COLUMNS)
    shape = len(spans.bounds), columns, width, heads, x.stride(0)
    _sum_rows[grid](x, weight, y, summary, spans.bounds, *shape, PART, TILE, COLUMNS)
    return summary.sum(0) if parts > 1 else summary[0]


@triton.jit
def _read(pointer, mask):
    return tl.load(pointer, mask, 0.0).to(tl.float32)


@triton.jit
def _feature(pointer, mask):
    """φ = elu + 1, and 0 where masked."""
    x = _read(pointer, mask)
    return tl.where(mask, tl.where(x > 0, x + 1, tl.exp(x)), 0.0)


@triton.jit
def _turn(c, by, width):
    return tl.where(c + by >= width, c + by - width, c + by)


@triton.jit
def _cells(owner, count, columns, width, heads, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    """A program's rows and columns, their summaries' offsets, the cells inside, the real ones."""
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    c = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    sequence = tl.load(owner + row, row < count, -1)
    at = sequence * (width // heads + 1) * columns
    return row, c, at, (row < count) & (c < columns), (sequence >= 0) & (c < width)


@kernel
def _sum_rows(
    x,
    weight,
    y,
    summary,
    bounds,
    count,
    columns,
    width,
    heads,
    stride,
    PART: tl.constexpr,
    TILE: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    sequence, s, size = tl.program_id(0) % count, tl.program_id(1), width // heads
    start = tl.load(bounds + 2 * sequence) + tl.program_id(0) // count * PART
    stop = tl.minimum(tl.load(bounds + 2 * sequence + 1), start + PART)
    c = tl.program_id(2) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    turned = _turn(c, s * heads, width)
    total = tl.zeros((TILE, COLUMNS), tl.float32)
    for first in range(start, stop, TILE):
        row = first + tl.arange(0, TILE)[:, None]
        real = (row < stop) & (c < width)
        last = 1.0 if weight is None else _read(weight + row * stride + c, real & (s == size))
        left = tl.where(s == size, last, _read(x + row * stride + c, real & (s < size)))
        total += left * _feature(y + row * stride + turned, real)
    at = (tl.program_id(0) * (size + 1) + s) * columns
    tl.store(summary + at + c, tl.sum(total, 0, keep_dims=True), c < columns)


@kernel
def _message(
    q, summary, out, owner, count, columns, width, heads, ROWS: tl.constexpr, COLUMNS: tl.constexpr
):
    row, c, at, inside, real = _cells(owner, count, columns, width, heads, ROWS, COLUMNS)
    size = width // heads
    above = tl.zeros((ROWS, COLUMNS), tl.float32)
    below = tl.zeros((ROWS, COLUMNS), tl.float32)
    for s in range(size):
        turned = _turn(c, s * heads, width)
        feature = _feature(q + row * columns + turned, real)
        above += feature * _read(summary + at + s * columns + c, real)
        below += feature * _read(summary + at + size * columns + turned, real)
    tl.store(out + row * columns + c, above / (below + EPSILON), inside)


@kernel
def _query_gradient(
    grad,
    q,
    out,
    summary,
    dq,
    d_above,
    d_below,
    owner,
    count,
    columns,
    width,
    heads,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    row, c, at, inside, real = _cells(owner, count, columns, width, heads, ROWS, COLUMNS)
    size, here = width // heads, row * columns
    below = tl.zeros((ROWS, COLUMNS), tl.float32)
    along = tl.zeros((ROWS, COLUMNS), tl.float32)
    through = tl.zeros((ROWS, COLUMNS), tl.float32)
    for s in range(size):
        turned = _turn(c, s * heads, width)
        d_out = _read(grad + here + turned, real)
        key_sum = _read(summary + at + size * columns + turned, real)
        below += _feature(q + here + turned, real) * key_sum
        along -= d_out * _read(out + here + turned, real)
        through += d_out * _read(
            summary + at + tl.where(s > 0, size - s, 0) * columns + turned, real
        )
    scale = 1 / (below + EPSILON)
    d_feature = (through + along * _read(summary + at + size * columns + c, real)) * scale
    tl.store(dq + here + c, d_feature * tl.minimum(_feature(q + here + c, real), 1.0), inside)
    tl.store(d_above + here + c, _read(grad + here + c, real) * scale, inside)
    tl.store(d_below + here + c, along * scale, inside)


@kernel
def _source_gradient(
    kv, summary, dkv, owner, count, columns, width, heads, ROWS: tl.constexpr, COLUMNS: tl.constexpr
):
    row, c, at, inside, real = _cells(owner, count, columns, width, heads, ROWS, COLUMNS)
    size, here = width // heads, row * 2 * columns
    d_feature = _read(summary + at + size * columns + c, real)
    d_value = tl.zeros((ROWS, COLUMNS), tl.float32)
    for s in range(size):
        turned = _turn(c, s * heads, width)
        band = _read(summary + at + tl.where(s > 0, size - s, 0) * columns + turned, real)
        d_feature += band * _read(kv + here + columns + turned, real)
        d_value += _read(summary + at + s * columns + c, real) * _feature(kv + here + turned, real)
    tl.store(dkv + here + c, d_feature * tl.minimum(_feature(kv + here + c, real), 1.0), inside)
    tl.store(dkv + here + columns + c, d_value, inside)
