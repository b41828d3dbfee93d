"""A progress bar for work that turns out to take a while."""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

_PATIENCE = 0.3  # seconds
_MANY = 200


def shown(items: Sequence[T], title: str) -> Iterator[T]:
    """The items, with a bar on stderr if that is a terminal. The bar is gone afterwards."""
    start, on_terminal = time.monotonic(), sys.stderr is not None and sys.stderr.isatty()
    for done, item in enumerate(items):
        if on_terminal and (len(items) >= _MANY or time.monotonic() - start > _PATIENCE):
            from rich.console import Console
            from rich.progress import track

            rest, console = items[done:], Console(stderr=True)
            yield from track(rest, title, len(items), done, console=console, transient=True)
            return
        yield item
