"""Recordings and datasets in memory."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import IO

import numpy as np

from casa.errors import InputError
from casa.util import file_kinds, limits

SPLITS = ("train", "test")
BODIES = ("smpl", "mano")


@dataclass(frozen=True, eq=False)
class Recording:
    """One clip of one skeleton."""

    name: str
    positions: np.ndarray
    """float32 [frames, joints, 2 or 3], NaN for a gap."""
    joints: tuple[str, ...]
    fps: float | None = None
    subject: str | None = None
    action: str | None = None
    split: str | None = None
    events: np.ndarray | None = None
    """int [events]: 0-based frames, -1 where unknown. None when all are unknown."""
    phases: np.ndarray | None = None
    """int [frames]."""
    pose: np.ndarray | None = None
    """float32 [frames, parameters] of the dataset's body model."""
    shape: np.ndarray | None = None
    parents: tuple[int, ...] | None = None
    """The tree that the recording's file gives, -1 for a root."""
    notes: tuple[str, ...] = ()
    """What the reader decided that the user should know, such as whom it followed."""
    marks: np.ndarray | None = None
    """int [marks, 2]: events that may recur, as (frame, index into the dataset's `mark_names`),
    in time order. None when there are none."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "positions", as_positions(self.positions))
        object.__setattr__(self, "joints", tuple(self.joints))
        if len(self.joints) != self.positions.shape[1]:
            raise InputError(f"{len(self.joints)} joint names for {self.positions.shape[1]} joints")
        if repeated := _repeated(self.joints):
            raise InputError(f"joint names are repeated: {repeated}")
        if self.fps is not None and not 0 < self.fps < np.inf:
            raise InputError(f"the frame rate must be above 0, not {self.fps}")
        if self.split not in (None, *SPLITS):
            raise InputError(f"split must be train or test, not {self.split!r}")
        if self.events is not None:
            events = np.asarray(self.events, np.int64)
            check_events(events, len(self))
            object.__setattr__(self, "events", events if (events >= 0).any() else None)
        if self.marks is not None:
            object.__setattr__(self, "marks", _as_marks(self.marks, len(self)))

    def __len__(self) -> int:
        return len(self.positions)

    def showing(self, frames: slice | np.ndarray) -> "Recording":
        """These of its frames, without labels or pose parameters."""
        positions = self.positions[frames]
        return replace(self, positions=positions, events=None, phases=None, marks=None, pose=None)

    @property
    def labelled(self) -> bool:
        return self.events is not None or self.phases is not None or self.marks is not None


@dataclass(frozen=True, eq=False)
class Dataset:
    """Recordings that share their joints, in file order."""

    name: str
    recordings: tuple[Recording, ...]
    joints: tuple[str, ...]
    parents: tuple[int, ...] | None = None
    event_names: tuple[str, ...] = ()
    body: str | None = None
    """The body model that `Recording.pose` is for: "smpl" or "mano"."""
    notes: tuple[str, ...] = ()
    mark_names: tuple[str, ...] = ()
    phase_names: tuple[str, ...] = ()
    labelled_in_seconds: bool = False
    """Its events.csv gave the marks as times, so `casa label` writes times too."""

    def __post_init__(self) -> None:
        if not self.recordings:
            raise InputError("there are no recordings")
        if repeated := _repeated(tuple(r.name for r in self.recordings)):
            raise InputError(f"recording names are repeated: {repeated}")
        if self.body not in (None, *BODIES):
            raise InputError(f"body must be smpl or mano, not {self.body!r}")
        if self.parents is not None:
            _check_tree(self.parents, len(self.joints))
        kinds = [int(r.marks[:, 1].max()) + 1 for r in self.recordings if r.marks is not None]
        if (count := max(kinds, default=0)) > len(self.mark_names):
            if self.mark_names:
                raise InputError(
                    f"a mark is of kind {count - 1}, counted from 0, but there are "
                    f"{len(self.mark_names)} mark_names"
                )
            limits.check_count("kinds of mark", count, limits.MAX_FRAMES)
            object.__setattr__(self, "mark_names", tuple(f"mark_{n + 1}" for n in range(count)))

    @property
    def dims(self) -> int:
        return self.recordings[0].positions.shape[2]

    @cached_property
    def fps(self) -> float | None:
        """The median frame rate of the recordings that state one."""
        rates = [r.fps for r in self.recordings if r.fps]
        return float(np.median(rates)) if rates else None

    @cached_property
    def actions(self) -> tuple[str, ...]:
        return tuple(sorted({r.action for r in self.recordings if r.action}))

    @property
    def all_notes(self) -> list[str]:
        return [*self.notes, *(f"{r.name}: {note}" for r in self.recordings for note in r.notes)]

    @cached_property
    def digest(self) -> str:
        """A hash of the content. The file format, its name and its phases' names play no part."""
        from casa.data.npz import to_arrays

        digest = hashlib.sha256()
        arrays = to_arrays(self)
        arrays.pop("phase_names", None)
        for key, array in sorted(arrays.items()):
            digest.update(json.dumps([key, array.shape]).encode())
            text = array.dtype.kind == "U"
            digest.update(json.dumps(array.tolist()).encode() if text else array.tobytes())
        return digest.hexdigest()

    def save(self, target: str | PathLike[str] | IO[bytes]) -> None:
        """Write the .npz dataset format. A file of that name is replaced only if it is one."""
        from casa.data.npz import write_npz
        from casa.data.outputs import Output

        if not isinstance(target, str | PathLike):
            write_npz(self, target)
            return
        with Output(target, file_kinds.DATASET).draft() as draft, draft.open("wb") as file:
            write_npz(self, file)


def unnamed(count: int) -> tuple[str, ...]:
    """Stand-in names for joints that a file only numbers."""
    return tuple(f"joint_{number}" for number in range(count))


def distinct(names: Sequence[str]) -> tuple[str, ...]:
    """Number the repeats among joint names, and name the nameless."""
    counts: Counter[str] = Counter()
    result = []
    for name, stand_in in zip(names, unnamed(len(names)), strict=True):
        counts[name] += 1
        result.append(f"{name} ({counts[name]})" if name and counts[name] > 1 else name or stand_in)
    return tuple(result)


def as_positions(values: np.ndarray) -> np.ndarray:
    """Check [frames, joints, 2 or 3], and make a gap of each point that is not wholly finite."""
    values = np.asarray(values)
    if values.ndim != 3 or values.shape[2] not in (2, 3) or values.dtype.kind not in "fiu":
        raise InputError(
            "positions must be numbers, frames x joints x 2 or 3, "
            f"not {values.dtype} of shape {values.shape}"
        )
    if not values.size:
        raise InputError("there are no frames" if values.shape[1] else "there are no joints")
    limits.check_recording(*values.shape[:2])
    with np.errstate(over="ignore"):
        positions = np.ascontiguousarray(values, np.float32)
    finite = np.isfinite(positions)
    if finite.all():
        return positions
    return np.where(finite.all(-1, keepdims=True), positions, np.float32("nan"))


def check_events(events: np.ndarray, frames: int, names: tuple[str, ...] = ()) -> None:
    """Known events lie inside the recording and never go back in time."""
    previous = None
    for index, frame in enumerate(events.tolist()):
        if frame == -1:
            continue
        event = f"{names[index] if names else f'event {index + 1}'} (frame {frame})"
        if frame < 0:
            raise InputError(f"{event} is before the first frame, 0")
        if frame >= frames:
            raise InputError(f"{event} is past the end: the last frame is {frames - 1}")
        if previous and frame < previous[0]:
            raise InputError(f"events are out of order: {event} is listed after {previous[1]}")
        previous = (frame, event)


def _as_marks(values: np.ndarray, frames: int) -> np.ndarray | None:
    marks = np.asarray(values, np.int64)
    if not marks.size:
        return None
    if marks.ndim != 2 or marks.shape[1] != 2 or marks[:, 1].min() < 0:
        raise InputError("marks must be rows of a frame and an index into mark_names")
    for frame in (marks[:, 0].min(), marks[:, 0].max()):
        if not 0 <= frame < frames:
            raise InputError(f"a mark is at frame {frame}, but the frames are 0 to {frames - 1}")
    return np.unique(marks, axis=0)


def _repeated(names: tuple[str, ...]) -> str:
    return ", ".join(name for name, count in Counter(names).items() if count > 1)


def _check_tree(parents: tuple[int, ...], joints: int) -> None:
    if len(parents) != joints or not all(-1 <= parent < joints for parent in parents):
        raise InputError(f"parents must give each of the {joints} joints a joint number, or -1")
    step = np.array([*parents, -1])
    ancestors = step
    for _ in range(joints):
        ancestors = step[ancestors]
    if (ancestors != -1).any():
        raise InputError("parents must form a tree, but some joint is its own ancestor")
