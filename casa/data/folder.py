"""A folder as a dataset: every recording under it, on shared joints, with its events."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from casa.data import files as folder_files
from casa.data import takes
from casa.data.dataset import Dataset, Recording
from casa.data.events import apply_events
from casa.data.files import EVENTS_FILES, UNREAD_EVENTS_FILES, Source, is_table_of_events
from casa.data.marks import named_marks, with_marks
from casa.data.merge import listed, merge
from casa.data.problems import NoMotion, Problems, reading
from casa.data.readers import amass, authors
from casa.data.readers.formats import SUFFIXES, ReadOptions, measured, read_part
from casa.data.readers.keypoints import with_layouts
from casa.data.readers.pose_json import read_openpose
from casa.errors import InputError
from casa.util import limits, progress

_LABEL_NAMES = {"event_names": "events", "mark_names": "marks", "phase_names": "phases"}


def read_folder(folder: Path, options: ReadOptions) -> Dataset:
    files, outputs = folder_files.list_folder(folder)
    notes = [f"{file.name} looks like {kind} and was passed over" for file, kind in outputs.items()]
    sheet, files = _events_sheet(folder, files, notes)
    problems = Problems()
    parts, unreadable = _read_parts(folder, files, options, problems, notes)
    recordings, fields = _with_own_marks(parts)
    recordings, named = with_layouts(recordings)
    single = {part.recordings[0].name for part in parts if len(part.recordings) == 1}
    recordings, versions = _with_takes_named(recordings, single)
    if sheet:
        with problems.at(sheet):
            own = fields.get("mark_names") or max((p.mark_names for p in parts), default=())
            recordings, given = apply_events(sheet, recordings, unreadable, own)
            notes += given.pop("notes")
            fields |= given
    problems.check()
    recordings = _one_for_each_take(recordings, versions, notes)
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
    return replace(dataset, notes=(*notes, *named, *dataset.notes))


def _events_sheet(
    folder: Path, files: list[Path], notes: list[str]
) -> tuple[Path | None, list[Path]]:
    """The table of events, and the files that may be recordings."""
    sheets = [file for file in files if file.name.lower() in EVENTS_FILES]
    workbooks = [file for file in sheets if file.suffix.lower() == ".xlsx"]
    if texts := [file for file in sheets if file not in workbooks]:  # most likely saved from them
        notes += [
            f"{file.name} was passed over, since there is {texts[0].name}" for file in workbooks
        ]
    chosen = texts or workbooks
    if len(chosen) > 1 or (chosen and chosen[0].parent != folder):
        found = ", ".join(map(str, chosen))
        raise InputError(f"{found}: a dataset has one events.csv, at the top of {folder}")
    motion = []
    for file in files:
        if file.suffix.lower() in SUFFIXES and file not in sheets:
            motion.append(file)
        elif not chosen and file.name.lower() in UNREAD_EVENTS_FILES:
            notes.append(f"{file.name} was passed over: save it as events.csv or events.xlsx")
        elif not chosen and is_table_of_events(file):
            notes.append(_misnamed(file))
    return next(iter(chosen), None), motion


def _misnamed(file: Path) -> str:
    return (
        f"{file.name} looks like a table of events, and was passed over: "
        f"casa reads only the one called events{file.suffix.lower()}"
    )


def _read_parts(
    folder: Path, files: list[Path], options: ReadOptions, problems: Problems, notes: list[str]
) -> tuple[list[Dataset], list[str]]:
    """A dataset for each file with motion in it, and the names of those that could not be read."""
    parts, unreadable, others = [], [], []
    pickled = [file for file in files if file.suffix.lower() == ".npy" and authors.is_authors(file)]
    if pickled:
        with problems.at(folder):
            parts.append(authors.read_authors(pickled, options.body_models))
    sources = folder_files.sources(folder, [file for file in files if file not in pickled])
    limits.check_count("recordings", len(sources), limits.MAX_RECORDINGS)
    for name, source in progress.shown(list(sources.items()), "Reading"):
        unreadable.append(name)
        file = source[0].parent if isinstance(source, list) else source
        with problems.at(file):
            if part := _read_unless_other(name, source, options):
                parts.append(_renamed(part, name))
            elif file.suffix.lower() in (".csv", ".tsv") and is_table_of_events(file):
                notes.append(_misnamed(file))
            else:
                others.append(file.name)
            unreadable.pop()
    if others:
        told = "holds no motion and was" if len(others) == 1 else "hold no motion and were"
        notes.append(f"{listed(others)} {told} passed over")
    return parts, unreadable


def _read_unless_other(name: str, source: Source, options: ReadOptions) -> Dataset | None:
    """None for what belongs beside recordings, such as forces or an AMASS subject's build."""
    if isinstance(source, list):
        return measured(read_openpose(name, source, options.min_confidence))
    try:
        return read_part(source, options)
    except NoMotion:
        return None
    except InputError:
        if source.suffix.lower() == ".npz" and amass.is_shape_only(source):
            return None
        raise


def _renamed(part: Dataset, name: str) -> Dataset:
    several = len(part.recordings) > 1
    if not several and part.recordings[0].name == name:
        return part
    recordings = tuple(
        replace(r, name=f"{name}/{r.name}" if several else name) for r in part.recordings
    )
    return replace(part, recordings=recordings)


def _with_own_marks(parts: list[Dataset]) -> tuple[list[Recording], dict[str, Any]]:
    """Each file numbers its kinds of mark in its own way. A dataset has one numbering."""
    recordings = [recording for part in parts for recording in part.recordings]
    ways = {(part.mark_names, part.event_names) for part in parts} - {((), ())}
    if len(ways) < 2 or any(events not in ((), marks) for marks, events in ways):
        return recordings, {}
    events = [named_marks(r, part.mark_names) for part in parts for r in part.recordings]
    return with_marks(recordings, events)


def _with_takes_named(
    recordings: list[Recording], single: set[str]
) -> tuple[list[Recording], list[dict[str, str]]]:
    """Finds the takes in several files: for each, its versions' names now, and as they came.

    Of walk.c3d and walk.trc, the version that is preferred becomes plain walk.
    """
    found = takes.same_takes([r for r in recordings if r.name in single])
    stems = Counter(_stem(r.name) for r in recordings)
    new = {}
    for take in found:
        stem = _stem(take[0].name)
        if sum(_stem(r.name) == stem for r in take) == stems[stem]:
            new[take[0].name] = stem
    renamed = [replace(r, name=new[r.name]) if r.name in new else r for r in recordings]
    return renamed, [{new.get(r.name, r.name): r.name for r in take} for take in found]


def _stem(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(SUFFIXES) else name


def _one_for_each_take(
    recordings: list[Recording], versions: list[dict[str, str]], notes: list[str]
) -> list[Recording]:
    by_name, choices = {r.name: r for r in recordings}, []
    for names in versions:
        one = takes.as_one([by_name[name] for name in names])
        by_name[one.name] = one
        others = [name for name in names if name != one.name]
        choices.append(f"{names[one.name]} (not {', '.join(names[name] for name in others)})")
        for name in others:
            del by_name[name]
    if choices:
        notes.append(f"a take in several files is one recording; casa took {listed(choices)}")
    return list(by_name.values()) if versions else recordings
