"""What a loss on packed rows is given beside the embeddings and the batch."""

from __future__ import annotations

from typing import NamedTuple

from casa.augment.noise import NoiseTable
from casa.config import Config
from casa.model.weights import Weights
from casa.util.lazy import Tensor


class Context(NamedTuple):
    config: Config
    width: int
    """The real columns of the embeddings; the rest is padding."""
    weights: Weights
    table: NoiseTable
    lengths: Tensor
    """The frames of each training recording."""
