"""A softmax over distances, a tile of rows at a time."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from casa.batches.spans import COINCIDENT, LANES, Spans
from casa.model.kernels.cpu.simd import (
    above,
    array,
    exp,
    fill,
    kernel,
    lane_max,
    lane_sum,
    load,
    load_one,
    maximum,
    minimum,
    sqrt,
    store,
)

TILE = 32
FAR = 1e30  # the squared norm of a key that is padding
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
    per_row = torch.stack([total, expected, d_total, d_expected], 1)
    tensors = z.float(), keys.float(), per_row, dz, d_keys, rows.bounds, sources.bounds
    _backward(*map(array, tensors), np.float32(scale), squared)
    return dz.to(z.dtype), d_keys.to(z.dtype)


@kernel
def _product(a: Matrix, b: Matrix, out: Matrix, add: bool) -> None:
    """out (+)= a @ b, for an `out` whose sides are multiples of 8. BLAS would start threads."""
    for i in range(0, out.shape[0], 8):
        for j in range(0, out.shape[1], LANES):
            a0 = a1 = a2 = a3 = a4 = a5 = a6 = a7 = fill(0)
            for k in range(b.shape[0]):
                right = load(b, k, j)
                a0 += load_one(a, i, k) * right
                a1 += load_one(a, i + 1, k) * right
                a2 += load_one(a, i + 2, k) * right
                a3 += load_one(a, i + 3, k) * right
                a4 += load_one(a, i + 4, k) * right
                a5 += load_one(a, i + 5, k) * right
                a6 += load_one(a, i + 6, k) * right
                a7 += load_one(a, i + 7, k) * right
            for row, value in enumerate((a0, a1, a2, a3, a4, a5, a6, a7)):
                store(out, i + row, j, value + load(out, i + row, j) if add else value)


@kernel
def _rows(x: Matrix, start: int, n: int, multiple: int) -> Any:
    """n rows of x, padded with zero rows, and their squared norms [1, rows]."""
    rows = np.zeros((-(-n // multiple) * multiple, x.shape[1]), np.float32)
    norms = np.full((1, len(rows)), FAR, np.float32)
    for t in range(n):
        squares = fill(0)
        for c in range(0, x.shape[1], LANES):
            value = load(x, start + t, c)
            store(rows, t, c, value)
            squares += value * value
        norms[0, t] = lane_sum(squares)
    return rows, norms


@kernel
def _keys(x: Matrix, start: int, stop: int) -> Any:
    """A sequence of keys, its norms, −2 × its transpose, and its frame numbers."""
    keys, norms = _rows(x, start, stop - start, LANES)
    transposed = np.empty((keys.shape[1], len(keys)), np.float32)
    index = np.empty((1, len(keys)), np.float32)
    for t in range(len(keys)):
        index[0, t] = t
        for c in range(keys.shape[1]):
            transposed[c, t] = -2 * keys[t, c]
    return keys, norms, transposed, index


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
    for i in range(len(rows)):
        keys, key_norms, transposed, index = _keys(all_keys, sources[i, 0], sources[i, 1])
        cells = np.empty((TILE, len(keys)), np.float32)
        for row in range(rows[i, 0], rows[i, 1], TILE):
            n = min(TILE, rows[i, 1] - row)
            tile, norms = _rows(z, row, n, 8)
            _product(tile, transposed, cells[: len(tile)], False)
            for t in range(n):
                norm, largest = load_one(norms, 0, t), fill(-np.inf)
                for c in range(0, len(keys), LANES):
                    square = maximum(load(cells, t, c) + load(key_norms, 0, c) + norm, COINCIDENT)
                    logit = -scale * (square if squared else sqrt(square))
                    store(cells, t, c, logit)
                    largest = maximum(logit, largest)
                peak, mass, moment = lane_max(largest), fill(0), fill(0)
                for c in range(0, len(keys), LANES):
                    weight = exp(load(cells, t, c) - peak)
                    mass += weight
                    moment += weight * load(index, 0, c)
                total[row + t] = peak + np.log(lane_sum(mass))
                expected[row + t] = lane_sum(moment) / lane_sum(mass)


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
    for i in range(len(rows)):
        start, stop = sources[i, 0], sources[i, 1]
        keys, key_norms, transposed, index = _keys(all_keys, start, stop)
        cells = np.empty((TILE, len(keys)), np.float32)
        pulled_keys, key_weight = np.zeros_like(keys), np.zeros_like(key_norms)
        for row in range(rows[i, 0], rows[i, 1], TILE):
            n = min(TILE, rows[i, 1] - row)
            tile, norms = _rows(z, row, n, 8)
            w, pulled = cells[: len(tile)], np.empty_like(tile)
            _product(tile, transposed, w, False)
            row_weight = np.empty(n, np.float32)
            for t in range(n):
                total, expected, d_total, d_expected = per_row[row + t]
                norm, weight = load_one(norms, 0, t), fill(0)
                for c in range(0, len(keys), LANES):
                    square = maximum(load(w, t, c) + load(key_norms, 0, c) + norm, COINCIDENT)
                    distance = square if squared else sqrt(square)
                    share = exp(minimum(-scale * distance - total, 0))
                    d_logit = share * (d_total + d_expected * (load(index, 0, c) - expected))
                    slope = fill(2) if squared else above(square, COINCIDENT) / distance
                    cell = -scale * d_logit * slope
                    store(w, t, c, cell)
                    store(key_weight, 0, c, load(key_weight, 0, c) + cell)
                    weight += cell
                row_weight[t] = lane_sum(weight)
            _product(w, keys, pulled, False)
            _product(w.T, tile, pulled_keys, True)
            _difference(dz, row, n, tile, row_weight, pulled)
        _difference(d_keys, start, stop - start, keys, key_weight[0], pulled_keys)


@kernel
def _difference(out: Matrix, row: int, n: int, x: Matrix, weight: Matrix, pulled: Matrix) -> None:
    for t in range(n):
        for c in range(0, x.shape[1], LANES):
            store(out, row + t, c, load(x, t, c) * weight[t] - load(pulled, t, c))
