"""Temporal cycle-consistency. Each recording is paired with its neighbour in the batch."""

from __future__ import annotations

from casa.batches.batch import Batch
from casa.config.registry import loss
from casa.losses.context import Context
from casa.losses.sampled import sampled, squared_distances
from casa.util.lazy import Tensor

_LEAST_VARIANCE = 1e-8


@loss(
    name="tcc", packed=True, order=30, sampled=True, pairs="recordings", reads=("loss.temperature",)
)
def tcc_loss(z: Tensor, batch: Batch, context: Context) -> Tensor:
    return tcc(*sampled(z, batch, context), temperature=context.config.loss.temperature)


def tcc(
    z: Tensor,
    frames: Tensor,
    lengths: Tensor,
    temperature: float = 0.1,
    variance_weight: float = 0.001,
) -> Tensor:
    """Temporal cycle-consistency by cycle-back regression (Dwibedi et al., 2019).

    A frame goes to its soft nearest neighbour in the other recording and back; the time at which it
    lands should be its own, and certain.
    """
    time = frames / lengths[:, None]
    other = z.roll(1, 0)
    scale = -1 / (z.shape[-1] * temperature)
    neighbours = (scale * squared_distances(z, other)).softmax(-1) @ other
    back = (scale * squared_distances(neighbours, z)).softmax(-1)
    mean = (back * time[:, None]).sum(-1)
    variance = (back * (time[:, None] - mean[..., None]).square()).sum(-1) + _LEAST_VARIANCE
    return ((time - mean).square() / variance + variance_weight * variance.log()).mean()
