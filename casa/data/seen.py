"""What a model was trained and chosen on, and which recordings can therefore still score it."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from casa.data.dataset import Dataset, Recording, unnamed
from casa.data.fingerprints import Index, fingerprints
from casa.data.splits import PAIR, Splits, caveats
from casa.data.twins import distinct, has_twins, stand_ins
from casa.errors import InputError
from casa.skeleton.structure import match_joints

# What became of a recording. Checkpoints store these numbers.
_TRAINED, _CHOSEN_ON, _TESTED, _UNUSED = range(4)
_BARRED = {"test": [_TRAINED, _CHOSEN_ON], "validation": [_TRAINED]}
_VERBS = {"test": "trained or chosen on", "validation": "trained on"}
_NO_SUBJECT = 0
_ARRAYS = ("marks", "roles", "subjects")


class Scorable(NamedTuple):
    recordings: tuple[Recording, ...]
    notes: list[str]
    """Sentences to show with the scores, such as what was left out."""


@dataclass(frozen=True, eq=False)
class Seen:
    """The datasets of each training that led to a model. `a | b` unites two; either may be None."""

    sources: tuple[_Source, ...]

    @classmethod
    def of(cls, dataset: Dataset, splits: Splits, joints: Sequence[str] | None = None) -> Seen:
        """One training. Give the model's `joints`, and the others may come and go."""
        return cls((_Source.of(dataset, splits, tuple(joints or dataset.joints)),))

    def __or__(self, other: Seen | None) -> Seen:
        return Seen(self.sources + other.sources) if other else self

    __ror__ = __or__

    def dump(self) -> tuple[list[dict[str, Any]], dict[str, np.ndarray]]:
        """For a checkpoint: an entry of its header, and arrays."""
        header = [{"layout": s.layout, "joints": s.joints, "dims": s.dims} for s in self.sources]
        return header, {
            f"seen.{number}.{name}": getattr(source, name)
            for number, source in enumerate(self.sources)
            for name in _ARRAYS
        }

    @classmethod
    def load(cls, header: Sequence[Mapping[str, Any]], arrays: Mapping[str, np.ndarray]) -> Seen:
        sources = []
        for number, about in enumerate(header):
            own = (arrays[f"seen.{number}.{name}"] for name in _ARRAYS)
            sources.append(
                _Source(tuple(about["layout"]), tuple(about["joints"]), about["dims"], *own)
            )
        return cls(tuple(sources))


def scorable(model: object, dataset: Dataset, splits: Splits, split: str = "test") -> Scorable:
    """The recordings of `split` that `model` may be scored on. See `unseen`."""
    seen, held_out = getattr(model, "seen", None), getattr(splits, split)
    notes = []
    trained_on = getattr(model, "info", {}).get("data")
    if trained_on and not seen and (trained_on != dataset.digest or has_twins(dataset.recordings)):
        notes.append(
            "This checkpoint is too old to say what it was trained on, and the data or its split "
            "has changed since. The scores may include training recordings."
        )
    if split == "validation" and splits.validation == splits.train:
        return Scorable(held_out, notes + caveats(splits, split))
    left = unseen(seen, dataset, held_out, split)
    if seen:  # the sides that count are the model's own, whatever the split is now
        known = {name for each in seen.sources for name in each.find(dataset, _BARRED[split])[0]}
        learned = tuple(r for r in dataset.recordings if r.name in known)
        splits = splits._replace(**{"train": learned, "validation": (), split: left.recordings})
    return Scorable(left.recordings, left.notes + notes + caveats(splits, split))


def unseen(
    seen: Seen | None, dataset: Dataset, held_out: Sequence[Recording], split: str = "test"
) -> Scorable:
    """Those of `held_out`, which are recordings of `dataset`, that are new to a model.

    Left out are twins, and the recordings and subjects that it was trained on. For a `test` score,
    so are those that its checkpoint was chosen on. InputError if that leaves less than a pair.
    """
    held_out = distinct(held_out)
    left = new_to(seen, dataset, held_out, split)
    if len(left) == len(held_out):
        return Scorable(left, [])
    cause = (
        f"The model was {_VERBS[split]} {len(held_out) - len(left)} of the {len(held_out)} {split} "
        "recordings, or on their subjects"
    )
    if len(left) < PAIR:
        raise InputError(
            f"{dataset.name}: {cause}. That leaves {len(left)}, and a score needs {PAIR}. "
            "Use the data as it was in training, add recordings of new subjects, or train again"
        )
    return Scorable(left, [f"{cause}. Those are left out, and {len(left)} are scored."])


def new_to(
    seen: Seen | None, dataset: Dataset, held_out: Sequence[Recording], split: str = "test"
) -> tuple[Recording, ...]:
    """As `unseen`, however few are left, and with no notes."""
    for source in seen.sources if seen else ():
        names, subjects = source.find(dataset, _BARRED[split])
        held_out = [r for r in held_out if r.name not in names and _subject(r) not in subjects]
    return tuple(held_out)


@dataclass(frozen=True, eq=False)
class _Source:
    """The dataset of one training, as a row of hashes for each recording."""

    layout: tuple[str, ...]
    """All its joints."""
    joints: tuple[str, ...]
    """Those that the fingerprints cover."""
    dims: int
    marks: np.ndarray
    roles: np.ndarray
    subjects: np.ndarray

    @classmethod
    @lru_cache(maxsize=2)  # the runs of a sweep mostly share their data
    def of(cls, dataset: Dataset, splits: Splits, joints: tuple[str, ...]) -> _Source:
        roles = dict.fromkeys(splits.test, _TESTED) | dict.fromkeys(splits.validation, _CHOSEN_ON)
        roles |= dict.fromkeys(splits.train, _TRAINED)
        if any(r.subject for r in roles):  # other actions, too, show that the subjects are the same
            used = {r.name for r in roles}
            roles |= {r: _UNUSED for r in dataset.recordings if r.name not in used}
        columns = [dataset.joints.index(joint) for joint in joints]
        return cls(
            dataset.joints,
            joints,
            dataset.dims,
            fingerprints(r.positions[:, columns] for r in roles),
            np.array(list(roles.values()), np.uint8),
            np.array(list(map(_subject, roles)), np.int64),
        )

    def find(self, dataset: Dataset, barred: list[int]) -> tuple[set[str], set[int]]:
        """The names of the recordings of `dataset` that had a `barred` role, and such subjects."""
        is_barred = np.isin(self.roles, barred)
        # A subject that the training's own split had on both sides was never meant to be new.
        held = ~is_barred & (self.roles != _UNUSED)
        apart = {*self.subjects[is_barred].tolist()} - {*self.subjects[held].tolist(), _NO_SUBJECT}
        shared = _shared(self, dataset)
        names = {r.name for r, rows in shared.items() if is_barred[rows].any()}
        chosen = stand_ins(dataset.recordings)
        renamed = {
            _subject(chosen[r])
            for r, rows in shared.items()
            if apart & {*self.subjects[rows].tolist()}
        }
        # Any dataset may have a subject called 1.
        return names, (apart | renamed) - {_NO_SUBJECT} if shared else set()


@lru_cache(maxsize=4)
def _shared(source: _Source, dataset: Dataset) -> dict[Recording, np.ndarray]:
    """The recordings of `dataset` that were in `source`, each with its rows there."""
    available = source.layout if dataset.joints == unnamed(len(source.layout)) else dataset.joints
    columns = match_joints(source.joints, available)
    if None in columns or dataset.dims < source.dims:
        return {}
    index, recordings = Index(source.marks), dataset.recordings
    marks = fingerprints(r.positions[:, np.array(columns), : source.dims] for r in recordings)
    found = zip(recordings, map(index.find, marks), strict=True)
    return {recording: rows for recording, rows in found if len(rows)}


def _subject(recording: Recording) -> int:
    if not recording.subject:
        return _NO_SUBJECT
    return int.from_bytes(hashlib.sha256(recording.subject.casefold().encode()).digest()[:7])
