"""What a check reports, and the walk over a file that several checks share."""

import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

Config = dict[str, Any]
Place = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    place: Place
    """The keys and list positions that lead to it."""
    message: str
    fatal: bool = True
    """False for what may be meant, such as a setup that the file cannot show."""


def suggest(name: object, known: Iterable[str]) -> str:
    known = sorted(known)
    nearest = difflib.get_close_matches(str(name), known, n=1)
    return f"did you mean {nearest[0]}?" if nearest else f"use one of {', '.join(known)}"


def values(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Every single value in the file, with its place."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from values(item, (*place, key))
    else:
        yield place, value


def commands(config: Config) -> Iterator[tuple[Place, str]]:
    """Every shell command and `docker run` option."""
    for place, value in values(config):
        if len(place) > 1 and str(place[-2]).endswith(("_commands", "run_options")):
            yield place, str(value)
