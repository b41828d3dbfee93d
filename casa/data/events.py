"""events.csv: a row per recording, with optional subject, action, split and fps, and its events."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from casa.data.dataset import Recording, check_events
from casa.data.problems import Problems, reading
from casa.data.readers.formats import SUFFIXES
from casa.data.table import BLANKS, Row, Sheet, check_width, find_table, from_text, read_text, tidy
from casa.errors import InputError

FIELDS = ("recording", "subject", "action", "split", "fps")
IGNORED = ("confidence", "source", "check", "note", "comment", "remark")
_NUMBER = re.compile(r"[+-]?\d{1,12}([.,]\d+)?(e[+-]?0?\d)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def find_events_table(path: Path) -> Sheet | None:
    return find_table(read_text(path), lambda cells: "recording" in map(_key, cells))


def apply_events(
    path: Path, recordings: Sequence[Recording], unreadable: Sequence[str] = ()
) -> tuple[list[Recording], tuple[str, ...]]:
    """The recordings with what the file says of them, and the names of the events.

    Rows for the `unreadable` recordings are passed over: they have a message already.
    """
    with reading(path):
        table = find_events_table(path)
        if table is None:
            raise InputError("no header row with a column called recording")
        fields, events = _columns(table.header)
        rows = list(table.rows)
    # The file's events take the place of any that the recordings came with.
    by_name = {r.name: dataclasses.replace(r, events=None) if events else r for r in recordings}
    names, problems = _Names([*by_name, *unreadable]), Problems()
    lines: dict[str, int] = {}
    spellings: dict[tuple[str, str], str] = {}
    for row in rows:
        with problems.at(path):
            check_width(row, table.header)
        cells = [from_text(cell) for cell in row.cells] + [""] * len(table.header.cells)
        with problems.at(path, row.line):
            name = names.find(cells[fields["recording"]])
            if lines.setdefault(name, row.line) != row.line:
                raise InputError(f"{name} has a row already, on line {lines[name]}")
            if name in by_name:
                changes = _described({f: cells[at] for f, at in fields.items()}, spellings)
                if events:
                    frames = np.array([_frame(event, cells[at]) for event, at in events.items()])
                    check_events(frames, len(by_name[name]), tuple(events))
                    changes["events"] = frames
                by_name[name] = dataclasses.replace(by_name[name], **changes)
    problems.check()
    return list(by_name.values()), tuple(events)


def _key(text: str) -> str:
    return tidy(text).casefold()


def _columns(header: Row) -> tuple[dict[str, int], dict[str, int]]:
    keys = [_key(cell) for cell in header.cells]
    for index, key in enumerate(keys):
        if key and key in keys[:index]:
            raise InputError(f"line {header.line}: the column {header.cells[index]} comes twice")
    fields = {key: index for index, key in enumerate(keys) if key in FIELDS}
    events = {
        from_text(header.cells[index]): index
        for index, key in enumerate(keys)
        if key
        and key not in FIELDS
        and key.removesuffix("s") not in IGNORED
        and not key.startswith("unnamed: ")
    }
    return fields, events


def _described(cells: dict[str, str], spellings: dict[tuple[str, str], str]) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for field, cell in cells.items():
        if field == "recording" or cell.lower() in BLANKS:
            continue
        if field == "fps":
            if not _NUMBER.fullmatch(cell):
                raise InputError(f"fps: {cell!r} is not a number")
            changes[field] = float(cell.replace(",", "."))
        elif field == "split":
            changes[field] = cell.lower()
        else:  # "Anna" and "anna" are one person, who must not land in two splits
            changes[field] = spellings.setdefault((field, _key(cell)), cell)
    return changes


def _frame(event: str, cell: str) -> int:
    if cell.lower() in BLANKS:
        return -1
    frame = float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else np.nan
    if not frame.is_integer() or _THOUSANDS.fullmatch(cell):
        raise InputError(
            f"{event}: {cell[:40]!r} is not a plain frame number like 1250. Every column but "
            f"{', '.join(FIELDS)} and notes is an event"
        )
    return int(frame)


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
                case [*several]:
                    raise InputError(f"{cell!r} could be {' or '.join(several)}")
        raise InputError(f"there is no file for the recording {cell!r}")


def _forms(name: str) -> list[str]:
    """Ever looser spellings. The last is for spreadsheets, which turn 0007 into 7."""
    path = PurePosixPath(_key(name).replace("\\", "/"))
    bare = path.with_suffix("") if path.suffix in SUFFIXES else path
    number = str(int(bare.name)) if re.fullmatch(r"\d{1,18}", bare.name) else bare.name
    return [name, str(path), str(bare), bare.name, number]
