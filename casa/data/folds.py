"""Cross-validation: folds of subjects, in which every recording is tested once."""

import hashlib
from collections.abc import Sequence

from casa.data.dataset import Recording
from casa.errors import SettingError

FEWEST_RECORDINGS = 2


def folds_of(recordings: Sequence[Recording], count: int) -> list[list[Recording]]:
    """Whole subjects, the largest first, each into the fold that has least so far.

    Labelled recordings are evened out before the others. Where at most one subject is named,
    recordings take the place of subjects.
    """
    by_subject = len({r.subject for r in recordings if r.subject}) > 1
    groups: dict[str, list[Recording]] = {}
    for r in recordings:
        key = f"subject {r.subject}" if by_subject and r.subject else f"recording {r.name}"
        groups.setdefault(key, []).append(r)

    def size(group: list[Recording]) -> tuple[int, int]:
        return sum(r.labelled for r in group), len(group)

    shuffled = sorted(groups, key=lambda key: hashlib.sha256(f"fold {key}".encode()).digest())
    folds: list[list[Recording]] = [[] for _ in range(count)]
    for group in sorted(map(groups.__getitem__, shuffled), key=size, reverse=True):
        (min(folds, key=size) if size(group)[0] else min(folds, key=len)).extend(group)
    if (fewest := min(map(len, folds))) < FEWEST_RECORDINGS:
        whose = f" of {len(groups)} subjects" if by_subject else ""
        raise SettingError(
            "data.folds",
            f"{count} folds are too many for {len(recordings)} recordings{whose}: one fold would "
            f"have {fewest}, and a score needs {FEWEST_RECORDINGS}",
        )
    return folds
