"""The loss of a batch, as a function of the flat weights."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from casa.augment import Augmenter
from casa.batches.batch import Batch
from casa.config import Config
from casa.config.declared import in_use, keywords
from casa.losses.context import Context
from casa.losses.plugin_loss import PluginLoss
from casa.model.network import Network
from casa.model.weights import Entry
from casa.util.lazy import Tensor
from casa.util.seeding import seeded


class Loss:
    """The augmentations, the network, and the weighted sum of the losses that are on."""

    def __init__(self, config: Config, augmenter: Augmenter) -> None:
        self.config, self.augmenter = config, augmenter
        setup, features = augmenter.setup, augmenter.frames.shape[1]
        width = config.model.width or features
        self._terms: list[tuple[float, Callable[[Tensor, Batch, Context], Tensor]]] = []
        entries: dict[str, Entry] = {}
        for each in in_use(config, "loss"):
            weight = 1 if each.name == config.loss.kind else config[f"loss.{each.name}"]
            if each.traits.get("packed"):
                self._terms.append((weight, partial(each.target, **keywords(each, config))))
                entries |= each.traits["weights"](width) if "weights" in each.traits else {}
            else:
                self._terms.append(
                    (weight, term := PluginLoss(each, config, setup.skeleton, width))
                )
                entries |= term.entries
        packed = {each.traits.get("packed", False) for each in in_use(config, "encoder", "loss")}
        self.network = Network(
            config, features, None if packed == {True} else setup.skeleton, entries
        )
        # Padding and body models read values back from the device, which a CUDA graph cannot.
        self.capturable = all(packed) and not (augmenter.padded or setup.body)

    def __call__(self, flat: Tensor, batch: Batch) -> Tensor:
        config, network, augmenter = self.config, self.network, self.augmenter
        weights, poses = network.layout.views(flat), augmenter(batch)
        with (
            nullcontext()
            if network.packed
            else seeded(config.seed, config.model.encoder, batch.step_id, flat.device)
        ):
            x = network.encode(weights, poses, batch.frames)
        z = network.project(weights, x)
        context = Context(config, network.width, weights, augmenter.table, augmenter.lengths)
        first, *others = (
            term(z, batch, context) if weight == 1 else weight * term(z, batch, context)
            for weight, term in self._terms
        )
        return sum(others, first)
