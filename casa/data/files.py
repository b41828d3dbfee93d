"""The files of a data folder: which to read, and what to call the recording in each."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

from casa.data.events import find_events_table
from casa.data.problems import reading
from casa.data.readers.formats import SUFFIXES
from casa.data.readers.pose_json import is_openpose, video_of
from casa.errors import InputError
from casa.util import file_kinds

EVENTS_FILES = ("events.csv", "events.tsv", "events.xlsx")
UNREAD_EVENTS_FILES = ("events.xls", "events.xlsm", "events.ods", "events.numbers", "events.txt")
_STORE_FOLDERS = ("casa-store", "__MACOSX")

Source = Path | list[Path]
"""A recording's file, or its OpenPose frames."""


def files_read(folder: Path) -> list[Path]:
    """The recordings' files and the labels."""
    return list_folder(folder)[0]


def labelled_folder(path: Path) -> Path | None:
    """The folder around `path` that has an events.csv, and so is certain to be a dataset."""
    for sheet in (folder / name for folder in path.parents for name in EVENTS_FILES):
        if is_table_of_events(sheet):
            return sheet.parent
    return None


def is_table_of_events(path: Path) -> bool:
    with suppress(InputError), reading(path):
        return find_events_table(path) is not None
    return False


def list_folder(folder: Path) -> tuple[list[Path], dict[Path, str]]:
    """The files to read, and those that casa itself wrote, each with the name of its kind."""
    files, outputs = [], {}
    for file in _files_under(folder):
        kind = None
        with suppress(OSError):  # the file's reader will say what is wrong
            kind = None if file.name.lower() in EVENTS_FILES else file_kinds.kind_of(file)
        if kind and kind is not file_kinds.DATASET:
            outputs[file] = kind.name
        else:
            files.append(file)
    return files, outputs


def _files_under(folder: Path) -> list[Path]:
    """In natural order, so that take2 comes before take10. Hidden files and stores are skipped."""

    def hidden(name: str) -> bool:
        return name.startswith((".", "~$")) or name in _STORE_FOLDERS

    def order(file: Path) -> tuple[list[str], Path]:
        words = re.split(r"(\d+)", unicodedata.normalize("NFC", str(file)).casefold())
        return [word.zfill(20) if word.isdecimal() else word for word in words], file

    files = []
    for place, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not hidden(name)]
        parent = Path(place)
        files += [
            parent / name
            for name in names
            if not hidden(name)
            and (name.lower().endswith((*SUFFIXES, ".xlsx")) or name.lower() in UNREAD_EVENTS_FILES)
        ]
    return sorted(files, key=order)


def sources(folder: Path, files: list[Path]) -> dict[str, Source]:
    """By the name of each recording."""
    videos: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for file in files:
        if file.suffix.lower() == ".json":
            videos[file.parent, video_of(file)].append(file)
    videos = {video: frames for video, frames in videos.items() if any(map(is_openpose, frames))}
    first_frames = {frames[0]: video for video, frames in videos.items()}
    later_frames = {frame for frames in videos.values() for frame in frames[1:]}
    per_folder = Counter(parent for parent, _ in videos)

    def inside(path: Path) -> str:
        return "/".join(path.parts[len(folder.parts) :]) or folder.resolve().name

    stems = Counter(inside(file).rpartition(".")[0] for file in files)
    found: dict[str, Source] = {}
    for file in files:
        source: Source = file
        name = inside(file)
        if stems[stem := name.rpartition(".")[0]] == 1:
            name = stem
        if file in later_frames:
            continue
        if file in first_frames:
            parent, prefix = first_frames[file]
            source = videos[parent, prefix]
            alone = per_folder[parent] == 1 and (
                parent != folder or not prefix or len(source) == len(files)
            )
            name = inside(parent if alone else parent / prefix)
        name = unicodedata.normalize("NFC", name)
        if found.setdefault(name, source) is not source:
            raise InputError(f"{folder}: two recordings would be called {name}: rename one")
    return found
