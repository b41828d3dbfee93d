"""torch, imported when it is first used.

Planning reads the registry, and so imports every component's file, but computes nothing. A file
that takes `torch` from here spares it the seconds of that import.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["torch"]


class _OnFirstUse:
    def __getattr__(self, name: str) -> Any:
        value = getattr(import_module("torch"), name)
        setattr(self, name, value)
        return value


if TYPE_CHECKING:
    import torch
else:
    torch = _OnFirstUse()
