"""--quick, for a sweep and for one training alike."""

from collections.abc import Iterable, Mapping
from typing import Any

from casa.config.parsing import flatten, resolve
from casa.config.recipes import QUICK

_QUICKER = {"robust": {"train.steps": 100}}  # its whole training is shorter than QUICK's


def shrunk(settings: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    """`settings` with each of `keys` held to its limit. Nothing ever grows."""
    known = {key: value for key, value in settings.items() if key in (*QUICK, "recipe")}
    full = flatten(resolve(known))
    limits = QUICK | _QUICKER.get(full["recipe"], {})
    return {**settings, **{key: min(limits[key], full[key]) for key in keys}}
