"""Reading one file, by its suffix."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from casa.data import npz
from casa.data.dataset import Dataset, Recording, as_positions, unnamed
from casa.data.problems import reading
from casa.data.readers import amass, authors
from casa.data.readers.bvh import read_bvh
from casa.data.readers.c3d import read_c3d
from casa.data.readers.penn import read_penn
from casa.data.readers.pose_csv import read_csv
from casa.data.readers.pose_json import read_json
from casa.data.readers.trc import read_trc
from casa.errors import InputError

SUFFIXES = (".bvh", ".c3d", ".trc", ".csv", ".tsv", ".json", ".npy", ".npz", ".mat")


@dataclass(frozen=True)
class ReadOptions:
    body_models: str | None = None
    min_confidence: float | None = None
    """Detections under this are gaps; None for each format's own default."""


def read_file(path: Path, options: ReadOptions) -> Dataset:
    """A dataset file, or one recording as a dataset of one."""
    suffix = path.suffix.lower()
    with reading(path):
        if not path.stat().st_size:
            raise InputError("the file is empty")
        if suffix == ".npy" and authors.is_authors(path):
            return authors.read_authors([path], options.body_models)
        if suffix == ".npz" and not amass.is_amass(path):
            return npz.read_npz(path, path.stem)
        return dataset_of(_read_recording(path, suffix, options))


def dataset_of(recording: Recording) -> Dataset:
    if np.isnan(recording.positions).all():
        raise InputError("every point is missing, or under the least confidence")
    body = None if recording.pose is None else "smpl"
    return Dataset(recording.name, (recording,), recording.joints, recording.parents, body=body)


def _read_recording(path: Path, suffix: str, options: ReadOptions) -> Recording:
    match suffix:
        case ".bvh":
            return read_bvh(path)
        case ".c3d":
            return read_c3d(path)
        case ".trc":
            return read_trc(path)
        case ".csv" | ".tsv" | ".txt":
            return read_csv(path, options.min_confidence)
        case ".json":
            return read_json(path, options.min_confidence)
        case ".mat":
            return read_penn(path)
        case ".npz":
            npz.array_names(path)  # for its size checks
            return amass.read_amass(path, options.body_models)
        case ".npy":
            # Mapped, so that the shape is checked before any memory is taken.
            positions = as_positions(np.lib.format.open_memmap(path, "r")).copy()
            return Recording(path.stem, positions, unnamed(positions.shape[1]))
    raise InputError(f"casa reads {', '.join(SUFFIXES)}, and folders of them")
