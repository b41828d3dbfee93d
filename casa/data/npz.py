"""The .npz dataset format: plain arrays, with all recordings' frames end to end."""

import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from casa.data.dataset import Dataset, Recording
from casa.errors import InputError
from casa.util import limits

FORMAT_VERSION = 2  # adds marks; a dataset without them is written as format 1
REQUIRED = ("positions", "lengths", "joints")
_TEXTS = {"names": "name", "subjects": "subject", "actions": "action", "split": "split"}


def to_arrays(dataset: Dataset) -> dict[str, np.ndarray]:
    recordings = dataset.recordings
    arrays = {
        "positions": np.concatenate([r.positions for r in recordings]),
        "lengths": np.array([len(r) for r in recordings], np.int64),
        "joints": np.array(dataset.joints),
    }
    for key, field in _TEXTS.items():
        if any(texts := [getattr(r, field) or "" for r in recordings]):
            arrays[key] = np.array(texts)
    if dataset.fps:
        rates = np.array([r.fps or np.nan for r in recordings], np.float64)
        arrays["fps"] = np.array(rates[0]) if (rates == rates[0]).all() else rates
    if dataset.parents is not None:
        arrays["parents"] = np.array(dataset.parents, np.int64)
    if dataset.event_names:
        unknown = np.full(len(dataset.event_names), -1, np.int64)
        arrays["events"] = np.stack([unknown if r.events is None else r.events for r in recordings])
        arrays["event_names"] = np.array(dataset.event_names)
    if any(r.phases is not None for r in recordings):
        phases = [np.full(len(r), -1) if r.phases is None else r.phases for r in recordings]
        arrays["phases"] = np.concatenate(phases).astype(np.int64)
        if dataset.phase_names:
            arrays["phase_names"] = np.array(dataset.phase_names)
    marks = [np.insert(r.marks, 0, n, 1) for n, r in enumerate(recordings) if r.marks is not None]
    if marks:
        arrays["marks"], arrays["mark_names"] = np.concatenate(marks), np.array(dataset.mark_names)
    if dataset.body:
        arrays["body"] = np.array(dataset.body)
    if len(poses := [r.pose for r in recordings if r.pose is not None]) == len(recordings):
        arrays["pose"] = np.concatenate(poses).astype(np.float32)
    if len(shapes := [r.shape for r in recordings if r.shape is not None]) == len(recordings):
        arrays["shape"] = np.stack(shapes).astype(np.float32)
    return arrays


def write_npz(dataset: Dataset, file: IO[bytes]) -> None:
    arrays: dict[str, Any] = to_arrays(dataset)
    np.savez(file, format_version=FORMAT_VERSION if "marks" in arrays else 1, **arrays)


def array_names(source: Path | IO[bytes]) -> set[str]:
    """The arrays in an .npz, after checking the size they would unpack to."""
    with zipfile.ZipFile(source) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        unpacked = sum(member.file_size for member in members)
        limits.check_count("decompressed bytes", unpacked, limits.MAX_ARRAY_BYTES)
        for member in members:  # numpy allocates whatever an array's header asks for
            with archive.open(member) as file:
                first_version = np.lib.format.read_magic(file) == (1, 0)
                read = (
                    np.lib.format.read_array_header_1_0
                    if first_version
                    else np.lib.format.read_array_header_2_0
                )
                shape, _, dtype = read(file)
            if not dtype.hasobject and math.prod(shape) * dtype.itemsize > member.file_size:
                raise InputError(f"{member.filename} is cut short: it should have shape {shape}")
    return {member.filename.removesuffix(".npy") for member in members}


def read_npz(source: Path | IO[bytes], name: str) -> Dataset:
    """Read a dataset from a path or a seekable binary file."""
    if missing := [key for key in REQUIRED if key not in array_names(source)]:
        raise InputError(f"not a dataset: it has no {', '.join(missing)} array")
    if not isinstance(source, Path):
        source.seek(0)
    with np.load(source, allow_pickle=False) as arrays:
        return _from_arrays(arrays, name)


def _from_arrays(arrays: Mapping[str, np.ndarray], name: str) -> Dataset:
    if (version := int(arrays.get("format_version", 1))) > FORMAT_VERSION:
        raise InputError(f"dataset format {version} is newer than this casa reads: upgrade casa")
    lengths = _whole(arrays["lengths"], "lengths").ravel()
    limits.check_count("recordings", len(lengths), limits.MAX_RECORDINGS)
    if (lengths < 1).any():
        raise InputError("lengths must all be at least 1")
    joints = _texts(arrays["joints"])
    columns = _per_recording(arrays, len(lengths)) | _per_frame(arrays, lengths)
    columns.setdefault("name", [f"{index:04d}" for index in range(len(lengths))])
    parents = tuple(_whole(arrays["parents"], "parents").tolist()) if "parents" in arrays else None
    recordings = []
    for values in zip(*columns.values(), strict=True):
        fields = dict(zip(columns, values, strict=True))
        try:
            recordings.append(Recording(joints=joints, parents=parents, **fields))
        except InputError as error:
            raise InputError(f"recording {fields['name']}: {error}") from None
    body = str(arrays["body"]) if "body" in arrays else None
    return Dataset(
        name,
        tuple(recordings),
        joints,
        parents,
        _event_names(arrays),
        body,
        mark_names=_texts(arrays["mark_names"]) if "mark_names" in arrays else (),
        phase_names=_texts(arrays["phase_names"]) if "phase_names" in arrays else (),
    )


def _per_recording(arrays: Mapping[str, np.ndarray], count: int) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for key, field in _TEXTS.items():
        if key in arrays:
            texts = _texts(_rows(arrays, key, count, "recordings"))
            columns[field] = [text or None for text in texts]
    if "fps" in arrays:
        shared = arrays["fps"].size == 1
        rates = (
            np.resize(arrays["fps"], count) if shared else _rows(arrays, "fps", count, "recordings")
        )
        columns["fps"] = [None if np.isnan(rate) else float(rate) for rate in rates]
    if "events" in arrays:
        events = _whole(_rows(arrays, "events", count, "recordings"), "events")
        columns["events"] = list(events.reshape(count, -1))
    if "marks" in arrays and arrays["marks"].size:
        columns["marks"] = _marks(_whole(arrays["marks"], "marks"), count)
    if "shape" in arrays:
        columns["shape"] = list(_rows(arrays, "shape", count, "recordings").astype(np.float32))
    return columns


def _per_frame(arrays: Mapping[str, np.ndarray], lengths: np.ndarray) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for key in ("positions", "phases", "pose"):
        if key in arrays:
            rows = _rows(arrays, key, lengths.sum(), "frames that lengths adds up to")
            rows = _whole(rows, key) if key == "phases" else rows
            columns[key] = list(np.split(rows, np.cumsum(lengths)[:-1]))
    if "phases" in columns:
        columns["phases"] = [part if (part >= 0).any() else None for part in columns["phases"]]
    return columns


def _event_names(arrays: Mapping[str, np.ndarray]) -> tuple[str, ...]:
    if "events" not in arrays:
        return ()
    count = arrays["events"][0].size
    if "event_names" not in arrays:
        return tuple(f"event_{number + 1}" for number in range(count))
    return _texts(_rows(arrays, "event_names", count, "events"))


def _marks(rows: np.ndarray, count: int) -> list[np.ndarray]:
    if rows.ndim != 2 or rows.shape[1] != 3:
        raise InputError(f"marks must be rows of recording, frame and kind, not {rows.shape}")
    if rows[:, 0].min() < 0 or rows[:, 0].max() >= count:
        raise InputError(f"marks must number their recordings from 0 to {count - 1}")
    rows = rows[rows[:, 0].argsort(kind="stable")]
    return np.split(rows[:, 1:], np.searchsorted(rows[:, 0], np.arange(1, count)))


def _rows(arrays: Mapping[str, np.ndarray], key: str, count: int, what: str) -> np.ndarray:
    array = np.atleast_1d(arrays[key])
    if len(array) != count:
        raise InputError(f"{key} has {len(array)} rows for the {count} {what}")
    return array


def _texts(array: np.ndarray) -> tuple[str, ...]:
    return tuple(array.astype(str).ravel().tolist())


def _whole(array: np.ndarray, key: str) -> np.ndarray:
    if array.dtype.kind not in "iuf" or (array != np.round(array)).any():
        raise InputError(f"{key} must hold whole numbers")
    return array.astype(np.int64)
