"""Reading one file, by its suffix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from casa.data import npz
from casa.data.dataset import Dataset, Recording
from casa.data.marks import with_marks
from casa.data.problems import reading
from casa.data.readers import amass, authors
from casa.data.readers.arrays import read_array
from casa.data.readers.bvh import read_bvh
from casa.data.readers.c3d import read_c3d
from casa.data.readers.clock import Event
from casa.data.readers.exports import TRC, export_of, read_export
from casa.data.readers.keypoints import with_layouts
from casa.data.readers.markers import one_person
from casa.data.readers.penn import read_penn
from casa.data.readers.placeholders import without_flat_axis, without_placeholders
from casa.data.readers.pose_csv import read_csv
from casa.data.readers.pose_json import read_json
from casa.data.table import read_text
from casa.data.wild import without_wild
from casa.errors import InputError

SUFFIXES = (".bvh", ".c3d", ".trc", ".csv", ".tsv", ".json", ".npy", ".npz", ".mat")


@dataclass(frozen=True)
class ReadOptions:
    body_models: str | None = None
    min_confidence: float | None = None
    """Detections under this are gaps; None for each format's own default."""


def read_file(path: Path, options: ReadOptions) -> Dataset:
    """A dataset file, or one recording as a dataset of one."""
    dataset = read_part(path, options)
    if path.suffix.lower() == ".npz":
        return dataset
    recordings, notes = with_layouts(dataset.recordings)
    joints, said = recordings[0].joints, (*dataset.notes, *notes)
    return replace(dataset, recordings=tuple(recordings), joints=joints, notes=said)


def read_part(path: Path, options: ReadOptions) -> Dataset:
    """As `read_file`, but numbered joints are left for the folder to name."""
    suffix, least = path.suffix.lower(), options.min_confidence
    with reading(path):
        if not path.stat().st_size:
            raise InputError("the file is empty")
        match suffix:
            case ".csv" | ".tsv" | ".txt" | ".trc":
                text = read_text(path)
                if export := TRC if suffix == ".trc" else export_of(text):
                    return measured(*read_export(path.stem, text, export))
                return measured(read_csv(path.stem, text, least))
            case ".c3d":
                return measured(*read_c3d(path))
            case ".json":
                return measured(read_json(path, least))
            case ".npy" if authors.is_authors(path):
                return authors.read_authors([path], options.body_models)
            case ".npy":
                return measured(read_array(path, least))
            case ".npz" if not amass.is_amass(path):
                return _read_dataset(path)
            case ".npz":
                npz.array_names(path)  # for its size checks
                return _dataset_of(amass.read_amass(path, options.body_models))
            case ".bvh":
                return _dataset_of(one_person(read_bvh(path))[0])
            case ".mat":
                return _dataset_of(read_penn(path))
        raise InputError(f"casa reads {', '.join(SUFFIXES)}, and folders of them")


def measured(recording: Recording, events: Sequence[Event] = ()) -> Dataset:
    """What a camera system or an estimator wrote, as one person with gaps and marks."""
    recording, others = one_person(without_placeholders(recording))
    if not np.isnan(recording.positions).all():
        recording = without_flat_axis(recording)
    own = [(event.frame, event.name) for event in events if event.subject not in others - {""}]
    inside = [(frame, name) for frame, name in own if 0 <= frame < len(recording)]
    if len(inside) < len(own):
        note = f"{len(own) - len(inside)} of its events lie outside its frames, and were left out"
        recording = replace(recording, notes=(*recording.notes, note))
    dataset = _dataset_of(recording)
    if not inside:
        return dataset
    marked, names = with_marks(dataset.recordings, [inside])
    return replace(dataset, recordings=tuple(marked), **names)


def _dataset_of(recording: Recording) -> Dataset:
    recording = without_wild(recording)
    if np.isnan(recording.positions).all():
        raise InputError("every point is missing, or under the least confidence")
    body = None if recording.pose is None else "smpl"
    return Dataset(recording.name, (recording,), recording.joints, recording.parents, body=body)


def _read_dataset(path: Path) -> Dataset:
    dataset = npz.read_npz(path, path.stem)
    recordings = tuple(map(without_wild, dataset.recordings))
    # A store names its copy of a dataset by the digest, and runs were trained on just that.
    if recordings == dataset.recordings or path.stem == dataset.digest:
        return dataset
    return replace(dataset, recordings=recordings)
