"""The layouts of events.csv: a column for each event, a row for each, or a row for each step.

A layout takes the rows one by one, each as its cells by the lower-case name of their column.
"""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from casa.data.dataset import Recording, check_events
from casa.data.marks import Named, numbered, with_marks
from casa.data.table import BLANKS, tidy
from casa.errors import InputError

Cells = Mapping[str, str]
Labelled = tuple[list[Recording], dict[str, Any]]
"""The recordings with their labels, and the fields of the dataset that name those."""

_NUMBER = re.compile(r"[+-]?(\d{1,12}([.,]\d+)?|[.,]\d+)(e[+-]?0?\d)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_SECONDS = re.compile(r"(.*?)[ _]?(\((s|sec|seconds)\)|\[(s|sec|seconds)\]|(?<=time)[ _]s)")
_IN_SECONDS = re.compile(r"(.+?)(?:[ _]?[(\[](?i:s|sec|seconds)[)\]]|_s|[ _](?i:sec|seconds))")


def key_of(text: str) -> str:
    return tidy(text).casefold()


def number_in(cell: str) -> float:
    """NaN for a cell that is no plain number."""
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else np.nan


class Layout(ABC):
    one_row_each = False

    def __init__(self, columns: Mapping[str, str]) -> None:
        """`columns` gives the header's spelling of each column that may hold labels."""
        self.columns = columns

    @property
    def unused(self) -> list[str]:
        return []

    @abstractmethod
    def read(self, recording: Recording, cells: Cells, line: int) -> None: ...

    @abstractmethod
    def apply(self, recordings: Iterable[Recording]) -> Labelled:
        """The rows' labels take the place of any that the recordings came with."""


def layout_of(columns: Mapping[str, str]) -> Layout:
    for layout in (Long, Steps):
        if layout.NAME in columns and all(_Moment(columns, *m).found for m in layout.MOMENTS):
            return layout(columns)
    return Wide(columns)


class Wide(Layout):
    one_row_each = True

    def __init__(self, columns: Mapping[str, str]) -> None:
        super().__init__(columns)
        self._events: dict[str, np.ndarray] = {}
        self._timed = {key: _IN_SECONDS.fullmatch(name) for key, name in columns.items()}
        self._names = tuple(m[1] if (m := self._timed[key]) else columns[key] for key in columns)

    def read(self, recording: Recording, cells: Cells, line: int) -> None:
        advice = (
            "Every column but recording, subject, action, split, fps and notes is an event. For "
            "seconds, put (s) after its name, as in `start (s)`. For events that recur, use the "
            "columns recording, event, and time or frame"
        )
        frames = np.array(
            [
                _timed_frame(name, cells[key], recording)
                if self._timed[key]
                else _frame(name, cells[key], advice)
                for key, name in self.columns.items()
            ]
        )
        check_events(frames, len(recording), self._names)
        self._events[recording.name] = frames

    def apply(self, recordings: Iterable[Recording]) -> Labelled:
        if not self.columns:
            return list(recordings), {}
        labelled = [replace(r, events=self._events.get(r.name), marks=None) for r in recordings]
        return labelled, {"event_names": self._names, "mark_names": ()}


class _Listed(Layout):
    """Each row names an event or a step, and gives its moments."""

    NAME: str
    MOMENTS: tuple[tuple[str, str], ...]
    """For each moment, the column that gives it in frames and the one that gives it in seconds."""

    def __init__(self, columns: Mapping[str, str]) -> None:
        super().__init__(columns)
        self.moments = [_Moment(columns, *names) for names in self.MOMENTS]
        self.rows: dict[str, list[tuple[list[int], str, int]]] = defaultdict(list)
        """By recording: each row's frames, name and line."""
        self._spellings: dict[str, str] = {}

    @property
    def unused(self) -> list[str]:
        used = {self.NAME, *(key for moment in self.moments for key in moment.found)}
        return [name for key, name in self.columns.items() if key not in used]

    def read(self, recording: Recording, cells: Cells, line: int) -> None:
        name = cells[self.NAME]
        frames = [moment.frame(recording, cells) for moment in self.moments]
        if max(frames) < 0:
            return
        if not name:
            raise InputError(f"the row names no {self.NAME}")
        self.check(recording, name, frames)
        name = self._spellings.setdefault(key_of(name), name)
        self.rows[recording.name].append((frames, name, line))

    def check(self, recording: Recording, name: str, frames: list[int]) -> None:
        for frame in frames:
            check_events(np.array([frame]), len(recording), (name,))

    def listed(self, recordings: Sequence[Recording]) -> list[Named]:
        return [[(at[0], name) for at, name, _ in self.rows[r.name]] for r in recordings]


class Long(_Listed):
    NAME, MOMENTS = "event", (("frame", "time"),)

    def keep(self, own: Mapping[str, Named]) -> None:
        """A recording with no row keeps its file's own events, of the kinds that the rows name."""
        for recording, events in own.items():
            known = ((at, self._spellings.get(key_of(name))) for at, name in events)
            self.rows[recording] = self.rows[recording] or [([at], n, 0) for at, n in known if n]

    def apply(self, recordings: Iterable[Recording]) -> Labelled:
        recordings = list(recordings)
        labelled, fields = with_marks(recordings, self.listed(recordings))
        return labelled, fields | {"labelled_in_seconds": self.moments[0].seconds is not None}


class Steps(_Listed):
    NAME, MOMENTS = "step", (("start", "start_time"), ("end", "end_time"))

    def check(self, recording: Recording, name: str, frames: list[int]) -> None:
        start, end = frames
        if min(frames) < 0:
            raise InputError(f"{name} needs both its start and its end")
        if end < start:
            raise InputError(f"{name} ends at frame {end}, before it starts at frame {start}")
        super().check(recording, name, frames)
        for (first, last), other, line in self.rows[recording.name]:
            # A step may start on the frame on which the last one ends.
            clash = first < start < last or start < first < end or start == first
            if clash and (frames, name) != ([first, last], other):
                raise InputError(
                    f"{name} (frames {start}-{end}) overlaps {other} ({first}-{last}) "
                    f"on line {line}"
                )

    def apply(self, recordings: Iterable[Recording]) -> Labelled:
        names, labelled = numbered(self.listed(recordings := list(recordings))), []
        for recording in recordings:
            phases, rows = np.full(len(recording), -1), sorted(self.rows[recording.name])
            for (start, end), name, _ in rows:
                phases[start : end + 1] = names[name]
            own = phases if rows else None
            labelled.append(replace(recording, phases=own, events=None, marks=None))
        return labelled, {"phase_names": tuple(names), "event_names": (), "mark_names": ()}


class _Moment:
    """The columns that give one moment of a row: in frames, in seconds, or both."""

    def __init__(self, columns: Mapping[str, str], frames: str, seconds: str) -> None:
        self.frames = frames if frames in columns else None
        units = (_SECONDS.fullmatch(key) for key in columns)
        with_unit = (unit[0] for unit in units if unit and unit[1] in (seconds, frames))
        self.seconds = seconds if seconds in columns else next(with_unit, None)
        self.found = [key for key in (self.frames, self.seconds) if key]
        self._advice = f"For seconds, call the column {seconds}"

    def frame(self, recording: Recording, cells: Cells) -> int:
        """-1 where the cells are empty."""
        frame = _frame(self.frames, cells[self.frames], self._advice) if self.frames else -1
        if not self.seconds or (cell := cells[self.seconds]).lower() in BLANKS:
            return frame
        if frame >= 0 and not recording.fps:
            return frame
        timed = _timed_frame(self.seconds, cell, recording)
        if frame >= 0 and abs(frame - number_in(cell) * (recording.fps or 0)) >= 1:
            raise InputError(
                f"{self.frames} is {frame}, but {cell} s is frame {timed}: correct or empty one"
            )
        return frame if frame >= 0 else timed


def _timed_frame(column: str, cell: str, recording: Recording) -> int:
    if cell.lower() in BLANKS:
        return -1
    if not (seconds := number_in(cell)) >= 0:
        raise InputError(f"{column}: {cell[:40]!r} is not a number of seconds like 1.25")
    if not recording.fps:
        raise InputError(
            f"{recording.name} states no frame rate, so {column} gives no frame: add a column fps"
        )
    return round(min(seconds * recording.fps, 1e15))


def _frame(column: str, cell: str, advice: str) -> int:
    if cell.lower() in BLANKS:
        return -1
    if not (frame := number_in(cell)).is_integer() or _THOUSANDS.fullmatch(cell):
        raise InputError(f"{column}: {cell[:40]!r} is not a plain frame number like 1250. {advice}")
    if frame < -1:
        raise InputError(f"{column} (frame {int(frame)}) is before the first frame, 0")
    return int(min(frame, 1e15))
