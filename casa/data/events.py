"""events.csv or .xlsx: labels in one of three layouts, and subject, action, split and fps."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from casa.data.dataset import Recording
from casa.data.event_layouts import Cells, Labelled, Long, key_of, layout_of, number_in
from casa.data.marks import named_marks
from casa.data.merge import listed
from casa.data.problems import Problems, reading
from casa.data.readers.formats import SUFFIXES
from casa.data.table import (
    BLANKS,
    Row,
    Sheet,
    check_width,
    find_table,
    from_text,
    read_text,
    workbook_texts,
)
from casa.errors import InputError
from casa.skeleton.joint_names import fold

FIELDS = ("recording", "subject", "action", "split", "fps")
IGNORED = ("confidence", "source", "check", "note", "comment", "remark")
# Other names for a field's column, the likeliest first.
_SYNONYMS = {
    "recording": ("recording", "file", "filename", "video", "clip", "trial", "take"),
    "subject": ("subject", "subjectid", "participant", "participantid", "person", "athlete"),
}
# What people keep beside the events. These may hold numbers, but are no frames.
_NO_EVENT = re.compile(
    r"(trial|session|visit|attempt|rep|repetition|run|take)(n[or]|num|number|id)|trial|session|visit"
    r"|attempt|rep|repetition|id|n[or]|number|index|row|day|date|year|age|sex|gender|height|mass"
    r"|weight|bmi|group|condition|side|speed|load|score|rating|quality|duration|length"
    r"|(n|num|total)?frames|rater|annotator"
)


def find_events_table(path: Path) -> Sheet | None:
    texts = workbook_texts(path) if path.suffix.lower() == ".xlsx" else [read_text(path)]
    tables = (
        find_table(text, test) for test in (_names_recordings, _names_files) for text in texts
    )
    return next(filter(None, tables), None)


def _names_recordings(cells: list[str]) -> bool:
    return "recording" in map(key_of, cells)


def _names_files(cells: list[str]) -> bool:
    return sum(map(bool, cells)) > 1 and any(fold(cell) in _SYNONYMS["recording"] for cell in cells)


def apply_events(
    path: Path,
    recordings: Sequence[Recording],
    unreadable: Sequence[str] = (),
    mark_names: Sequence[str] = (),
) -> Labelled:
    """The recordings with what the file says of them, and the dataset's fields that it sets.

    Rows for the `unreadable` recordings are passed over: they have a message already.
    `mark_names` name the marks that the recordings' own files gave.
    """
    with reading(path):
        table = find_events_table(path)
        if table is None:
            raise InputError("no header row with a column called recording")
        keys = _keys(table.header)
        rows = list(table.rows)
    headings = zip(keys, map(from_text, table.header.cells), strict=True)
    columns = {key: name for key, name in headings if _holds_labels(key)}
    extras = [name for key, name in columns.items() if _is_extra(key)]
    layout = layout_of({key: name for key, name in columns.items() if name not in extras})
    by_name = {recording.name: recording for recording in recordings}
    names, problems, details = _Names([*by_name, *unreadable]), Problems(), _Details()
    padding = [""] * len(keys)
    cells = [dict(zip(keys, [*map(from_text, row.cells), *padding], strict=False)) for row in rows]

    def described(row: Row, own: Cells) -> str:
        name = names.find(own["recording"])
        if name in by_name and (changes := details.new(name, own, row.line)):
            by_name[name] = dataclasses.replace(by_name[name], **changes)
        return name

    # A time needs its recording's frame rate, which a later row may give.
    for row, own in zip(rows, cells, strict=True):
        with suppress(InputError):  # it comes again below, in its place among the problems
            described(row, own)
    lines: dict[str, int] = {}
    for row, own in zip(rows, cells, strict=True):
        with problems.at(path):
            check_width(row, table.header)
        with problems.at(path, row.line):
            name = described(row, own)
            if lines.setdefault(name, row.line) != row.line and layout.one_row_each:
                raise InputError(
                    f"{name} has a row already, on line {lines[name]}. For events that recur, use "
                    "the columns recording, event and frame"
                )
            if name in by_name:
                layout.read(by_name[name], own, row.line)
    problems.check()
    if isinstance(layout, Long):
        layout.keep({r.name: named_marks(r, mark_names) for r in recordings})
    labelled, fields = layout.apply(by_name.values())
    unused = [*extras, *layout.unused]
    notes = [f"{path.name}: the column {column} was passed over" for column in unused]
    pairs = zip(recordings, labelled, strict=True)
    if lost := listed(r.name for r, now in pairs if _lost_marks(r, now)):
        notes.append(f"{path.name} takes the place of the events in the files of {lost}")
    return labelled, fields | {"notes": tuple(notes)}


def _lost_marks(before: Recording, after: Recording) -> bool:
    return before.marks is not None and (
        after.marks is None or not np.array_equal(before.marks[:, 0], after.marks[:, 0])
    )


def _keys(header: Row) -> list[str]:
    keys, folded = [key_of(cell) for cell in header.cells], list(map(fold, header.cells))
    for field, synonyms in _SYNONYMS.items():
        if found := [folded.index(name) for name in synonyms if name in folded]:
            keys[found[0]] = field
    for index, key in enumerate(keys):
        if key and key in keys[:index]:
            raise InputError(f"line {header.line}: the column {header.cells[index]} comes twice")
    return keys


def _holds_labels(key: str) -> bool:
    known = key in FIELDS or key.removesuffix("s") in IGNORED
    return bool(key) and not known and not key.startswith("unnamed: ")


def _is_extra(key: str) -> bool:
    return bool(_NO_EVENT.fullmatch(fold(re.sub(r"[(\[].*|[ _](kg|cm|mm|years)$", "", key))))


class _Details:
    """The subject, action, split and frame rate that the rows give for each recording."""

    def __init__(self) -> None:
        self._spellings: dict[tuple[str, str], str] = {}
        self._given: dict[tuple[str, str], tuple[Any, int]] = {}

    def new(self, recording: str, cells: Cells, line: int) -> dict[str, Any]:
        """What this row says that no earlier row of the recording did."""
        changes = {}
        for field in FIELDS[1:]:
            if (cell := cells.get(field, "")).lower() in BLANKS:
                continue
            value = self._value(field, cell)
            earlier, at = self._given.setdefault((recording, field), (value, line))
            if earlier != value:
                raise InputError(f"{recording} has {field} {cell} here, but {earlier} on line {at}")
            if at == line:
                changes[field] = value
        return changes

    def _value(self, field: str, cell: str) -> Any:
        if field == "fps":
            if np.isnan(rate := number_in(cell)):
                raise InputError(f"fps: {cell!r} is not a number")
            return rate
        if field == "split":
            return cell.lower()
        # "Anna" and "anna" are one person, who must not land in two splits.
        return self._spellings.setdefault((field, key_of(cell)), cell)


class _Names:
    """Finds a recording as people write it: in any case, and with or without suffix or folder."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._by_form: dict[tuple[int, str], list[str]] = defaultdict(list)
        for name in names:
            for form in enumerate(_forms(name)):
                self._by_form[form].append(name)

    def find(self, cell: str) -> str:
        if not cell:
            raise InputError("the row names no recording")
        forms = _forms(cell)
        # A row that gives a folder must not match a file of that name in another.
        for form in enumerate(forms[:3] if "/" in forms[1] else forms):
            match self._by_form.get(form):
                case [name]:
                    return name
                case [*several] if (bare := cell.rpartition(".")[0]) in several:
                    return bare
                case [*several]:
                    raise InputError(f"{cell!r} could be {' or '.join(several)}")
        raise InputError(f"there is no file for the recording {cell!r}")


def _forms(name: str) -> list[str]:
    """Ever looser spellings. The last is for spreadsheets, which turn 0007 into 7."""
    path = PurePosixPath(key_of(name).replace("\\", "/"))
    bare = path.with_suffix("") if path.suffix in SUFFIXES else path
    number = str(int(bare.name)) if re.fullmatch(r"\d{1,18}", bare.name) else bare.name
    return [name, str(path), str(bare), bare.name, number]
