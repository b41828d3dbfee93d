"""What the losses on a few sampled frames share: TCC, LAV, TCN and Shuffle-and-Learn.

Each takes embeddings z [B, T, E] of T frames from each of B recordings. Randomness comes in as
uniform draws, shapes are static, and no value is read back from the device. The defaults are those
of the authors' releases.
"""

from __future__ import annotations

from casa.batches.batch import Batch
from casa.losses.context import Context
from casa.util.lazy import Tensor, torch


def sample_frames(uniform: Tensor, lengths: Tensor) -> Tensor:
    """Frame numbers [B, T] in order, one from each of T equal parts of a recording."""
    count = uniform.shape[1]
    share = (torch.arange(count, device=uniform.device) + uniform) / count
    return torch.minimum((share * lengths[:, None]).long(), lengths[:, None] - 1)


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    return a.square().sum(-1)[:, :, None] + b.square().sum(-1)[:, None] - 2 * a @ b.mT


def per_view(rows: Tensor, context: Context) -> Tensor:
    """The first B × T rows, as [B, T, ...]."""
    pairs, frames = context.config.train.batch_size, context.config.loss.frames
    return rows[: pairs * frames].unflatten(0, (pairs, frames))


def sampled(z: Tensor, batch: Batch, context: Context) -> tuple[Tensor, Tensor, Tensor]:
    """The first views' embeddings [B, T, E], frame numbers [B, T] and recordings' lengths [B]."""
    embeddings = per_view(z[:, : context.width].float(), context)
    return (
        embeddings,
        per_view(batch.time, context),
        context.lengths[batch.recording[: len(embeddings)]],
    )
