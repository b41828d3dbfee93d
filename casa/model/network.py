"""An encoder from the registry, and the projection head after it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol

from casa.batches.packing import Packing
from casa.config import Config
from casa.config.declared import keywords
from casa.model.plugin_encoder import PluginEncoder
from casa.model.weights import Entry, Layout, Side, Weights, dense, linear_entries
from casa.skeleton import Skeleton
from casa.util.lazy import Tensor, functional


class Encoder(Protocol):
    entries: dict[str, Entry]
    reads_other_view: bool

    def __call__(self, weights: Weights, poses: Tensor, frames: Packing) -> Tensor:
        """Poses [rows, features] to the features before the head, [rows, padded width]."""


class Network:
    """Holds no weights, so that one object serves training, validation and many threads.

    An encoder that is not packed needs the `skeleton`. `others` are the weights of the losses.
    """

    def __init__(
        self,
        config: Config,
        features: int,
        skeleton: Skeleton | None = None,
        others: Mapping[str, Entry] | None = None,
    ) -> None:
        self.config, self.skeleton, self.width = (
            config.model,
            skeleton,
            config.model.width or features,
        )
        component = config.components("encoder")[config.model.encoder]
        self.packed = bool(component.traits.get("packed"))
        self.encode: Encoder
        if self.packed:
            self.encode = component.target(config, features, **keywords(component, config))
        else:
            assert skeleton is not None
            self.encode = PluginEncoder(component, config, skeleton, self.width)
        entries, side = dict(self.encode.entries), Side(self.width)
        if self.config.projection_head:
            entries |= linear_entries("head.0", side, side) | linear_entries("head.1", side, side)
        self.layout = Layout(entries | dict(others or {}))
        self._unit = config.unit_length
        self._arguments = config, features, skeleton, others

    def __reduce__(self) -> tuple[type[Network], tuple[object, ...]]:
        """Another process builds it anew, since a plugin's module cannot be pickled."""
        return Network, self._arguments

    def project(self, weights: Weights, x: Tensor) -> Tensor:
        """What the loss compares."""
        if self.config.projection_head:
            x = dense(weights, "head.1", dense(weights, "head.0", x).relu_())
        return functional.normalize(x, dim=1, eps=1e-6) if self._unit else x
