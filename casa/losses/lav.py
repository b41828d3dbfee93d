"""Learning by aligning videos. Each recording is paired with its neighbour in the batch."""

from __future__ import annotations

from casa.batches.batch import Batch
from casa.config.registry import loss
from casa.losses.context import Context
from casa.losses.sampled import sampled, squared_distances
from casa.util.lazy import Tensor, functional, torch

_UNREACHABLE = 1e9  # not inf, whose gradient through a soft minimum is NaN
_LAV_NEIGHBOURS = 3  # sampled frames that the authors' window spans on Penn Action


@loss(
    name="lav",
    packed=True,
    order=40,
    sampled=True,
    pairs="recordings",
    unit=True,
    reads=("loss.temperature",),
)
def lav_loss(z: Tensor, batch: Batch, context: Context) -> Tensor:
    return lav(*sampled(z, batch, context), smoothing=context.config.loss.temperature)


def lav(
    z: Tensor,
    frames: Tensor,
    lengths: Tensor,
    smoothing: float = 0.1,
    spread_weight: float = 0.5,
    window: int = 10,
    margin: float = 2.0,
) -> Tensor:
    """Learning by aligning videos (Haresh et al., 2021), on embeddings scaled to unit length.

    Soft-DTW between two recordings, plus Contrastive-IDM within each: frames at most `window` apart
    attract, and the others repel up to `margin`, which keeps the embedding from collapsing.
    In a long recording the window grows to reach the next few sampled frames, or all would repel.
    """
    z = functional.normalize(z, dim=-1)
    alignment = soft_dtw(squared_distances(z, z.roll(1, 0)), smoothing)
    gap = (frames[:, :, None] - frames[:, None]).abs()
    weight = 1 + (gap / lengths[:, None, None]).square()
    distance = squared_distances(z, z)
    far = gap > (_LAV_NEIGHBOURS * lengths / z.shape[1]).clamp_min(window)[:, None, None]
    spread = torch.where(far, weight * (margin - distance).relu(), distance / weight).sum((1, 2))
    # Each recording is in two pairs.
    return (alignment + 2 * spread_weight * spread).mean() / z.shape[1]


def soft_dtw(cost: Tensor, smoothing: float) -> Tensor:
    """Soft-DTW (Cuturi and Blondel, 2017) of costs [B, N, M], one anti-diagonal at a time: [B]."""
    batch, rows, columns = cost.shape
    # Padding each row and cutting it one short shifts row i by i: anti-diagonals become columns.
    padded = functional.pad(cost / -smoothing, (0, rows), value=-_UNREACHABLE)
    first, *others = (
        padded.flatten(1)[:, : rows * (rows + columns - 1)].view(batch, rows, -1).unbind(2)
    )
    last, diagonal = first, torch.full_like(first, -_UNREACHABLE)
    for gain in others:
        above = functional.pad(last[:, :-1], (1, 0), value=-_UNREACHABLE)
        last, diagonal = gain + torch.stack([last, above, diagonal]).logsumexp(0), above
    return -smoothing * last[:, -1]
