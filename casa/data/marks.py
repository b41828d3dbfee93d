"""Events by name, as files and tables list them, turned into the marks of a dataset."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from casa.data.dataset import Recording

Named = Sequence[tuple[int, str]]
"""One recording's events, each as its frame and its name."""


def named_marks(recording: Recording, names: Sequence[str]) -> Named:
    marks = [] if recording.marks is None else recording.marks.tolist()
    return [(frame, names[kind]) for frame, kind in marks]


def with_marks(
    recordings: Sequence[Recording], events: Sequence[Named]
) -> tuple[list[Recording], dict[str, Any]]:
    """The recordings with these marks, and the fields of the dataset that name them.

    Marks that come once each and in one order are events too.
    """
    spellings: dict[str, str] = {}
    events = [[(at, spellings.setdefault(n.casefold(), n)) for at, n in own] for own in events]
    names = numbered(events)
    marks = [np.unique([(at, names[name]) for at, name in own], axis=0) for own in events]
    frames = [_as_events(own.reshape(-1, 2).astype(int), len(names)) for own in marks]
    once = all(own is not None for own in frames)
    marked = [
        replace(recording, marks=own, events=at if once else None)
        for recording, own, at in zip(recordings, marks, frames, strict=True)
    ]
    return marked, {"mark_names": tuple(names), "event_names": tuple(names) if once else ()}


def numbered(events: Sequence[Named]) -> dict[str, int]:
    """In order of time, from the recording with most kinds: not in the order of listing."""
    lists = [dict.fromkeys(name for _, name in sorted(own, key=lambda e: e[0])) for own in events]
    lists.sort(key=len, reverse=True)
    return {name: at for at, name in enumerate(dict.fromkeys(n for own in lists for n in own))}


def _as_events(marks: np.ndarray, kinds: int) -> np.ndarray | None:
    """A frame or -1 for each kind, unless a kind recurs or comes out of order."""
    if (np.diff(marks[:, 1]) <= 0).any():
        return None
    events = np.full(kinds, -1)
    events[marks[:, 1]] = marks[:, 0]
    return events
