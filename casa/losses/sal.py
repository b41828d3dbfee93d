"""Shuffle-and-Learn."""

from __future__ import annotations

from collections.abc import Callable

from casa.augment.noise import Noise
from casa.batches.batch import Batch
from casa.config.registry import loss
from casa.losses.context import Context
from casa.losses.sampled import per_view
from casa.model.weights import Entry, Side, dense, linear_entries
from casa.util.lazy import Tensor, functional, torch

SLOT = 7
_LAYERS = (128, 64, 2)


def classifier_entries(width: int) -> dict[str, Entry]:
    inputs, entries = [Side(width, 3), *map(Side, _LAYERS)], dict[str, Entry]()
    for level, outputs in enumerate(_LAYERS):
        entries |= linear_entries(f"order.{level}", Side(outputs), inputs[level])
    return entries


@loss(packed=True, order=60, sampled=True, slot=SLOT, least_frames=5, weights=classifier_entries)
def sal(z: Tensor, batch: Batch, context: Context) -> Tensor:
    def classify(triplets: Tensor) -> Tensor:
        hidden = dense(context.weights, "order.0", triplets.to(z.dtype)).relu()
        hidden = dense(context.weights, "order.1", hidden).relu()
        return dense(context.weights, "order.2", hidden)[:, :2].float()

    noise = Noise(context.table, batch.draws, batch.frames, 0)
    uniform = torch.special.ndtr(noise.white(SLOT, context.config.loss.frames + 3))
    return shuffle_and_learn(per_view(z, context).float(), classify, per_view(uniform, context))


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
