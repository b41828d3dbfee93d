"""The body of a pose table: its numbers, and the cells that name joints and people."""

import re
from itertools import chain, islice
from typing import Any

import numpy as np

from casa.data.readers import clock
from casa.data.readers.columns import Columns, confidence_column
from casa.data.readers.detections import drop_unsure
from casa.data.readers.units import METRES
from casa.data.table import Numbers, Row, Sheet, check_width
from casa.errors import InputError

_IMAGE = re.compile(r"(\d{1,15})\.(?:png|jpe?g)$", re.IGNORECASE)
_NAMES = ("joint", "part", "person")


class Rows:
    """With `ragged`, a row may end early, and may go on with whole markers that have no name."""

    def __init__(self, table: Sheet, columns: Columns, ragged: bool = False) -> None:
        self.columns, roles = columns, dict(columns.roles)
        first = list(islice(table.rows, 1))
        if not first:
            raise InputError("there are no rows under the header")
        worded = [role for role in _NAMES if role in roles]
        if ":" in dict(enumerate(first[0].cells)).get(roles.get("time", -1), ""):
            worded.append("time")  # a time of day
        self._texts_at = {role: roles.pop(role) for role in worded}
        self._numeric = [index for fields in columns.joints.values() for index in fields.values()]
        self._numeric += roles.values()
        self.lines: list[int] = []
        self.texts: dict[str, list[str]] = {role: [] for role in worded}
        values = self._at_once(table, first[0])
        if values is None:
            values = self._one_by_one(table._replace(rows=chain(first, table.rows)), ragged)
        self._values = values
        self._roles = {role: values[:, index] for role, index in roles.items()}
        if "time" in worded and (seconds := clock.seconds_of_day(self.texts["time"])) is not None:
            self._roles["time"] = seconds

    def _at_once(self, table: Sheet, first: Row) -> np.ndarray | None:
        """The values of a table as programs write it, or None if some row needs a closer look."""
        text, mark, width = table.text, table.delimiter, len(first.cells)
        needed = max([*self._numeric, *self._texts_at.values()])
        if first.after_empty or width <= needed or any(first.cells[len(table.header.cells) :]):
            return None
        lines = text.rstrip("\n").split("\n")[first.line - 1 :]
        if not all(lines):
            return None
        used = {*self._numeric, *self._texts_at.values()}
        spare = [at for at in range(min(width, len(table.header.cells))) if at not in used]
        if spare and '"' in "".join(lines):  # a quoted cell may hold a delimiter
            return None
        try:
            values = self._load(lines, mark, spare)
        except ValueError:
            if not all(line.strip(mark + " ") for line in lines):
                return None
            try:
                values = self._load([_filled(line, mark) for line in lines], mark, spare)
            except ValueError:
                return None
        self.lines = list(range(first.line, first.line + len(lines)))
        beyond = values[:, len(table.header.cells) :]
        return values if len(values) == len(lines) and np.isnan(beyond).all() else None

    def _load(self, lines: list[str], mark: str, spare: list[int]) -> np.ndarray:
        """A column of names gets the number of each name, which `texts` then spells out."""
        seen: dict[int, dict[str, int]] = {at: {} for at in self._texts_at.values()}
        converters: dict[Any, Any] = {
            at: lambda cell, own=own: own.setdefault(cell, len(own)) for at, own in seen.items()
        }
        converters |= dict.fromkeys(spare, len)  # any number will do
        values = np.loadtxt(lines, np.float64, None, mark, converters, ndmin=2)
        for role, at in self._texts_at.items():
            names = list(seen[at])
            if not all(re.fullmatch(r"(?!nan$)[\w:.-]+( [\w:.-]+)*", n, re.ASCII) for n in names):
                raise ValueError("a name needs tidying")
            self.texts[role] = [names[code] for code in values[:, at].astype(int).tolist()]
        return values

    def _one_by_one(self, table: Sheet, ragged: bool) -> np.ndarray:
        header, roles, numeric = table.header, self.columns.roles, self._numeric
        titles = [header.cells[index] for index in numeric]
        needed = max([*numeric, *self._texts_at.values()])
        numbers, values = Numbers(table.delimiter), []
        self.lines, self.texts = [], {role: [] for role in self.texts}
        for row in table.rows:
            if row.cells == header.cells:  # repeated where files were joined
                continue
            if not self.lines and "time" in roles and set(row.cells) == {"-"}:  # a row of no units
                continue
            if not ragged or sum(map(bool, row.cells[len(header.cells) :])) % 3:
                check_width(row, header)
            if row.after_empty and self.lines and "frame" not in roles and not self.is_long:
                raise InputError(
                    f"the empty row before line {row.line} may be a frame with no detection, or "
                    "nothing: add a frame column, write nan in the row, or delete it"
                )
            cells = row.cells + [""] * needed if ragged or len(row.cells) == 1 else row.cells
            if len(cells) <= needed:
                raise InputError(
                    f"line {row.line}: {len(cells)} cells under a header of {len(header.cells)}; "
                    "is the file cut short?"
                )
            if "frame" in roles and (image := _IMAGE.search(cells[roles["frame"]])):
                cells[roles["frame"]] = image[1]
            values.append(numbers.read(row.line, [cells[index] for index in numeric], titles))
            self.lines.append(row.line)
            for role, at in self._texts_at.items():
                self.texts[role].append(cells[at])
        numbers.finish()
        if not values:
            raise InputError("there are no rows under the header")
        result = np.full((len(values), needed + 1), np.nan)
        result[:, numeric] = values
        return result

    @property
    def is_long(self) -> bool:
        return "" in self.columns.joints

    def points(self, least: float) -> np.ndarray:
        """[rows, joints, dims], in metres where a column names its unit."""
        columns = self.columns
        indices = [fields[axis] for fields in columns.joints.values() for axis in columns.axes]
        points = self._values.take(indices, 1)
        if columns.units:
            points *= [METRES.get(columns.units.get(index, ""), 1.0) for index in indices]
        points = points.reshape(len(points), len(columns.joints), -1)
        if len(self._numeric) == len(indices) + len(self._roles):
            return points
        sure = [confidence_column(fields) for fields in columns.joints.values()]
        confidence = self._values[:, [at or 0 for at in sure]]
        return drop_unsure(points, np.where([at is None for at in sure], np.nan, confidence), least)

    def times(self) -> tuple[np.ndarray | None, str]:
        """Each row's time, and the role that names its unit."""
        role = next((role for role in reversed(clock.SECONDS) if role in self._roles), "time")
        return self._roles.get(role), role

    def frame_numbers(self) -> np.ndarray | None:
        frames = self._roles.get("frame")
        if frames is None:
            return None
        if (bad := ~(np.abs(frames) < 1e15) | (frames != np.round(frames))).any():
            raise InputError(f"line {self.lines[bad.argmax()]}: the frame must be a whole number")
        return frames.astype(np.int64)

    def codes(self, role: str) -> tuple[np.ndarray, list[str]]:
        """Each row's joint or person as a number, and the names in order of appearance."""
        if role not in self.texts:
            return np.zeros(len(self.lines), int), [""]
        known: dict[str, tuple[int, str]] = {}
        codes = [known.setdefault(t.casefold(), (len(known), t))[0] for t in self.texts[role]]
        return np.array(codes), [text for _, text in known.values()]


def _filled(line: str, mark: str) -> str:
    """With nan in its empty cells."""
    empty, filled = 2 * mark, f"{mark}nan{mark}"
    return f"{mark}{line}{mark}".replace(empty, filled).replace(empty, filled)[1:-1]
