"""A softmax over distances, a tile at a time, on the tensor cores."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from casa.batches.spans import COINCIDENT, Spans

TINY = tl.constexpr(COINCIDENT)
kernel = triton.jit(do_not_specialize=["vectors", "squared"])


def forward(
    z: Tensor, keys: Tensor, rows: Spans, sources: Spans, scale: float, squared: bool
) -> tuple[Tensor, Tensor]:
    total, expected = torch.zeros(2, len(z), device=z.device)
    _launch(_forward, z, keys, rows, sources, (total, expected), scale, squared)
    return total, expected


def backward(
    d_total: Tensor,
    d_expected: Tensor,
    z: Tensor,
    keys: Tensor,
    total: Tensor,
    expected: Tensor,
    rows: Spans,
    sources: Spans,
    scale: float,
    squared: bool,
) -> tuple[Tensor, Tensor]:
    dz, d_keys = torch.zeros_like(z), torch.zeros_like(keys)
    per_row = total, expected, d_total, d_expected
    _launch(_backward, z, keys, rows, sources, (*per_row, dz), scale, squared, KEYS=False)
    _launch(_backward, keys, z, sources, rows, (*per_row, d_keys), scale, squared, KEYS=True)
    return dz, d_keys


def _launch(
    function: triton.JITFunction,
    own: Tensor,
    other: Tensor,
    own_spans: Spans,
    other_spans: Spans,
    tensors: tuple[Tensor, ...],
    scale: float,
    squared: bool,
    **constants: Any,
) -> None:
    columns = max(16, triton.next_power_of_2(own.shape[1]))
    tile = min(64, max(16, 16384 // (columns * own.element_size())))  # to fit shared memory
    grid = triton.cdiv(own_spans.longest, tile), len(own_spans.bounds)
    shape = own.shape[1] // 8, scale, int(squared), tile, columns
    function[grid](
        own,
        other,
        own_spans.bounds,
        other_spans.bounds,
        *tensors,
        *shape,
        **constants,
        num_stages=2,
    )


@triton.jit
def _span(bounds):
    return tl.load(bounds + 2 * tl.program_id(1)), tl.load(bounds + 2 * tl.program_id(1) + 1)


@triton.jit
def _tile(x, first, stop, columns, TILE: tl.constexpr, COLUMNS: tl.constexpr):
    """Row numbers, values and squared norms."""
    row, c = first + tl.arange(0, TILE), tl.arange(0, COLUMNS)[None, :]
    values = tl.load(x + row[:, None] * columns + c, (row[:, None] < stop) & (c < columns), 0.0)
    return row, values, tl.sum(values.to(tl.float32) * values.to(tl.float32), 1)


@triton.jit
def _distances(a, a_norms, b, b_norms, squared):
    inner = tl.dot(a, tl.trans(b), input_precision="tf32x3")
    square = a_norms[:, None] + b_norms[None, :] - 2 * inner
    square = tl.where(square < TINY, TINY, square)
    return square, tl.where(squared != 0, square, tl.sqrt(square))


@kernel
def _forward(
    z,
    keys,
    rows,
    sources,
    total,
    expected,
    vectors,
    scale,
    squared,
    TILE: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    columns = vectors * 8  # tells the compiler that rows are aligned
    first, stop = _span(rows)
    first += tl.program_id(0) * TILE
    if first >= stop:
        return
    row, own, own_norms = _tile(z, first, stop, columns, TILE, COLUMNS)
    peak = tl.full((TILE,), float("-inf"), tl.float32)
    mass = tl.zeros((TILE,), tl.float32)
    moment = tl.zeros((TILE,), tl.float32)
    start, end = _span(sources)
    for at in range(start, end, TILE):
        key, other, other_norms = _tile(keys, at, end, columns, TILE, COLUMNS)
        _square, distance = _distances(own, own_norms, other, other_norms, squared)
        logit = tl.where(key[None, :] < end, -scale * distance, float("-inf"))
        higher = tl.maximum(peak, tl.max(logit, 1))
        weight, fade = tl.exp(logit - higher[:, None]), tl.exp(peak - higher)
        mass = mass * fade + tl.sum(weight, 1)
        moment = moment * fade + tl.sum(weight * (key - start)[None, :], 1)
        peak = higher
    tl.store(total + row, peak + tl.log(mass), row < stop)
    tl.store(expected + row, moment / mass, row < stop)


@kernel
def _backward(
    x,
    others,
    own_bounds,
    other_bounds,
    total,
    expected,
    d_total,
    d_expected,
    dx,
    vectors,
    scale,
    squared,
    TILE: tl.constexpr,
    COLUMNS: tl.constexpr,
    KEYS: tl.constexpr,
):
    """Σ w (own − other) with w = 2 ∂loss/∂distance², for the rows or (KEYS) for the keys."""
    columns = vectors * 8
    own_start, stop = _span(own_bounds)
    first = own_start + tl.program_id(0) * TILE
    if first >= stop:
        return
    row, own, own_norms = _tile(x, first, stop, columns, TILE, COLUMNS)
    weight = tl.zeros((TILE,), tl.float32)
    pulled = tl.zeros((TILE, COLUMNS), tl.float32)
    start, end = _span(other_bounds)
    for at in range(start, end, TILE):
        column, other, other_norms = _tile(others, at, end, columns, TILE, COLUMNS)
        square, distance = _distances(own, own_norms, other, other_norms, squared)
        if KEYS:
            query, index = tl.minimum(column, end - 1)[None, :], (row - own_start)[:, None]
        else:
            query, index = tl.minimum(row, stop - 1)[:, None], (column - start)[None, :]
        share = tl.exp(tl.minimum(-scale * distance - tl.load(total + query), 0.0))
        offset = index - tl.load(expected + query)
        d_logit = share * (tl.load(d_total + query) + tl.load(d_expected + query) * offset)
        slope = tl.where(squared != 0, 2.0, tl.where(square > TINY, 1 / distance, 0.0))
        # Both sums use the rounded weights, so that their difference does not lose digits.
        w = tl.where(column[None, :] < end, -scale * d_logit * slope, 0.0).to(other.dtype)
        weight += tl.sum(w.to(tl.float32), 1)
        pulled = tl.dot(w, other, pulled, input_precision="tf32x3")
    c = tl.arange(0, COLUMNS)[None, :]
    inside = (row[:, None] < stop) & (c < columns)
    tl.store(dx + row[:, None] * columns + c, own * weight[:, None] - pulled, inside)
