"""Between packed rows and the padded views that plugins work on."""

from __future__ import annotations

from casa.batches.packing import Packing
from casa.config.registry import Component
from casa.util.lazy import Tensor, torch


class Padding:
    """Pads to the longest view. It reads that length from the device, so no graph can hold it."""

    def __init__(self, frames: Packing) -> None:
        starts, stops = frames.bounds.long().unbind(1)
        longest = int((stops - starts).max())
        rows = starts[:, None] + torch.arange(longest, device=starts.device)
        self.mask = rows < stops[:, None]
        self._rows = (rows * self.mask).flatten()
        self._cells = frames.view.clamp_min(0).long() * longest + frames.before

    def pad(self, rows: Tensor) -> Tensor:
        """[rows, ...] as [views, frames, ...], with zeros after the end of each view."""
        views = rows.index_select(0, self._rows).unflatten(0, self.mask.shape)
        return views * self.mask.view(*self.mask.shape, *[1] * (rows.ndim - 1))

    def pack(self, views: Tensor) -> Tensor:
        return views.flatten(0, 1).index_select(0, self._cells)


def checked(component: Component, result: object, layout: str, shape: tuple[int, ...]) -> Tensor:
    """What a plugin returned, in float32, if it is a tensor of the right shape."""
    if not isinstance(result, torch.Tensor):
        found = "None" if result is None else f"a {type(result).__name__}"
    elif result.shape != shape:
        found = f"shape {list(result.shape)}"
    else:
        return result.float()
    here = f", here {list(shape)}" if shape else ""
    raise component.error(f"{component.name} must return a tensor {layout}{here}, not {found}")
