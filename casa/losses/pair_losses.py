"""The losses of the methods that CASA is compared with: TCC, LAV, TCN and Shuffle-and-Learn.

Each takes embeddings z [B, T, E] of T frames sampled from each of B recordings. TCC and LAV pair
every recording with its neighbour in the batch. Randomness comes in as uniform draws, shapes are
static, and no value is read back from the device. The defaults are those of the authors' releases.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

_UNREACHABLE = 1e9  # not inf, whose gradient through a soft minimum is NaN
_LEAST_VARIANCE = 1e-8
_LAV_NEIGHBOURS = 3  # sampled frames that the authors' window spans on Penn Action


def sample_frames(uniform: Tensor, lengths: Tensor) -> Tensor:
    """Frame numbers [B, T] in order, one from each of T equal parts of a recording."""
    count = uniform.shape[1]
    share = (torch.arange(count, device=uniform.device) + uniform) / count
    return torch.minimum((share * lengths[:, None]).long(), lengths[:, None] - 1)


def nearby_frames(frames: Tensor, uniform: Tensor, window: int = 5) -> Tensor:
    """TCN's positives [B, T]: 1 to `window` frames before each anchor, or the first frame."""
    return (frames - 1 - (uniform * window).long()).clamp_min(0)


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
    neighbours = (scale * _squared_distances(z, other)).softmax(-1) @ other
    back = (scale * _squared_distances(neighbours, z)).softmax(-1)
    mean = (back * time[:, None]).sum(-1)
    variance = (back * (time[:, None] - mean[..., None]).square()).sum(-1) + _LEAST_VARIANCE
    return ((time - mean).square() / variance + variance_weight * variance.log()).mean()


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
    alignment = soft_dtw(_squared_distances(z, z.roll(1, 0)), smoothing)
    gap = (frames[:, :, None] - frames[:, None]).abs()
    weight = 1 + (gap / lengths[:, None, None]).square()
    distance = _squared_distances(z, z)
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


def tcn(anchors: Tensor, positives: Tensor, norm_weight: float = 0.002) -> Tensor:
    """Single-view time-contrastive learning with the n-pairs loss (Sermanet et al., 2018).

    Each anchor must pick out its own positive (`nearby_frames`) among those of its recording.
    """
    matches = (anchors @ positives.mT).log_softmax(-1).diagonal(dim1=1, dim2=2)
    norms = anchors.square().sum(-1) + positives.square().sum(-1)
    return (norm_weight / 4 * norms - matches).mean()


def shuffle_and_learn(
    z: Tensor, classifier: Callable[[Tensor], Tensor], uniform: Tensor, shuffled_share: float = 0.75
) -> Tensor:
    """Temporal order verification (Misra et al., 2016). `uniform` is [B, triplets, T + 3].

    Of five frames a < b < c < d < e, (b, c, d) is in order, and (b, a, d) and (b, e, d) are not.
    Half of the triplets run backwards, which changes neither. The classifier takes three embeddings
    side by side, and gives the logits of (in order, shuffled).
    """
    backwards, shuffled, early = uniform[..., -3:].unbind(-1)
    five = uniform[..., :-3].argsort(-1)[..., :5].sort(-1).values
    a, b, c, d, e = torch.where(backwards[..., None] < 0.5, five.flip(-1), five).unbind(-1)
    shuffled = shuffled < shuffled_share
    middle = torch.where(shuffled, torch.where(early < 0.5, a, e), c)
    # A product, not a gather, whose gradient on a GPU is summed in no fixed order.
    picks = torch.stack([b, middle, d], -1).flatten(1)[..., None] == torch.arange(
        z.shape[1], device=z.device
    )
    triplets = (picks.to(z.dtype) @ z).reshape(-1, 3 * z.shape[-1])
    return functional.cross_entropy(classifier(triplets), shuffled.flatten().long())


def _squared_distances(a: Tensor, b: Tensor) -> Tensor:
    return a.square().sum(-1)[:, :, None] + b.square().sum(-1)[:, None] - 2 * a @ b.mT
