"""torch, imported when it is first used.

Planning reads the registry, and so imports every component's file, but computes nothing. A file
that takes `torch` from here spares it the seconds of that import.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["Tensor", "functional", "torch"]


class _OnFirstUse:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        value = getattr(import_module(self._module), name)
        setattr(self, name, value)
        return value


if TYPE_CHECKING:
    import torch
    from torch import Tensor
    from torch.nn import functional
else:
    torch, functional, Tensor = _OnFirstUse("torch"), _OnFirstUse("torch.nn.functional"), Any
