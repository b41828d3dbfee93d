"""The datasets that CASA's authors released: `<action>_train.npy` and `<action>_val.npy`.

Each is a pickled dict from a recording's name to its `pose`, `beta` and `labels`. The paper reports
on the `_val` file, so that is the test split here.
"""

import dataclasses
import functools
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from casa.body import layouts, load_body
from casa.data.dataset import Dataset, Recording
from casa.errors import InputError
from casa.util import limits
from casa.util.pickles import read_pickle

_FILE_NAME = re.compile(r"(.+)_(train|val)", re.IGNORECASE)
_SPLITS = {"train": "train", "val": "test"}
_FARTHEST_HAND = 20  # metres; larger translations are in millimetres, as manopth's joints are
_MOST_PHASES = 1000


@dataclasses.dataclass(frozen=True)
class _Layout:
    body: str | None
    joints: tuple[str, ...]
    parents: tuple[int, ...] | None
    fps: float  # from the paper's Table S1: the files state none


_LAYOUTS: dict[tuple[int, ...], _Layout] = {
    (layouts.SMPL_POSE,): _Layout("smpl", layouts.BODY_JOINTS, layouts.BODY_PARENTS, 20.0),
    (layouts.MANO_POSE,): _Layout("mano", layouts.HAND_JOINTS, layouts.HAND_PARENTS, 30.0),
    (len(layouts.COCO_JOINTS), 3): _Layout(None, layouts.COCO_JOINTS, None, 30.0),
}


def is_authors(path: Path) -> bool:
    """Whether this `.npy` holds one pickled object rather than an array of numbers."""
    try:
        with path.open("rb") as file:
            return _holds_object(file)
    except (OSError, ValueError, TokenError):
        return False


def read_authors(paths: Sequence[Path], body_models: str | None = None) -> Dataset:
    """One dataset from these files and the other half of each pair, an action for each pair."""
    entries = [
        (path, str(name), entry)
        for path in _with_siblings(paths)
        for name, entry in _read_file(path).items()
    ]
    found = {_layout(*entry): entry[0] for entry in entries}
    if len(found) > 1:
        raise InputError(
            f"{' and '.join(map(str, found.values()))} hold different skeletons: "
            "give one action's file, or a folder with one kind of skeleton"
        )
    (layout,) = found
    body = load_body(layout.body, body_models) if layout.body else None
    repeats = Counter(name for _, name, _ in entries)
    recordings = []
    for path, name, entry in entries:
        try:
            recording = _recording(
                path, f"{path.stem}_{name}" if repeats[name] > 1 else name, entry, layout, body
            )
        except (TypeError, ValueError) as error:
            raise InputError(f"{path}, recording {name}: {error}") from error
        recordings.append(recording)
    recordings, event_names = _with_events(recordings)
    actions = {recording.action for recording in recordings}
    return Dataset(
        name=str(actions.pop()) if len(actions) == 1 else paths[0].absolute().parent.name,
        recordings=tuple(recordings),
        joints=layout.joints,
        parents=layout.parents,
        event_names=event_names,
        body=layout.body,
    )


def _holds_object(file: IO[bytes]) -> bool:
    """Read the `.npy` header, leaving the file at the data."""
    header = np.lib.format
    major, _ = header.read_magic(file)
    read = header.read_array_header_1_0 if major == 1 else header.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape == () and dtype.hasobject


def _action_and_split(path: Path) -> tuple[str, str | None]:
    match = _FILE_NAME.fullmatch(path.stem)
    return (match[1], _SPLITS[match[2].lower()]) if match else (path.stem, None)


def _with_siblings(paths: Sequence[Path]) -> list[Path]:
    actions = {_action_and_split(path)[0] for path in paths}
    siblings = {
        other
        for folder in {path.parent for path in paths}
        for other in folder.glob("*.npy")
        if _FILE_NAME.fullmatch(other.stem) and _action_and_split(other)[0] in actions
    }
    return sorted({*paths, *siblings})


def _read_file(path: Path) -> dict[Any, Any]:
    if not is_authors(path):
        raise InputError(f"{path} is damaged, or is not a pickled dict of recordings")
    limits.check_count(f"bytes in {path}", path.stat().st_size, limits.MAX_ARRAY_BYTES)
    with path.open("rb") as file:
        _holds_object(file)
        content = read_pickle(file)
    content = content.item() if isinstance(content, np.ndarray) and content.size == 1 else None
    if not isinstance(content, dict) or not content:
        raise InputError(f"{path} should hold a dict from names to `pose`, `beta` and `labels`")
    return content


def _layout(path: Path, name: str, entry: Any) -> _Layout:
    try:
        shape = np.shape(entry["pose"])
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}, recording {name}: it has no array `pose`") from error
    if shape[1:] not in _LAYOUTS or not shape[0]:
        raise InputError(
            f"{path}, recording {name}: `pose` is {shape}, "
            "not frames × 72 (SMPL), frames × 102 (MANO) or frames × 17 × 3 (COCO)"
        )
    return _LAYOUTS[shape[1:]]


def _recording(
    path: Path, name: str, entry: dict[str, Any], layout: _Layout, body: Any
) -> Recording:
    limits.check_recording(len(entry["pose"]), len(layout.joints))
    pose = np.array(entry["pose"], np.float32)
    action, split = _action_and_split(path)
    recording = functools.partial(
        Recording,
        name=name,
        joints=layout.joints,
        parents=layout.parents,
        fps=layout.fps,
        action=action,
        split=split,
        phases=None if entry.get("labels") is None else _phases(entry["labels"], len(pose)),
    )
    if body is None:
        return recording(positions=pose)
    shape = np.atleast_2d(np.asarray(entry.get("beta", ()), np.float32))
    size = 2 * layouts.MANO_SHAPE if layout.body == "mano" else 10
    if shape.shape not in ((1, size), (len(pose), size)):
        raise ValueError(f"`beta` is {shape.shape}, not {len(pose)} frames × {size}")
    if layout.body == "mano":
        translations = pose.reshape(len(pose), 2, -1)[..., :3]
        if np.nanmedian(np.linalg.norm(translations, axis=-1)) > _FARTHEST_HAND:
            translations /= 1000
    positions = body.positions(pose, shape)
    return recording(positions=positions, pose=pose, shape=np.nanmean(shape, 0))


def _phases(labels: Any, frames: int) -> np.ndarray:
    values = np.asarray(labels, float).ravel()
    if len(values) != frames:
        raise ValueError(f"it has {len(values)} labels for {frames} frames")
    if not np.isin(values, np.arange(_MOST_PHASES)).all():
        raise ValueError(f"labels should be whole numbers from 0 to {_MOST_PHASES - 1}")
    return values.astype(np.int64)


def _with_events(recordings: list[Recording]) -> tuple[list[Recording], tuple[str, ...]]:
    """Events are the first frames of phases 1, 2, ... unless phases go back, as in IKEA ASM."""
    labelled = [recording.phases for recording in recordings if recording.phases is not None]
    if not labelled or any((np.diff(phases) < 0).any() for phases in labelled):
        return recordings, ()
    numbers = np.arange(1, max(phases[-1] for phases in labelled) + 1)
    if not len(numbers):
        return recordings, ()

    def with_events(recording: Recording) -> Recording:
        if recording.phases is None:
            return recording
        starts = np.searchsorted(recording.phases, numbers)
        return dataclasses.replace(
            recording, events=np.where(np.isin(numbers, recording.phases), starts, -1)
        )

    return [with_events(recording) for recording in recordings], tuple(
        f"phase_{n}" for n in numbers
    )
