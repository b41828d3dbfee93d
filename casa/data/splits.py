"""Training, validation and test recordings. The split depends on the data alone, not the seed."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from casa.config import DataConfig
from casa.data.dataset import Dataset, Recording
from casa.data.folds import folds_of
from casa.data.twins import distinct
from casa.errors import SettingError

TEST_SHARE = 0.25
PAIR = 2  # the metrics compare pairs of recordings, and training draws them

Group = list[Recording]


class Splits(NamedTuple):
    train: tuple[Recording, ...]
    validation: tuple[Recording, ...]
    test: tuple[Recording, ...]


def split(dataset: Dataset, settings: DataConfig) -> Splits:
    """Split the recordings of `settings.action`, each part in file order.

    Validation is the training set itself at a share of 0, or when no pair can be spared.
    Test is empty when the data marks every recording `train`, or has fewer than four.
    With `settings.folds`, test is one fold, and the data's own marks are ignored.
    Twins count as one recording, and only one of them is returned.
    """
    recordings = distinct(of_action(dataset, settings.action))
    test = _fold(recordings, settings) if settings.folds else _test_recordings(recordings)
    rest = [r for r in recordings if r not in test]
    if not rest:
        raise SettingError(
            "data.action", "every recording is marked test: none is left to train on"
        )
    validation = _hold_out(rest, settings.validation, "validation")
    train = tuple(r for r in rest if r not in validation)
    return Splits(
        train,
        tuple(r for r in rest if r in validation) or train,
        tuple(r for r in recordings if r in test),
    )


def caveats(splits: Splits, part: str) -> list[str]:
    """Why scores on `part`, test or validation, may be better than those on new people."""
    if part == "validation" and splits.validation == splits.train:
        return ["Validation is the training set, so it says little about new recordings."]
    learned = splits.train + (splits.validation if part == "test" else ())
    subjects = {r.subject for r in getattr(splits, part) if r.subject}
    if not (shared := subjects & {r.subject for r in learned}):
        return []
    who = "The only" if len(subjects) == 1 else f"{len(shared)} of the {len(subjects)}"
    also = "subject is" if len(subjects) == 1 else f"subjects {'is' if len(shared) == 1 else 'are'}"
    where = "training or validation" if part == "test" else "training"
    return [f"{who} {part} {also} also in {where}, so new people may score worse."]


def of_action(dataset: Dataset, action: str | None) -> tuple[Recording, ...]:
    if not action:
        return dataset.recordings
    if action not in dataset.actions:
        known = (
            f"its actions are {', '.join(dataset.actions)}" if dataset.actions else "it names none"
        )
        raise SettingError("data.action", f"{dataset.name} has no action {action!r}: {known}")
    return tuple(r for r in dataset.recordings if r.action == action)


def _fold(recordings: Sequence[Recording], settings: DataConfig) -> set[Recording]:
    folds = folds_of(recordings, settings.folds or 1)
    if settings.fold > len(folds):
        raise SettingError("data.fold", f"there is no fold {settings.fold} of {len(folds)}")
    return set(folds[settings.fold - 1])


def _test_recordings(recordings: Sequence[Recording]) -> set[Recording]:
    """The marked ones, with their subjects' unmarked recordings; else a share of the unmarked."""
    unmarked = [r for r in recordings if not r.split]
    trained = {r.subject for r in recordings if r.split == "train" and r.subject}
    if marked := {r for r in recordings if r.split == "test"}:
        tested = {r.subject for r in marked if r.subject} - trained
        return marked | {r for r in unmarked if r.subject in tested}
    return _hold_out(
        [r for r in unmarked if r.subject not in trained] or unmarked, TEST_SHARE, "test"
    )


def _hold_out(recordings: Sequence[Recording], share: float, purpose: str) -> set[Recording]:
    """A share of the subjects or, where no subject can be spared, of the recordings."""
    if share == 0:
        return set()
    for by_subject in (True, False):
        groups: dict[str, Group] = {}
        for r in recordings:
            key = f"subject {r.subject}" if by_subject and r.subject else f"recording {r.name}"
            groups.setdefault(key, []).append(r)
        order = sorted(groups, key=lambda key: hashlib.sha256(f"{purpose} {key}".encode()).digest())
        held = _choose([groups[key] for key in order], share)
        if len(held) >= PAIR:
            return set(held)
    return set()


def _choose(groups: list[Group], share: float) -> Group:
    """Take groups in order, labelled ones first so that a few labels reach every split."""
    total = sum(map(len, groups))
    labelled = [group for group in groups if _labels(group)]
    unlabelled = [group for group in groups if not _labels(group)]
    labels = sum(map(_labels, labelled))
    held: Group = []
    taken = 0
    # A lone labelled recording scores nothing when held out, and the probes need one to train on.
    for group in labelled if labels > PAIR else []:
        wanted = taken < round(share * len(labelled)) or _labels(held) < PAIR
        if wanted and _labels(held + group) < labels and len(held + group) <= total - PAIR:
            held, taken = held + group, taken + 1
    for group in unlabelled + [group for group in labelled if group[0] not in held]:
        wanted = len(held) < PAIR or (taken < round(share * len(groups)) and not _labels(group))
        if wanted and len(held) + len(group) <= total - PAIR:
            held, taken = held + group, taken + 1
    return held


def _labels(group: Group) -> int:
    return sum(r.labelled for r in group)
