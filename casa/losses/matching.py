"""CASA's two losses: each frame must find its moment in the other view."""

from __future__ import annotations

from casa.batches.batch import Batch
from casa.batches.spans import COINCIDENT, Spans
from casa.config import Config
from casa.config.registry import loss
from casa.losses.context import Context
from casa.util.lazy import Tensor, torch


@loss(name="regression", packed=True, order=10, reads=("loss.temperature",))
@loss(name="contrastive", packed=True, order=20, reads=("loss.temperature",))
def matching(z: Tensor, batch: Batch, context: Context) -> Tensor:
    return matching_loss(z, batch, context.config, context.width)


def matching_loss(z: Tensor, batch: Batch, config: Config, width: int) -> Tensor:
    """Each frame of an augmented view must find its moment among the frames of the other view."""
    from casa.model import kernels

    settings, frames = config.loss, batch.frames
    # Between unit vectors, −distance² / 2 is the cosine less one.
    squared = settings.similarity == "cosine"
    scale = 1 / (settings.temperature * (2 if squared else width**1.5))
    if config.augment.both_views:
        own, keys, target, weight = z, z, batch.target, batch.weight
        rows = frames.all()
        others = frames.bounds.roll(len(frames.bounds) // 2, 0)
        sources = Spans(others, frames.view, frames.longest)
    else:
        keys, own = z.split([frames.split, len(z) - frames.split])
        target, weight = batch.target[frames.split :], batch.weight[frames.split :]
        sources, rows = frames.sides()
    total, expected = kernels.choose(config, z.device).match(
        own, keys, rows, sources, scale, squared
    )
    if settings.kind == "regression":
        return (expected - target).square() @ weight

    # Cross-entropy is the logsumexp less the logit of the target.
    # Rows of padding each take another key: a GPU adds up the gradients of one key one by one.
    spare = torch.arange(len(own), device=z.device) % len(keys)
    wanted = keys[
        (sources.bounds[rows.owner, 0] + target.round().int()).where(rows.owner >= 0, spare)
    ]
    distance = (wanted.float() - own.float()).square().sum(1)
    if not squared:
        distance = distance.clamp_min(COINCIDENT).sqrt()
    return (total + scale * distance) @ weight
