"""Names and figures as safe, plain text."""

import itertools
import re
from typing import Any

from casa_tune.reporting.stats import Interval

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def plain(value: Any) -> str:
    """A name or a setting's value on one line, with nothing that could steer a terminal."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list | tuple):
        return " ".join(map(plain, value))
    return _CONTROL.sub(" ", f"{value:g}" if isinstance(value, float) else str(value))


def figure(interval: Interval | None, digits: int, signed: bool = False) -> str:
    """`5.21 ± 0.30`: the mean and half the width of its interval."""
    if interval is None:
        return ""
    if interval.mean is None:
        return "n/a"
    mean = f"{interval.mean:{'+' if signed else ''}.{digits}f}"
    return mean if interval.high is None else f"{mean} ± {interval.high - interval.mean:.{digits}f}"


class Slugs:
    """Names that are safe for a file or a LaTeX label, no two alike."""

    def __init__(self) -> None:
        self._given: set[str] = set()

    def new(self, *parts: str) -> str:
        words = (re.sub(r"[^a-z0-9]+", "-", part.lower())[:60].strip("-") for part in parts)
        stem = "-".join(filter(None, words))
        names = (f"{stem}-{number}" if number > 1 else stem for number in itertools.count(1))
        self._given.add(name := next(each for each in names if each not in self._given))
        return name
