"""Linear attention.

Column c meets only the columns c + s × heads (mod width) of its own head, so a sequence's kᵀv is
a band: band[s, c] = Σₜ v[t, c] k[t, c + s × heads]. A tile holds each row twice over, which
turns that rotation into a plain offset. A summary is the band with Σₜ k as one more row.
"""

import numpy as np
import torch
from torch import Tensor

from casa.batches.spans import ATTENTION_EPSILON, LANES, Spans
from casa.model.kernels.cpu.simd import (
    array,
    exp,
    fill,
    kernel,
    load,
    maximum,
    minimum,
    real_columns,
    store,
)

TILE = 16  # rows, a multiple of 4; a few tiles fit the first-level cache
Matrix = np.ndarray


def forward(
    q: Tensor, kv: Tensor, rows: Spans, sources: Spans, width: int, heads: int
) -> tuple[Tensor, Tensor]:
    out = _zero_padding(q, rows)
    summary = torch.zeros(len(rows.bounds), width // heads + 1, q.shape[1])
    _forward(*map(array, (q, kv, out, summary, rows.bounds, sources.bounds)), width, heads)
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
    dq, dkv = _zero_padding(q, rows), _zero_padding(kv, sources)
    tensors = grad, q, kv, out, summary, dq, dkv, rows.bounds, sources.bounds
    _backward(*map(array, tensors), width, heads)
    return dq, dkv


def _zero_padding(like: Tensor, spans: Spans) -> Tensor:
    """A result whose rows of padding are zero. The kernels write all the others."""
    out = torch.empty_like(like)
    _clear(array(out), spans.owner.numpy())
    return out


@kernel
def _clear(x: Matrix, owner: np.ndarray) -> None:
    for row in range(len(x)):
        if owner[row] < 0:
            x[row] = 0


@kernel
def _stage(x: Matrix, row: int, n: int, at: int, tile: Matrix, width: int, elu: bool) -> None:
    """Fill `tile` with n rows of x from column `at`, each twice over, as elu + 1 if asked."""
    columns = tile.shape[1] // 2
    for t in range(n):
        # Right to left, so that the second copy overwrites the padding of the first.
        for c in range(columns - LANES, -1, -LANES):
            value = load(x, row + t, at + c)
            if elu:
                value = maximum(value, 0) + exp(minimum(value, 0))
            store(tile, t, c, value)
            store(tile, t, width + c, value)
    for t in range(n, TILE):
        for c in range(0, 2 * columns, LANES):
            store(tile, t, c, fill(0))


@kernel
def _add_outer(band: Matrix, x: Matrix, y: Matrix, heads: int) -> None:
    """band[s, c] += Σₜ x[t, c] y[t, c + s × heads]"""
    for s in range(band.shape[0]):
        for c in range(0, band.shape[1], LANES):
            turned = c + s * heads
            a0, a1, a2, a3 = load(band, s, c), fill(0), fill(0), fill(0)
            for t in range(0, TILE, 4):
                a0 += load(x, t, c) * load(y, t, turned)
                a1 += load(x, t + 1, c) * load(y, t + 1, turned)
                a2 += load(x, t + 2, c) * load(y, t + 2, turned)
                a3 += load(x, t + 3, c) * load(y, t + 3, turned)
            store(band, s, c, (a0 + a1) + (a2 + a3))


@kernel
def _apply(band: Matrix, y: Matrix, out: Matrix, heads: int) -> None:
    """out[t, c] = Σₛ band[s, c] y[t, c + s × heads]"""
    for t in range(0, TILE, 4):
        for c in range(0, band.shape[1], LANES):
            a0 = a1 = a2 = a3 = fill(0)
            for s in range(band.shape[0]):
                weight, turned = load(band, s, c), c + s * heads
                a0 += weight * load(y, t, turned)
                a1 += weight * load(y, t + 1, turned)
                a2 += weight * load(y, t + 2, turned)
                a3 += weight * load(y, t + 3, turned)
            store(out, t, c, a0)
            store(out, t + 1, c, a1)
            store(out, t + 2, c, a2)
            store(out, t + 3, c, a3)


@kernel
def _turn(band: Matrix, out: Matrix, width: int, heads: int) -> None:
    """The band of the transposed matrix. A band of one row stands for equal rows."""
    for s in range(out.shape[0]):
        source = band[-s % band.shape[0]]
        for c in range(width):
            turned = c + s * heads
            out[s, c] = source[turned - width if turned >= width else turned]


@kernel
def _forward(
    q: Matrix,
    kv: Matrix,
    out: Matrix,
    summary: Matrix,
    rows: Matrix,
    sources: Matrix,
    width: int,
    heads: int,
) -> None:
    columns, size = q.shape[1], width // heads
    real = real_columns(width, columns)
    ones = np.ones((TILE, columns), np.float32)
    twice = np.zeros((2, TILE, 2 * columns), np.float32)
    once = np.zeros((2, TILE, columns), np.float32)
    features, values, above, below = twice[0], twice[1], once[0], once[1]
    key_band = np.zeros((size, columns), np.float32)
    for i in range(len(rows)):
        band, key_sum = summary[i, :size], summary[i, size:]
        for row in range(sources[i, 0], sources[i, 1], TILE):
            n = min(TILE, sources[i, 1] - row)
            _stage(kv, row, n, 0, features, width, True)
            _stage(kv, row, n, columns, values, width, False)
            _add_outer(band, values, features, heads)
            _add_outer(key_sum, ones, features, heads)
        _turn(key_sum, key_band, width, heads)
        for row in range(rows[i, 0], rows[i, 1], TILE):
            n = min(TILE, rows[i, 1] - row)
            _stage(q, row, n, 0, features, width, True)
            _apply(band, features, above, heads)
            _apply(key_band, features, below, heads)
            for t in range(n):
                for c in range(0, columns, LANES):
                    scale = load(real, 0, c) / (load(below, t, c) + ATTENTION_EPSILON)
                    store(out, row + t, c, load(above, t, c) * scale)


@kernel
def _backward(
    grad: Matrix,
    q: Matrix,
    kv: Matrix,
    out: Matrix,
    summary: Matrix,
    dq: Matrix,
    dkv: Matrix,
    rows: Matrix,
    sources: Matrix,
    width: int,
    heads: int,
) -> None:
    columns, size = q.shape[1], width // heads
    real = real_columns(width, columns)
    head_sum = np.ones((size, columns), np.float32)
    twice = np.zeros((3, TILE, 2 * columns), np.float32)
    once = np.zeros((2, TILE, columns), np.float32)
    features, values, products, first, second = twice[0], twice[1], twice[2], once[0], once[1]
    bands = np.zeros((2, size, columns), np.float32)
    key_band, turned = bands[0], bands[1]
    d_summary = np.zeros_like(summary)
    for i in range(len(rows)):
        key_sum, d_band, d_key_sum = summary[i, size:], d_summary[i, :size], d_summary[i, size:]
        _turn(key_sum, key_band, width, heads)
        _turn(summary[i, :size], turned, width, heads)
        for row in range(rows[i, 0], rows[i, 1], TILE):
            n = min(TILE, rows[i, 1] - row)
            _stage(q, row, n, 0, features, width, True)
            _apply(key_band, features, first, heads)
            for t in range(n):
                for c in range(columns - LANES, -1, -LANES):
                    d_above = load(grad, row + t, c) / (load(first, t, c) + ATTENTION_EPSILON)
                    product = 0 - d_above * load(out, row + t, c)
                    store(values, t, c, d_above)
                    store(values, t, width + c, d_above)
                    store(products, t, c, product)
                    store(products, t, width + c, product)
            _apply(head_sum, products, second, heads)  # the gradient of each head's denominator
            _apply(turned, values, first, heads)
            # Rows past n are stale here, but their features are zero.
            _add_outer(d_band, values, features, heads)
            _add_outer(d_key_sum, second, features, heads)
            for t in range(n):
                for c in range(0, columns, LANES):
                    slope = minimum(load(features, t, c), 1) * load(real, 0, c)
                    d_feature = load(first, t, c) + load(second, t, c) * load(key_sum, 0, c)
                    store(dq, row + t, c, d_feature * slope)
        _turn(d_band, turned, width, heads)
        for row in range(sources[i, 0], sources[i, 1], TILE):
            n = min(TILE, sources[i, 1] - row)
            _stage(kv, row, n, 0, features, width, True)
            _stage(kv, row, n, columns, values, width, False)
            _apply(turned, values, first, heads)
            _apply(d_band, features, second, heads)
            for t in range(n):
                for c in range(0, columns, LANES):
                    slope = minimum(load(features, t, c), 1) * load(real, 0, c)
                    store(dkv, row + t, c, (load(first, t, c) + load(d_key_sum, 0, c)) * slope)
                    store(dkv, row + t, columns + c, load(second, t, c) * load(real, 0, c))
