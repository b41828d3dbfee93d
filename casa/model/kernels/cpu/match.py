"""A softmax over distances, in blocks of keys × rows that stay in the first-level cache.

A vector runs along the rows, so each lane holds a softmax of its own and none is added across.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from casa.batches.spans import COINCIDENT, LANES, Spans
from casa.model.kernels.cpu.simd import (
    WIDE,
    above,
    array,
    exp,
    fill,
    fill_wide,
    kernel,
    lane_sum,
    load,
    load_one,
    load_wide,
    maximum,
    minimum,
    sqrt,
    store,
)

TILE = 64  # keys, and rows, in a block
Matrix = np.ndarray


def forward(
    z: Tensor, keys: Tensor, rows: Spans, sources: Spans, scale: float, squared: bool
) -> tuple[Tensor, Tensor]:
    total, expected = torch.zeros(len(z)), torch.zeros(len(z))
    tensors = z.float(), keys.float(), total, expected, rows.bounds, sources.bounds
    _forward(*map(array, tensors), np.float32(scale), squared)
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
    dz, d_keys = torch.zeros(z.shape), torch.zeros(keys.shape)
    per_row = torch.stack([total, expected, d_total, d_expected])
    tensors = z.float(), keys.float(), per_row, dz, d_keys, rows.bounds, sources.bounds
    _backward(*map(array, tensors), np.float32(scale), squared)
    return dz.to(z.dtype), d_keys.to(z.dtype)


@kernel
def _product(a: Matrix, b: Matrix, out: Matrix, add: bool) -> None:
    """out (+)= a @ b, for rows in eights and columns in wide vectors. BLAS would start threads."""
    for i in range(0, a.shape[0], 8):
        for j in range(0, b.shape[1], WIDE):
            a0 = a1 = a2 = a3 = a4 = a5 = a6 = a7 = fill_wide(0)
            for k in range(min(a.shape[1], b.shape[0])):
                right = load_wide(b, k, j)
                a0 += load_one(a, i, k) * right
                a1 += load_one(a, i + 1, k) * right
                a2 += load_one(a, i + 2, k) * right
                a3 += load_one(a, i + 3, k) * right
                a4 += load_one(a, i + 4, k) * right
                a5 += load_one(a, i + 5, k) * right
                a6 += load_one(a, i + 6, k) * right
                a7 += load_one(a, i + 7, k) * right
            for row, value in enumerate((a0, a1, a2, a3, a4, a5, a6, a7)):
                store(out, i + row, j, value + load_wide(out, i + row, j) if add else value)


@kernel
def _zeros(rows: int, columns: int) -> Matrix:
    """Aligned to a wide vector, since a load across two cache lines takes twice as long."""
    cells = np.zeros(rows * columns + WIDE, np.float32)
    skip = (-np.int64(cells.ctypes.data) // 4) % WIDE
    return cells[skip : skip + rows * columns].reshape(rows, columns)


@kernel
def _rows(x: Matrix, start: int, n: int, columns: int) -> Any:
    """n rows of x, padded with zeros to whole wide vectors, and their squared norms [1, rows]."""
    rows = _zeros(-(-n // WIDE) * WIDE, columns)
    norms = _zeros(1, len(rows))
    for t in range(n):
        squares = fill(0)
        for c in range(0, x.shape[1], LANES):
            value = load(x, start + t, c)
            store(rows, t, c, value)
            squares += value * value
        norms[0, t] = lane_sum(squares)
    return rows, norms


@kernel
def _tile(z: Matrix, row: int, n: int) -> Any:
    """n rows of z, their squared norms, and −2 × their transpose."""
    tile, norms = _rows(z, row, n, -(-z.shape[1] // WIDE) * WIDE)
    transposed = _zeros(z.shape[1], len(tile))
    for c in range(z.shape[1]):
        for t in range(n):
            transposed[c, t] = -2 * load_one(tile, t, c)
    return tile, norms, transposed


@kernel
def _forward(
    z: Matrix,
    all_keys: Matrix,
    total: Matrix,
    expected: Matrix,
    rows: Matrix,
    sources: Matrix,
    scale: float,
    squared: bool,
) -> None:
    cells, running = _zeros(TILE, TILE), _zeros(3, TILE)
    for i in range(len(rows)):
        count = sources[i, 1] - sources[i, 0]
        keys, key_norms = _rows(all_keys, sources[i, 0], count, z.shape[1])
        for row in range(rows[i, 0], rows[i, 1], TILE):
            n = min(TILE, rows[i, 1] - row)
            _, norms, transposed = _tile(z, row, n)
            running[0], running[1:] = -np.inf, 0  # each row's peak, mass and moment so far
            for first in range(0, count, TILE):
                _product(keys[first : first + TILE], transposed, cells, False)
                for t in range(0, n, WIDE):
                    norm = load_wide(norms, 0, t)
                    peak = earlier = load_wide(running, 0, t)
                    for k in range(min(TILE, count - first)):
                        square = load_wide(cells, k, t) + load_one(key_norms, 0, first + k) + norm
                        square = maximum(square, COINCIDENT)
                        logit = -scale * (square if squared else sqrt(square))
                        store(cells, k, t, logit)
                        peak = maximum(logit, peak)
                    mass = moment = fill_wide(0)
                    for k in range(min(TILE, count - first)):
                        weight = exp(load_wide(cells, k, t) - peak)
                        mass += weight
                        moment += weight * (first + k)
                    fade = exp(earlier - peak)
                    store(running, 0, t, peak)
                    store(running, 1, t, load_wide(running, 1, t) * fade + mass)
                    store(running, 2, t, load_wide(running, 2, t) * fade + moment)
            for t in range(n):
                total[row + t] = running[0, t] + np.log(running[1, t])
                expected[row + t] = running[2, t] / running[1, t]


@kernel
def _backward(
    z: Matrix,
    all_keys: Matrix,
    per_row: Matrix,
    dz: Matrix,
    d_keys: Matrix,
    rows: Matrix,
    sources: Matrix,
    scale: float,
    squared: bool,
) -> None:
    """With w = 2 ∂loss/∂distance², a row's gradient is Σ w (row − key); a key's is the reverse."""
    w, own, columns = _zeros(TILE, TILE), _zeros(4, TILE), z.shape[1]
    for i in range(len(rows)):
        count = sources[i, 1] - sources[i, 0]
        keys, key_norms = _rows(all_keys, sources[i, 0], count, columns)
        pulled_keys = _zeros(len(keys), -(-columns // WIDE) * WIDE)
        key_weight = _zeros(len(keys), WIDE)
        for row in range(rows[i, 0], rows[i, 1], TILE):
            n = min(TILE, rows[i, 1] - row)
            tile, norms, transposed = _tile(z, row, n)
            pulled, row_weight = _zeros(columns, len(tile)), _zeros(1, len(tile))
            for part in range(4):
                for t in range(TILE):
                    own[part, t] = per_row[part, row + t] if t < n else 0
            for first in range(0, count, TILE):
                block = keys[first : first + TILE]
                _product(block, transposed, w, False)
                for t in range(0, n, WIDE):
                    total, expected = load_wide(own, 0, t), load_wide(own, 1, t)
                    d_total, d_expected = load_wide(own, 2, t), load_wide(own, 3, t)
                    norm, weight = load_wide(norms, 0, t), fill_wide(0)
                    for k in range(min(TILE, count - first)):
                        key = first + k
                        square = load_wide(w, k, t) + load_one(key_norms, 0, key) + norm
                        square = maximum(square, COINCIDENT)
                        distance = square if squared else sqrt(square)
                        share = exp(minimum(-scale * distance - total, 0))
                        d_logit = share * (d_total + d_expected * (key - expected))
                        slope = fill_wide(2) if squared else above(square, COINCIDENT) / distance
                        cell = -scale * d_logit * slope
                        store(w, k, t, cell)
                        store(key_weight, key, 0, load_wide(key_weight, key, 0) + cell)
                        weight += cell
                    store(row_weight, 0, t, load_wide(row_weight, 0, t) + weight)
                _product(block.T, w[:, : len(tile)], pulled, True)
                _product(w[: len(block)], tile, pulled_keys[first:], True)
            for t in range(n):
                for c in range(columns):
                    dz[row + t, c] = tile[t, c] * row_weight[0, t] - pulled[c, t]
        for key in range(count):
            summed = lane_sum(load_wide(key_weight, key, 0))
            for c in range(0, columns, LANES):
                d_key = load(keys, key, c) * summed - load(pulled_keys, key, c)
                store(d_keys, sources[i, 0] + key, c, d_key)
