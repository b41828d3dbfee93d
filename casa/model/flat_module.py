"""A user's `nn.Module`, with its parameters and buffers in the run's flat vector."""

from __future__ import annotations

import copy
import inspect
from typing import Any

from casa.config.registry import Component
from casa.model.weights import Entry, Side, Weights
from casa.util.lazy import torch


class FlatModule:
    """So the optimizer, checkpoints and resuming treat it as they treat casa's own weights."""

    def __init__(self, component: Component, module: Any, arguments: tuple[str, str]) -> None:
        if not isinstance(module, torch.nn.Module):
            raise component.error(f"{type(module).__name__} must be a subclass of torch.nn.Module")
        try:
            inspect.signature(module.forward).bind(*arguments)
        except TypeError:
            raise component.error(f"forward must take ({', '.join(arguments)})") from None
        self._prefix = f"{component.name}/"
        # Two copies: a table that the module caches while it embeds could not be trained through.
        self._copies = {False: copy.deepcopy(module).eval(), True: module.train()}
        saved = module.state_dict().keys()
        tensors = [*module.named_parameters(), *module.named_buffers()]
        self._tensors = {name: tensor for name, tensor in tensors if name in saved}
        self._state = {name: t.dtype for name, t in self._tensors.items() if not t.requires_grad}
        self.entries = {
            self._prefix + name: Entry(
                tuple(Side(size, lanes=1) for size in tensor.shape),
                bound=0,
                centre=tensor.detach().float().numpy().copy(),
                learned=name not in self._state,
            )
            for name, tensor in self._tensors.items()
        }

    def __call__(self, weights: Weights, *arguments: Any) -> Any:
        """In training mode where gradients are on. What it does to its buffers is then kept."""
        training, device = torch.is_grad_enabled(), arguments[0].device
        module = self._copies[training].to(device)
        own = {name: weights[self._prefix + name] for name in self._tensors}
        own |= {
            name: own[name].detach().to(dtype, copy=True) for name, dtype in self._state.items()
        }
        result = torch.func.functional_call(module, own, arguments)
        for name in self._state if training else ():
            weights[self._prefix + name].data.copy_(own[name].detach())
        return result
