"""A recording's events and phases, each derived from the other where only one is given."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from casa.data.dataset import Recording

UNKNOWN = -1
_QUARTERS = 4


def phases_among(recordings: Sequence[Recording]) -> list[np.ndarray]:
    """The phase of every frame [T] of each recording, UNKNOWN where the labels leave it open."""
    kinds = {kind for r in recordings if r.marks is not None for kind in r.marks[:, 1].tolist()}
    return [phases_of(recording, len(kinds) == 1) for recording in recordings]


def phases_of(recording: Recording, one_kind: bool = False) -> np.ndarray:
    """As `phases_among`. With `one_kind` of mark, each interval between two has four phases."""
    if recording.phases is not None:
        return recording.phases
    phases = np.full(len(recording.positions), UNKNOWN)
    if recording.events is None:
        return (
            phases if recording.marks is None else _after_marks(recording.marks, phases, one_kind)
        )
    bounds = [0, *recording.events, len(phases)]
    for phase, (start, stop) in enumerate(pairwise(bounds)):
        if start >= 0 and stop >= 0:
            phases[start:stop] = phase
    return phases


def events_of(recordings: Sequence[Recording]) -> np.ndarray:
    """The events of all recordings [N, events], UNKNOWN where a recording lacks one."""
    rows = [_events(recording) for recording in recordings]
    events = np.full((len(rows), max(map(len, rows), default=0)), UNKNOWN)
    for row, known in zip(events, rows, strict=True):
        row[: len(known)] = known
    return events


def has_pair(train: Sequence[Recording], held_out: Sequence[Recording]) -> bool:
    return len(held_out) > 1


def has_pair_with_events(train: Sequence[Recording], held_out: Sequence[Recording]) -> bool:
    return bool(((events_of(held_out) >= 0).sum(axis=0) > 1).any())


def has_pair_with_phases(train: Sequence[Recording], held_out: Sequence[Recording]) -> bool:
    return _count_phased(held_out) > 1


def both_have_events(train: Sequence[Recording], held_out: Sequence[Recording]) -> bool:
    fitted, scored = np.split(events_of([*train, *held_out]) >= 0, [len(train)])
    return bool((fitted.any(axis=0) & scored.any(axis=0)).any())


def both_have_phases(train: Sequence[Recording], held_out: Sequence[Recording]) -> bool:
    return _count_phased(held_out) > 0 and _count_phased(train) > 0


def _after_marks(marks: np.ndarray, phases: np.ndarray, one_kind: bool) -> np.ndarray:
    if one_kind:
        for start, stop in pairwise(marks[:, 0].tolist()):
            phases[start:stop] = _QUARTERS * np.arange(stop - start) // (stop - start)
    else:
        phases[marks[0, 0] :] = marks[:, 1].repeat(np.diff(marks[:, 0], append=len(phases)))
    return phases


def _count_phased(recordings: Sequence[Recording]) -> int:
    return sum(bool((phases >= 0).any()) for phases in phases_among(recordings))


def _events(recording: Recording) -> np.ndarray:
    if recording.events is not None:
        return recording.events
    if (phases := recording.phases) is None:
        return np.empty(0, dtype=int)
    known = phases[phases >= 0]
    if not len(known) or (np.diff(known) < 0).any():  # phases that recur have no first frame
        return np.empty(0, dtype=int)
    events = np.full(known.max(), UNKNOWN)
    starts = 1 + np.flatnonzero((np.diff(phases) > 0) & (phases[:-1] >= 0))
    events[phases[starts] - 1] = starts
    if phases[0] > 0:
        events[phases[0] - 1] = 0
    return events
