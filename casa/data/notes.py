"""Telling the user what the readers decided, without a line for each of a thousand files."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence

_TOLD = 5
_FEW = 3


def in_brief(notes: Sequence[str]) -> list[str]:
    """Of many notes that differ only in their recording, numbers and example, the first."""
    alike: dict[str, list[str]] = defaultdict(list)
    for note in notes:
        alike[re.sub(r"^[^:]*: |[\d,.]+|such as.*", "", note)].append(note)
    brief = []
    for first, *others in alike.values():
        many = len(others) >= _FEW
        brief += [f"{first} ({len(others)} more are like it)"] if many else [first, *others]
    return brief


def tell(notes: Sequence[str]) -> None:
    log, brief = logging.getLogger("casa.data"), in_brief(notes)
    for note in brief[:_TOLD]:
        log.warning("Note: %s", note)
    if len(brief) > _TOLD:
        log.warning("`casa data info` shows %d more notes", len(brief) - _TOLD)
