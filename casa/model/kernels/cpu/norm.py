"""LayerNorm over the real columns, fused with what follows it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from casa.batches.spans import LANES, NORM_EPSILON
from casa.model.kernels.cpu.simd import array, fill, kernel, lane_sum, load, real_columns, store

Matrix = np.ndarray


def forward(
    x: Tensor, gain: Tensor, bias: Tensor, other: Tensor, width: int, beside: bool
) -> Tensor:
    out = x.new_empty(len(x), x.shape[1] * (1 + beside))
    _forward(array(x), array(gain)[None], array(bias)[None], array(other), array(out), width)
    return out


def backward(grad: Tensor, x: Tensor, gain: Tensor, width: int) -> tuple[Tensor, Tensor]:
    dx, affine = torch.empty_like(x), torch.zeros(2, x.shape[1])
    _backward(array(grad), array(x), array(gain)[None], array(dx), array(affine), width)
    return dx, affine.to(x.dtype)


@kernel
def _moments(x: Matrix, real: Matrix, width: int) -> Any:
    """Per row, the mean and 1 / the standard deviation."""
    mean, scale = np.empty(len(x), np.float32), np.empty(len(x), np.float32)
    share = np.float32(1 / width)
    for t in range(len(x)):
        total = squares = fill(0)
        for c in range(0, x.shape[1], LANES):
            total += load(x, t, c)
        mean[t] = centre = lane_sum(total) * share
        for c in range(0, x.shape[1], LANES):
            centred = (load(x, t, c) - centre) * load(real, 0, c)
            squares += centred * centred
        scale[t] = np.float32(1) / np.sqrt(lane_sum(squares) * share + np.float32(NORM_EPSILON))
    return mean, scale


@kernel
def _forward(x: Matrix, gain: Matrix, bias: Matrix, other: Matrix, out: Matrix, width: int) -> None:
    columns = x.shape[1]
    beside = out.shape[1] > columns
    means, scales = _moments(x, real_columns(width, columns), width)
    for t in range(len(x)):
        mean, scale = means[t], scales[t]
        for c in range(0, columns, LANES):
            y = (load(x, t, c) - mean) * scale * load(gain, 0, c) + load(bias, 0, c)
            if beside:
                store(out, t, c, load(other, t, c))
                store(out, t, columns + c, y)
            else:
                store(out, t, c, load(other, t, c) + y)


@kernel
def _backward(
    grad: Matrix, x: Matrix, gain: Matrix, dx: Matrix, affine: Matrix, width: int
) -> None:
    columns = x.shape[1]
    at, share = grad.shape[1] - columns, np.float32(1 / width)
    real = real_columns(width, columns)
    means, scales = _moments(x, real, width)
    for t in range(len(x)):
        mean, scale = means[t], scales[t]
        total = along = fill(0)
        for c in range(0, columns, LANES):
            unit, dy = (load(x, t, c) - mean) * scale, load(grad, t, at + c)
            store(affine, 0, c, load(affine, 0, c) + dy * unit)
            store(affine, 1, c, load(affine, 1, c) + dy)
            d_unit = dy * load(gain, 0, c)
            total += d_unit
            along += d_unit * unit
        d_mean, d_spread = lane_sum(total) * share, lane_sum(along) * share
        for c in range(0, columns, LANES):
            unit = (load(x, t, c) - mean) * scale
            d_unit = load(grad, t, at + c) * load(gain, 0, c)
            store(dx, t, c, (d_unit - d_mean - unit * d_spread) * scale * load(real, 0, c))
