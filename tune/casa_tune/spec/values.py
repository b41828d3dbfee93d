"""From a spec's text to typed values: settings, lists of them, ranges and seeds."""

import difflib
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError

from casa.config import QUICK, coerce
from casa.config.plugins import Plugin
from casa.errors import SettingError
from casa_tune.spec.nodes import Node, add_once
from casa_tune.spec.schema import MAX_FOLDS, MAX_RUNS

T = TypeVar("T")
PATH_SETTINGS = ("body.models", "body.vposer", "train.init")
RANGES = ("uniform", "log", "integer", "choice")


class Scope(NamedTuple):
    """What a value is read in the light of."""

    folder: Path
    """Where a relative path starts."""
    plugins: tuple[Plugin, ...] = ()


def known_entries(node: Node, what: str, known: Iterable[str]) -> dict[str, Node]:
    """A mapping's entries by their lower-case keys, all of which must be known."""
    entries: dict[str, Node] = {}
    for key, child in node.entries(what).items():
        name = key.lower().replace("-", "_")
        if name not in known:
            nearest = difflib.get_close_matches(name, list(known), n=1, cutoff=0.5)
            hint = f"did you mean {nearest[0]}?" if nearest else f"it takes {', '.join(known)}"
            raise child.error(f"unknown key {key!r} in {what}; {hint}")
        add_once(entries, name, child)
    return entries


def section(kind: type[T], node: Node, what: str) -> T:
    entries = known_entries(node, what, [each.name for each in fields(kind)])  # type: ignore[arg-type]
    try:
        return TypeAdapter(kind).validate_python({k: v.plain() for k, v in entries.items()})
    except ValidationError as error:
        first = error.errors()[0]
        key, cause = str(first["loc"][0]), first["msg"].removeprefix("Input ").split(",")[0]
        raise entries[key].error(f"{what}.{key} {cause}, not {first['input']!r}") from None


def dotted_nodes(node: Node, what: str, prefix: str = "") -> dict[str, Node]:
    """Nested or dotted keys, as dotted ones. A search range ends the nesting."""
    flat: dict[str, Node] = {}
    for name, child in node.entries(what).items():
        key = prefix + name.lower()
        if key == "seed":
            raise child.error("set the seeds with `seeds:`, as in `seeds: 5` or `seeds: [7]`")
        nested = isinstance(child.value, dict) and "." not in key
        for full, leaf in (
            dotted_nodes(child, what, f"{key}.") if nested else {key: child}
        ).items():
            add_once(flat, full, leaf)
    return flat


def setting(key: str, node: Node, scope: Scope) -> Any:
    """The setting's value as JSON."""
    with node.blamed():
        value = coerce(key, node.plain(), scope.plugins)
    if key in PATH_SETTINGS and value and not value.startswith("models:/"):
        return str(scope.folder / Path(value).expanduser())
    return list(value) if isinstance(value, tuple) else value


def choices(key: str, node: Node, scope: Scope) -> list[Any]:
    """The distinct values of a list."""
    items = node.items(key)
    if not items:
        raise node.error(f"{key} lists no values")
    if any(isinstance(item.value, str) and re.fullmatch(r"0\d+", item.value) for item in items):
        raise node.error(f"{key}: commas part the values of a list; write decimals with a point")
    values = [setting(key, item, scope) for item in items]
    return list({repr(value): value for value in values}.values())


def search_range(key: str, node: Node, scope: Scope) -> dict[str, list[Any]]:
    if not isinstance(node.value, dict):
        return {"choice": choices(key, node, scope)}
    entries = known_entries(node, key, RANGES)
    if len(entries) != 1:
        raise node.error(f"{key} takes one of {', '.join(RANGES)}, as in {{log: [1e-4, 1e-2]}}")
    [(kind, listed)] = entries.items()
    values = choices(key, listed, scope)
    if kind == "choice":
        return {kind: values}
    if any(type(value) not in (int, float) for value in values):
        raise node.error(f"{key} is no number: list its values, as in [a, b]")
    if len(values) != 2 or values[0] > values[1]:
        raise node.error(f"{kind} takes [low, high], with low below high")
    if kind == "log" and values[0] <= 0:
        raise node.error("a log range must be above 0")
    if kind == "integer" and any(value != int(value) for value in values):
        raise node.error("an integer range needs whole numbers at its ends")
    return {kind: [int(value) for value in values] if kind == "integer" else values}


def switched_off(key: str, node: Node, scope: Scope) -> Any:
    """What leaving a setting out means: off for a switch, unset where it may be, else 0."""
    for text in ("off", "none", "0"):
        try:
            if not (value := coerce(key, text, scope.plugins)):
                return value
        except SettingError as error:
            if str(error).startswith("unknown setting"):
                raise node.error(str(error)) from None
    raise node.error(f"{key} cannot be turned off; give it another value in `arms:`")


def capped(node: Node) -> list[str]:
    """`quick:` is a switch, or lists the settings to cap."""
    keys = [item.text("quick").lower() for item in node.items("quick")]
    if keys in (["off"], ["false"], ["no"]):
        return []
    if keys in (["on"], ["true"], ["yes"]):
        return list(QUICK)
    if set(keys) - QUICK.keys():
        raise node.error(f"quick must be on, off, or a list of some of {', '.join(QUICK)}")
    return [key for key in QUICK if key in keys]


def seeds(node: Node) -> list[int]:
    if isinstance(node.value, list) and node.value:
        return choices("seed", node, Scope(Path()))
    if not isinstance(node.value, str) or not re.fullmatch(r"0*[1-9][0-9]{0,30}", node.value):
        raise node.error(
            "seeds must be a count, as in `seeds: 5`, or a list, as in `seeds: [0, 7]`"
        )
    if int(node.value) > MAX_RUNS:
        raise node.error(f"{int(node.value):,} seeds are more than the limit of {MAX_RUNS:,} runs")
    return list(range(int(node.value)))


def folds(node: Node | None) -> int | None:
    text = node.text("folds").lower() if node else "off"
    if node is None or text in ("off", "none"):
        return None
    if not re.fullmatch(r"[0-9]{1,4}", text) or not 2 <= int(text) <= MAX_FOLDS:
        raise node.error(f"folds must be a count from 2 to {MAX_FOLDS:,}, or off, not {text!r}")
    return int(text)


def margin(node: Node | None) -> float | None:
    if node is None:
        return None
    text = node.text("margin")
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise node.error(f"margin must be a number from 0 up, as in `margin: 0.5`, not {text!r}")
