"""Time-contrastive networks."""

from __future__ import annotations

from casa.batches.batch import Batch
from casa.config.registry import loss
from casa.losses.context import Context
from casa.losses.sampled import per_view
from casa.util.lazy import Tensor


def nearby_frames(frames: Tensor, uniform: Tensor, window: int = 5) -> Tensor:
    """TCN's positives [B, T]: 1 to `window` frames before each anchor, or the first frame."""
    return (frames - 1 - (uniform * window).long()).clamp_min(0)


@loss(name="tcn", packed=True, order=50, sampled=True, second_view=nearby_frames)
def tcn_loss(z: Tensor, batch: Batch, context: Context) -> Tensor:
    z = z[:, : context.width].float()
    return tcn(per_view(z, context), per_view(z[batch.frames.split :], context))


def tcn(anchors: Tensor, positives: Tensor, norm_weight: float = 0.002) -> Tensor:
    """Single-view time-contrastive learning with the n-pairs loss (Sermanet et al., 2018).

    Each anchor must pick out its own positive (`nearby_frames`) among those of its recording.
    """
    matches = (anchors @ positives.mT).log_softmax(-1).diagonal(dim1=1, dim2=2)
    norms = anchors.square().sum(-1) + positives.square().sum(-1)
    return (norm_weight / 4 * norms - matches).mean()
