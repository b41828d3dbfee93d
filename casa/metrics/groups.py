"""Groups of held-out recordings. Leaving each out in turn shows how far a score rests on it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from casa.data.dataset import Recording

MOST_GROUPS = 20
FEWEST_SUBJECTS = 3


@dataclass(frozen=True)
class Groups:
    unit: str
    """`subjects`, or `recordings` where too few subjects are named."""
    count: int
    """How many of that unit there are."""
    names: list[str]
    """A group has the same name in other splits that hold the same people."""
    index: np.ndarray
    """The group of each recording."""


def groups_of(recordings: Sequence[Recording]) -> Groups:
    """A group for each subject, or at most MOST_GROUPS of them, equally large in subjects."""
    by_subject = len({r.subject for r in recordings if r.subject}) >= FEWEST_SUBJECTS
    owners = [(by_subject and r.subject) or f"recording {r.name}" for r in recordings]
    # Neighbours in this order stay together, so splits with much the same people group them alike.
    names = sorted(set(owners), key=lambda name: hashlib.sha256(name.encode()).digest())
    count = len(names)
    places = {name: rank * min(count, MOST_GROUPS) // count for rank, name in enumerate(names)}
    if count > MOST_GROUPS:
        names = [f"group {number + 1}" for number in range(MOST_GROUPS)]
    index = np.array([places[owner] for owner in owners], dtype=int)
    return Groups("subjects" if by_subject else "recordings", count, names, index)
