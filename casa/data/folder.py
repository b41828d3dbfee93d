"""A folder as a dataset: every recording under it, on shared joints, with its events.csv."""

import dataclasses
import re
import unicodedata
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from casa.data.dataset import Dataset
from casa.data.events import apply_events, find_events_table
from casa.data.merge import listed, merge
from casa.data.problems import Problems, reading
from casa.data.readers import amass, authors
from casa.data.readers.formats import SUFFIXES, ReadOptions, dataset_of, read_file
from casa.data.readers.pose_json import is_openpose, read_openpose, video_of
from casa.errors import InputError
from casa.util import file_kinds, limits

EVENTS_FILES = ("events.csv", "events.tsv")
_LABEL_NAMES = {"event_names": "events", "mark_names": "marks", "phase_names": "phases"}
_STORE_FOLDERS = ("casa-store", "__MACOSX")


def read_folder(folder: Path, options: ReadOptions) -> Dataset:
    files, outputs = _without_outputs(_files_under(folder))
    sheets = [file for file in files if file.name.lower() in EVENTS_FILES]
    if len(sheets) > 1 or (sheets and sheets[0].parent != folder):
        found = ", ".join(map(str, sheets))
        raise InputError(f"{found}: a dataset has one events.csv, at the top of {folder}")
    files = [file for file in files if file not in sheets]
    notes = [f"{file.name} looks like {kind} and was passed over" for file, kind in outputs.items()]
    problems, unreadable = Problems(), []
    parts: list[Dataset] = []
    if pickled := [file for file in files if _is(file, ".npy") and authors.is_authors(file)]:
        with problems.at(folder):
            parts.append(authors.read_authors(pickled, options.body_models))
    sources = _sources(folder, [file for file in files if file not in pickled])
    limits.check_count("recordings", len(sources), limits.MAX_RECORDINGS)
    for name, source in sources.items():
        unreadable.append(name)
        with problems.at(source[0].parent if isinstance(source, list) else source):
            if isinstance(source, list):
                parts.append(dataset_of(read_openpose(name, source, options.min_confidence)))
            elif part := _read_unless_other(source, options):
                parts.append(_renamed(part, name))
            else:
                notes.append(f"{source.name} holds no motion and was passed over")
            unreadable.pop()

    recordings = [recording for part in parts for recording in part.recordings]
    fields: dict[str, Any] = {}
    for sheet in sheets:
        with problems.at(sheet):
            recordings, fields = apply_events(sheet, recordings, unreadable)
            notes += fields.pop("notes")
    problems.check()
    with reading(folder):
        if not recordings:
            known = f"it holds no recordings: casa reads {', '.join(SUFFIXES)}"
            raise InputError(". ".join([known, *notes[:1]]))
        for field, what in _LABEL_NAMES.items():
            names = {getattr(part, field) for part in parts} - {()}
            if field not in fields and len(names) > 1:
                raise InputError(f"its dataset files name different {what}")
            fields.setdefault(field, next(iter(names), ()))
        dataset = merge(folder.resolve().name, recordings, {part.body for part in parts}, **fields)
    if len(dataset.actions) > 1 and (loose := [r.name for r in recordings if not r.action]):
        notes.append(f"sweeps run per action, and these have none: {listed(loose)}")
    return dataclasses.replace(dataset, notes=(*notes, *dataset.notes))


def files_read(folder: Path) -> list[Path]:
    """The recordings' files and the labels."""
    return _without_outputs(_files_under(folder))[0]


def labelled_folder(path: Path) -> Path | None:
    """The folder around `path` that has an events.csv, and so is certain to be a dataset."""
    for sheet in (folder / name for folder in path.parents for name in EVENTS_FILES):
        with suppress(OSError, InputError):
            if find_events_table(sheet):
                return sheet.parent
    return None


def _without_outputs(files: list[Path]) -> tuple[list[Path], dict[Path, str]]:
    """Sets aside what casa itself wrote beside the recordings, each with the name of its kind."""
    outputs = {}
    for file in files:
        with suppress(OSError):  # the file's reader will say what is wrong
            kind = None if file.name.lower() in EVENTS_FILES else file_kinds.kind_of(file)
            if kind and kind is not file_kinds.DATASET:
                outputs[file] = kind.name
    return [file for file in files if file not in outputs], outputs


def _is(file: Path, *suffixes: str) -> bool:
    return file.suffix.lower() in suffixes


def _files_under(folder: Path) -> list[Path]:
    """In natural order, so that take2 comes before take10. Hidden files and stores are skipped."""

    def hidden(name: str) -> bool:
        return name.startswith((".", "~$")) or name in _STORE_FOLDERS

    def order(file: Path) -> tuple[list[str], Path]:
        words = re.split(r"(\d+)", unicodedata.normalize("NFC", str(file)).casefold())
        return [word.zfill(20) if word.isdecimal() else word for word in words], file

    files = [
        file
        for file in folder.rglob("*")
        if _is(file, *SUFFIXES) and not any(map(hidden, file.relative_to(folder).parts))
    ]
    return sorted((file for file in files if not file.is_dir()), key=order)


def _sources(folder: Path, files: list[Path]) -> dict[str, Path | list[Path]]:
    """Each recording's name, and its file or its OpenPose frames."""
    videos: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for file in files:
        if _is(file, ".json"):
            videos[file.parent, video_of(file)].append(file)
    videos = {video: frames for video, frames in videos.items() if any(map(is_openpose, frames))}
    first_frames = {frames[0]: video for video, frames in videos.items()}
    later_frames = {frame for frames in videos.values() for frame in frames[1:]}
    per_folder = Counter(parent for parent, _ in videos)
    stems = Counter(file.with_suffix("") for file in files)
    sources: dict[str, Path | list[Path]] = {}
    for file in files:
        source: Path | list[Path] = file
        place = file if stems[file.with_suffix("")] > 1 else file.with_suffix("")
        if file in later_frames:
            continue
        if file in first_frames:
            parent, prefix = first_frames[file]
            source = videos[parent, prefix]
            alone = per_folder[parent] == 1 and (
                parent != folder or not prefix or len(source) == len(files)
            )
            place = parent if alone else parent / prefix
        name = folder.resolve().name if place == folder else place.relative_to(folder).as_posix()
        name = unicodedata.normalize("NFC", name)
        if sources.setdefault(name, source) is not source:
            raise InputError(f"{folder}: two recordings would be called {name}: rename one")
    return sources


def _read_unless_other(file: Path, options: ReadOptions) -> Dataset | None:
    """None for what belongs beside recordings: a sheet of labels, or an AMASS subject's build."""
    try:
        return read_file(file, options)
    except InputError:
        if _is(file, ".npz") and amass.is_shape_only(file):
            return None
        if _is(file, ".csv", ".tsv") and file.stat().st_size and find_events_table(file):
            return None
        raise


def _renamed(part: Dataset, name: str) -> Dataset:
    several = len(part.recordings) > 1
    recordings = tuple(
        dataclasses.replace(r, name=f"{name}/{r.name}" if several else name)
        for r in part.recordings
    )
    return dataclasses.replace(part, recordings=recordings)
