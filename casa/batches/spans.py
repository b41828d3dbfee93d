"""Where each sequence lies in a matrix of packed frames."""

from __future__ import annotations

from dataclasses import dataclass

from casa.util.lazy import Tensor

# Rows are padded with zero columns to a multiple of this, for SIMD lanes and tensor cores.
LANES = 8
ATTENTION_EPSILON = 1e-6
NORM_EPSILON = 1e-5
# Below this squared distance two frames coincide, and the distance has no gradient.
COINCIDENT = 1e-12


def padded(size: int, multiple: int = LANES) -> int:
    return -(-size // multiple) * multiple


@dataclass(frozen=True)
class Spans:
    bounds: Tensor  # int32 [sequences, 2]: first row, and the row after the last
    owner: Tensor  # int32 [rows]: the sequence of each row, -1 for padding
    longest: int  # no sequence has more rows; known on the host, so that it can size a launch
