"""--quick, for a sweep and for one training alike."""

from collections.abc import Iterable, Mapping
from typing import Any

from casa.config.parsing import flatten, resolve
from casa.config.recipes import QUICK


def shrunk(settings: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    """`settings` with each of `keys` held to its limit in QUICK. Nothing ever grows."""
    full = flatten(resolve(settings))
    return {**settings, **{key: min(QUICK[key], full[key]) for key in keys}}
