"""An encoder that takes padded views, in the place of one that takes packed rows."""

from __future__ import annotations

from contextlib import nullcontext

from casa.batches.packing import Packing
from casa.batches.padding import Padding, checked
from casa.batches.spans import padded
from casa.config import Config
from casa.config.declared import keywords
from casa.config.registry import Component
from casa.model.flat_module import FlatModule
from casa.model.weights import Weights
from casa.skeleton import Skeleton
from casa.util.lazy import Tensor, functional, torch
from casa.util.seeding import seeded

_TRIAL_FRAMES = 32


class PluginEncoder:
    reads_other_view = True  # it may

    def __init__(
        self, component: Component, config: Config, skeleton: Skeleton, width: int
    ) -> None:
        self.component, self._width = component, width
        self._pose = len(skeleton.joints), skeleton.dims
        with component.blamed(), seeded(config.seed, component.name):
            module = component.target(skeleton, width, **keywords(component, config))
            if isinstance(module, torch.nn.Module) and any(
                map(torch.nn.parameter.is_lazy, module.parameters())
            ):
                poses = torch.zeros(2, _TRIAL_FRAMES, *self._pose)
                with torch.no_grad():  # lazy layers get their weights from their first input
                    module.eval()(poses, torch.ones(poses.shape[:2], dtype=torch.bool))
            self._module = FlatModule(component, module, ("poses", "mask"))
        self.entries = self._module.entries

    def __call__(self, weights: Weights, poses: Tensor, frames: Packing) -> Tensor:
        padding = Padding(frames)
        views = padding.pad(poses).unflatten(2, self._pose)
        # A step seeds the generators itself.
        with nullcontext() if torch.is_grad_enabled() else seeded(0, "embed", 0, poses.device):
            x = self._module(weights, views, padding.mask)
        x = checked(self.component, x, "[views, frames, width]", (*padding.mask.shape, self._width))
        return functional.pad(padding.pack(x), (0, padded(self._width) - self._width))
