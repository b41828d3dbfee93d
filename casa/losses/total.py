"""The loss of a batch, as a function of the flat weights."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from casa.augment import Augmenter
from casa.augment.noise import Noise
from casa.batches.spans import COINCIDENT, Spans
from casa.config import Config
from casa.config.schema import MATCHING_LOSSES
from casa.losses import pair_losses
from casa.model import kernels
from casa.model.network import Network, Weights, dense

if TYPE_CHECKING:
    from casa.batches.batch import Batch


class Loss:
    def __init__(self, config: Config, network: Network, augmenter: Augmenter) -> None:
        self.config, self.network, self.augmenter = config, network, augmenter

    def __call__(self, flat: Tensor, batch: Batch) -> Tensor:
        network, weights = self.network, self.network.layout.views(flat)
        z = network.project(weights, network.encode(weights, self.augmenter(batch), batch.frames))
        if self.config.loss.kind in MATCHING_LOSSES:
            return matching_loss(z, batch, self.config, network.width)
        return self._sampled_loss(z, batch, weights)

    def _sampled_loss(self, z: Tensor, batch: Batch, weights: Weights) -> Tensor:
        """The losses of the other methods, on the same few frames of every recording."""
        settings, pairs, split = self.config.loss, len(batch.recording) // 2, batch.frames.split

        def per_view(rows: Tensor, start: int = 0) -> Tensor:
            return rows[start : start + pairs * settings.frames].unflatten(0, (pairs, -1))

        if settings.kind == "sal":

            def classify(triplets: Tensor) -> Tensor:
                hidden = dense(weights, "order.0", triplets.to(z.dtype)).relu()
                return dense(weights, "order.2", dense(weights, "order.1", hidden).relu())[
                    :, :2
                ].float()

            noise = Noise(self.augmenter.table, batch.draws, batch.frames, 0)
            uniform = torch.special.ndtr(noise.white("order", settings.frames + 3))
            return pair_losses.shuffle_and_learn(per_view(z).float(), classify, per_view(uniform))
        z = z[:, : self.network.width].float()
        if settings.kind == "tcn":
            return pair_losses.tcn(per_view(z), per_view(z, split))
        sampled = per_view(z), per_view(batch.time), self.augmenter.lengths[batch.recording[:pairs]]
        if settings.kind == "tcc":
            return pair_losses.tcc(*sampled, temperature=settings.temperature)
        return pair_losses.lav(*sampled, smoothing=settings.temperature)


def matching_loss(z: Tensor, batch: Batch, config: Config, width: int) -> Tensor:
    """Each frame of an augmented view must find its moment among the frames of the other view."""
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
    wanted = keys[sources.bounds[rows.owner, 0] + target.round().int()]
    distance = (wanted.float() - own.float()).square().sum(1)
    if not squared:
        distance = distance.clamp_min(COINCIDENT).sqrt()
    return (total + scale * distance) @ weight
