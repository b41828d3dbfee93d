"""Twins: one recording that a dataset holds several times, as a copy or in another format."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from casa.data.dataset import Recording
from casa.data.fingerprints import Index, fingerprints


def distinct(recordings: Sequence[Recording]) -> tuple[Recording, ...]:
    """The recordings in their order, with one standing for each set of twins."""
    chosen = stand_ins(tuple(recordings))
    return tuple(chosen[r] for r in recordings if chosen[r].name == r.name)


def has_twins(recordings: Sequence[Recording]) -> bool:
    return len(distinct(recordings)) < len(recordings)


@lru_cache(maxsize=32)
def stand_ins(recordings: tuple[Recording, ...]) -> dict[Recording, Recording]:
    """For each recording, the one that is trained on or scored in its place: mostly itself."""
    marks = fingerprints(r.positions for r in recordings)
    index, chosen = Index(marks), dict[Recording, Recording]()
    for recording, mark in zip(recordings, marks, strict=True):
        if recording not in chosen:
            found = (recordings[at] for at in index.find(mark))
            twins = [r for r in found if r not in chosen and r is not recording] + [recording]
            chosen |= dict.fromkeys(twins, _one_of(twins))
    return chosen


def _one_of(twins: list[Recording]) -> Recording:
    """The best labelled, with what any twin says of its subject and split.

    Of equals, the shortest name: "take" before "take copy", so that copies change no split.
    """
    if len(twins) == 1:
        return twins[0]
    twins = sorted(twins, key=lambda r: (-_labels(r), not r.action, len(r.name), r.name))
    first, marked = twins[0], {r.split for r in twins}
    subject = next((r.subject for r in twins if r.subject), None)
    split = next((part for part in ("train", "test") if part in marked), None)
    if (subject, split) == (first.subject, first.split):
        return first
    return replace(first, subject=subject, split=split)


def _labels(recording: Recording) -> int:
    events = () if recording.events is None else recording.events
    return recording.labelled + int(np.greater_equal(events, 0).sum())
