"""Rotations for VPoser: no branch on a value, and frames on the last axis, for long kernels."""

import torch
from torch import Tensor

_TINY = 1e-12


def to_vectors(matrices: Tensor) -> Tensor:
    """Rotation matrices [J, 3, 3, N] to vectors [J, 3, N] of length at most pi."""
    xx, xy, xz, yx, yy, yz, zx, zy, zz = matrices.flatten(1, 2).unbind(1)
    # Each row is the quaternion (w, x, y, z) times one of its own components, so the row with the
    # largest diagonal entry is well conditioned at every angle.
    rows = [
        (1 + xx + yy + zz, zy - yz, xz - zx, yx - xy),
        (zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx),
        (xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy),
        (yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz),
    ]
    quaternion, largest = torch.stack(rows[0], 1), rows[0][0]
    for index, row in enumerate(rows[1:], 1):
        quaternion = torch.where((row[index] > largest)[:, None], torch.stack(row, 1), quaternion)
        largest = torch.maximum(largest, row[index])
    real, imaginary = quaternion[:, :1], quaternion[:, 1:]
    length = (imaginary.square().sum(1, keepdim=True) + _TINY).sqrt()
    return imaginary * (2 * torch.atan2(length, real.abs()) / length).copysign(real)


def from_two_columns(columns: Tensor) -> Tensor:
    """Two rough columns [J, 3, 2, N] to rotation matrices [J, 3, 3, N], by Gram-Schmidt."""
    first, second = columns.unbind(2)
    first = _unit(first)
    second = _unit(second - first * (first * second).sum(1, keepdim=True))
    return torch.stack([first, second, torch.linalg.cross(first, second, dim=1)], 2)


def _unit(vectors: Tensor) -> Tensor:
    return vectors * (vectors.square().sum(1, keepdim=True) + _TINY).rsqrt()
