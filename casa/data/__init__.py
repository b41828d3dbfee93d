"""Recordings and datasets, and a reader for each file format."""

import difflib
from pathlib import Path

from casa.data.dataset import Dataset, Recording
from casa.data.notes import tell
from casa.errors import InputError

__all__ = ["Dataset", "Recording", "load_dataset", "load_recording"]


def load_dataset(
    path: str | Path, body_models: str | None = None, min_confidence: float | None = None
) -> Dataset:
    """Read a dataset file, one recording's file, a folder of them, or "demo".

    Detections under `min_confidence` are gaps; each format has its own default. What the
    readers had to decide, such as whom to follow, is logged.
    """
    dataset = read_dataset(path, body_models, min_confidence)
    if path != "demo":
        tell(dataset.all_notes)
    return dataset


def read_dataset(
    path: str | Path, body_models: str | None = None, min_confidence: float | None = None
) -> Dataset:
    """As `load_dataset`, but silent."""
    from casa.data.demo import demo_dataset
    from casa.data.folder import read_folder
    from casa.data.readers.formats import ReadOptions, read_file

    if path == "demo":
        return demo_dataset()
    path = Path(path).expanduser()
    read = read_folder if path.is_dir() else read_file
    return read(path, ReadOptions(body_models, min_confidence))


def load_recording(path: str | Path) -> Recording:
    """Read a file, an OpenPose folder, or one recording of a dataset, written DATASET:NAME."""
    return locate_recording(path)[1]


def locate_recording(path: str | Path, body_models: str | None = None) -> tuple[Dataset, Recording]:
    """As `load_recording`, with the dataset that the recording is in."""
    source, colon, name = str(path).rpartition(":")
    if not colon or Path(path).expanduser().exists():
        source, name = str(path), ""
    dataset = read_dataset(source, body_models)
    by_name = {recording.name: recording for recording in dataset.recordings}
    if not name and len(by_name) == 1:
        (name,) = by_name
    if name not in by_name:
        example = (difflib.get_close_matches(name, by_name, 1) or list(by_name))[0]
        fault = f"has no recording {name!r}" if name else f"holds {len(by_name)} recordings"
        raise InputError(f"{source} {fault}: name one, as in {source}:{example}")
    tell([f"{name}: {note}" for note in by_name[name].notes])
    return dataset, by_name[name]
