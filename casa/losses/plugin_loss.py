"""A loss that takes padded views, in the place of one that takes packed rows."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import Any

from casa.batches.batch import Batch
from casa.batches.padding import checked
from casa.config import Config
from casa.config.declared import keywords
from casa.config.registry import Component
from casa.losses.context import Context
from casa.model.flat_module import FlatModule
from casa.skeleton import Skeleton
from casa.util.lazy import Tensor, torch
from casa.util.seeding import seeded


@dataclass(frozen=True)
class PaddedBatch:
    """View i and view i + views / 2 are a pair."""

    mask: Tensor
    """bool [views, frames]: true for real frames."""
    recording: Tensor
    """int [views]: which training recording each view shows."""
    time: Tensor
    """[views, frames]: the fractional frame of that recording."""
    weight: Tensor
    """[views, frames]: each frame's share of a loss on `target`. They add up to 1, or are all 0."""
    target: Tensor
    """[views, frames]: the fractional row of the other view that shows the same moment."""


class PluginLoss:
    def __init__(
        self, component: Component, config: Config, skeleton: Skeleton, width: int
    ) -> None:
        self.component, self._keywords = component, keywords(component, config)
        self._module = None
        if inspect.isclass(component.target):
            wanted = inspect.signature(component.target).parameters
            offered: dict[str, Any] = {"skeleton": skeleton, "width": width}
            arguments = {name: value for name, value in offered.items() if name in wanted}
            with component.blamed(), seeded(config.seed, component.name):
                module = component.target(**arguments, **self._keywords)
                self._module = FlatModule(component, module, ("z", "batch"))
        self.entries = self._module.entries if self._module else {}

    def __call__(self, z: Tensor, batch: Batch, context: Context) -> Tensor:
        padding, component = batch.padding, self.component
        views = padding.pad(z[:, : context.width].float())
        time, weight, target = map(padding.pad, (batch.time, batch.weight, batch.target))
        padded = PaddedBatch(padding.mask.clone(), batch.recording.long(), time, weight, target)
        if component.traits["pairs"] == "recordings":
            views, padded = _with_other_recordings(views, padded)
        with seeded(context.config.seed, component.name, batch.step_id, z.device):
            if self._module:
                value = self._module(context.weights, views, padded)
            else:
                value = component.target(views, padded, **self._keywords)
        return checked(component, value, "of one number, such as a mean", ())


def _with_other_recordings(z: Tensor, batch: PaddedBatch) -> tuple[Tensor, PaddedBatch]:
    """Pair each first view with the next second view that shows another recording."""
    first, second = batch.recording.chunk(2)
    pair = torch.arange(len(first), device=z.device)
    onward = (pair[:, None] + 1 + pair) % len(pair)
    nearest = (second[onward] != first[:, None]).int().argmax(1)
    order = torch.cat([pair, len(pair) + onward[pair, nearest]])
    unknown = torch.zeros_like(batch.weight)
    mask, recording, time = (each[order] for each in (batch.mask, batch.recording, batch.time))
    return z.index_select(0, order), PaddedBatch(mask, recording, time, unknown, unknown)
