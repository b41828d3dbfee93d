"""The text that motion capture programs export: a header of their own, then a table of markers."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from casa.data.dataset import Recording, distinct
from casa.data.problems import NoMotion
from casa.data.readers import clock
from casa.data.readers.columns import Columns
from casa.data.readers.detections import to_recording
from casa.data.readers.markers import labelled
from casa.data.readers.pose_rows import Rows
from casa.data.readers.units import in_metres
from casa.data.table import BLANKS, Row, Sheet, find_table
from casa.errors import InputError
from casa.util import limits


@dataclass(frozen=True)
class Export:
    name: str
    mark: str
    """A pattern for a line near the top that only this format has."""
    heading: str
    """The first cell of the row at which the header ends, but for rows that hold no numbers."""
    names_row: int | None = None
    """The header row with each marker's name above its X. Without one, the heading lists them."""
    facts_below: bool = False
    """Whether a fact stands below its key, and not beside it. The keys follow."""
    rate: tuple[str, ...] = ()
    frames: str = ""
    markers: str = ""
    unit: str = ""
    usual_unit: str = ""
    section: str = ""
    """The title of the markers' table, in a file of several tables."""
    other: str = ""
    """A pattern for a header that announces something else than markers."""
    kinds: tuple[str, ...] = ()
    """The kinds of point that the row above the names may give, the best first."""
    event: str = ""
    """A pattern for an event's line, in which ¦ is the delimiter and … the text of a cell."""


TRC = Export(
    "TRC",
    mark="PathFileType",
    heading=r"Frame ?#?",
    facts_below=True,
    rate=("DataRate",),
    frames="NumFrames",
    markers="NumMarkers",
    unit="Units",
)
EXPORTS = (
    TRC,
    Export(
        "Vicon Nexus",
        mark=r"(Trajectories|Devices|Events|Joints|Model Outputs|Segments)\W*\n\W*[\d.]+\W*$",
        heading="Frame",
        names_row=2,
        facts_below=True,
        rate=("Trajectories",),
        unit="X",
        usual_unit="mm",
        section="Trajectories",
        event=r"(?P<subject>…)¦(?P<side>Left|Right|General)¦(?P<label>…)¦(?P<seconds>\d…)",
    ),
    Export(
        "OptiTrack Motive",
        mark=r"Format Version\W+1\b",
        heading="Frame",
        names_row=2,
        rate=("Export Frame Rate", "Capture Frame Rate"),
        frames="Total Exported Frames",
        unit="Length Units",
        kinds=("Marker", "Bone", "Bone Marker", "Rigid Body Marker", "Rigid Body"),
    ),
    Export(
        "Qualisys",
        mark="NO_OF_FRAMES",
        heading="MARKER_NAMES",
        rate=("FREQUENCY",),
        frames="NO_OF_FRAMES",
        markers="NO_OF_MARKERS",
        usual_unit="mm",
        other=r"DATA_INCLUDED\W+(?!3D)\w",
        event=r"EVENT¦(?P<label>…)¦(?P<frame>\d+)",
    ),
)
_TOP = 600  # characters
_MOST_HEADER_ROWS = 2000  # Qualisys has one for each event
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)
_MARKS = re.compile(
    "|".join(f'^[ \t"]*(?P<n{at}>{export.mark})' for at, export in enumerate(EXPORTS)),
    re.IGNORECASE | re.MULTILINE,
)


class _Marker(NamedTuple):
    name: str
    column: int


def export_of(text: str) -> Export | None:
    match = _MARKS.search(text, 0, _TOP)
    return EXPORTS[int(str(match.lastgroup)[1:])] if match else None


def read_export(name: str, text: str, export: Export) -> tuple[Recording, list[clock.Event]]:
    if export.other and re.search(export.other, text[:10_000]):
        raise NoMotion(f"this {export.name} file holds no 3D markers")
    own, spaced = _with_tabs(_own_part(text, export), export)
    table, header, first = _header(own, export)
    facts = _facts(header, export)
    if not (rates := [key for key in export.rate if key.lower() in facts]):
        raise InputError(f"the {export.name} header gives no frame rate at {export.rate[0]}")
    rate = _number(facts, rates[0])
    declared = int(_number(facts, export.frames))
    if export.names_row is None:
        markers, leading, notes = _listed(header, first, export, _number(facts, export.markers))
    else:
        (markers, notes), leading = _aligned(header, export, facts), 2
    width = max(len(table.header.cells), markers[-1].column + 3)
    kept, left_out = labelled([marker.name for marker in markers])
    joints = distinct([markers[at].name for at in kept])
    limits.check_recording(declared, len(joints))

    columns, titles = Columns(), ["Frame", "Time", *[""] * width][:width]
    for joint, at in zip(joints, kept, strict=True):
        column = markers[at].column
        columns.joints[joint] = {axis: column + n for n, axis in enumerate("xyz")}
        titles[column : column + 3] = (f"{joint} {axis}" for axis in "XYZ")
    if leading:
        columns.roles = {"frame": 0} | ({} if export.section else {"time": 1})
    rows = Rows(table._replace(header=Row(header[-1].line, titles)), columns, ragged=not spaced)
    frames = _frames(rows, rate)
    # Writers leave off the cells of trailing gaps, so only an unended short row is a cut one.
    last_line = own.rpartition("\n")[2]
    cut = len(last_line.strip()) > 0 and last_line.count(table.delimiter) < markers[-1].column + 2
    held = max(len(frames), int(np.ptp(frames)) + 1)
    if declared > held and not cut:
        raise InputError(
            f"it is cut short: the header declares {declared} frames, it holds {held}. "
            f"If you removed rows, correct {export.frames}"
        )
    limits.check_declared(declared or held, held - cut)
    points = in_metres(rows.points(0), facts.get(export.unit.lower(), export.usual_unit))
    recording = to_recording(name, frames, points, joints, rate or None, notes + left_out)
    return recording, _events(text, table.delimiter, export, rate, int(frames[0]))


def _own_part(text: str, export: Export) -> str:
    """The markers' header and table, on the lines on which the file has them."""
    title = rf"{export.section}\W*$" if export.section else export.mark
    start = re.search(rf'^[ \t"]*{title}', text, re.IGNORECASE | re.MULTILINE)
    if not start and export.section:
        raise NoMotion(f"this {export.name} file has no {export.section}")
    if not start:
        raise InputError(f"not a {export.name} file: it does not start with {export.mark}")
    own = text[start.start() :]
    if export.section and (end := re.search(r'\n"?[A-Z][A-Za-z ]+"?[,;\t]*\n', own)):
        own = own[: end.start() + 1]
    return "\n" * text.count("\n", 0, start.start()) + own


def _with_tabs(text: str, export: Export) -> tuple[str, bool]:
    """Scripts write TRC with spaces for tabs. An empty cell cannot be seen in such a row."""
    if export is not TRC or re.search(r'(?im)^\W*Frame ?#?"?\s*[,;|]', text[:100_000]):
        return text, False
    lines = text.split("\n")
    spaced = [at for at, line in enumerate(lines) if "\t" not in line and line.strip()]
    for at in spaced:
        lines[at] = "\t".join(lines[at].split())
    return "\n".join(lines), any(at > 5 and lines[at].count("\t") > 1 for at in spaced)


def _header(text: str, export: Export) -> tuple[Sheet, list[Row], list[Row]]:
    """The table, all the rows of its header, and its first rows of numbers."""
    heading = re.compile(export.heading, re.IGNORECASE)
    table = find_table(text, lambda cells: bool(heading.fullmatch(cells[0])), _MOST_HEADER_ROWS)
    header = [*table.above, table.header] if table else []
    for row in table.rows if table else ():
        words = [cell for cell in row.cells if cell.lower() not in BLANKS]
        if table and (not words or any(map(_NUMBER.fullmatch, words))):
            first = [row, *islice(table.rows, 1)]
            return table._replace(rows=chain(first, table.rows)), header, first
        header.append(row)
    raise InputError(f"the {export.name} header is cut short or damaged, or has no rows under it")


def _facts(header: list[Row], export: Export) -> dict[str, str]:
    """The header's values, by their keys in lower case."""
    facts: dict[str, str] = {}
    for row, below in pairwise(header):
        keys, values = row.cells, below.cells if export.facts_below else row.cells[1:]
        words = [" ".join(cells).split() for cells in (keys, values)]
        if export.facts_below and keys[0] and values[0] and len(words[1]) >= len(words[0]):
            keys, values = words  # padded with tabs, they do not line up
        for key, value in zip(keys, values, strict=False):
            if key and value:
                facts.setdefault(key.lower(), value)
    return facts


def _number(facts: dict[str, str], key: str) -> float:
    with suppress(ValueError):
        if 0 <= (value := float(facts.get(key.lower(), "0").replace(",", "."))) < np.inf:
            return value
    raise InputError(f"the header gives {facts[key.lower()][:40]!r} for {key}, which is no number")


def _listed(
    header: list[Row], first: list[Row], export: Export, stated: float
) -> tuple[list[_Marker], int, list[str]]:
    """From a list of names: the markers, the number of columns before them, and notes."""
    row = next(row for row in header if re.fullmatch(export.heading, row.cells[0], re.IGNORECASE))
    names = row.cells[2 if export is TRC else 1 :]
    while names and not names[-1]:
        names = names[:-1]
    width = max(max(at for at, cell in enumerate(each.cells) if cell) + 1 for each in first)
    in_threes = all(name in ("", names[at - at % 3]) for at, name in enumerate(names))
    names = names[::3] if in_threes and export is TRC else [name for name in names if name]
    if not names or (len(names) < stated and not (in_threes and len(names) > 1)):
        raise InputError(f"line {row.line}: {len(names)} names for {stated:g} markers")
    names += [""] * int(min(stated, limits.MAX_FRAMES) - len(names))
    leading = 2 if export is TRC or width % 3 == 2 else 0
    leading += ":" in "".join(first[0].cells[2:3])  # a timecode
    columns = [at for at, cell in enumerate(header[-1].cells) if re.search(r"[ _]X$", cell)]
    if header[-1] is not row and len(columns) == len(names):
        leading = columns[0]
    elif export is not TRC and width > leading + 3 * len(names):
        raise InputError(
            f"line {first[0].line}: {width} values for {len(names)} markers: "
            "export it again with the column header"
        )
    else:
        columns = [leading + 3 * at for at in range(len(names))]
    unnamed = (width - columns[-1] - 3) // 3 if export is TRC else 0
    notes = ["markers that its header does not name were left out"] * (unnamed > 0)
    return list(map(_Marker, names, columns)), leading, notes


def _aligned(
    header: list[Row], export: Export, facts: dict[str, str]
) -> tuple[list[_Marker], list[str]]:
    """From names that stand above their columns: the markers, and notes."""
    at = next(at for at, row in enumerate(header) if row.cells[0].lower() == "frame")
    if export.names_row is None or at <= export.names_row:
        raise InputError(f"the {export.name} header has no row of names: export it with its header")
    axes = [cell.upper() for cell in header[at].cells]
    kinds, names, measures = (
        header[row].cells + [""] * len(axes)
        for row in (export.names_row - 1, export.names_row, at - 1)
    )
    columns = [column for column in range(len(axes)) if axes[column : column + 3] == [*"XYZ"]]
    notes = []
    if export.kinds:
        kinds = [kind.title() for kind in kinds]
        columns = [column for column in columns if measures[column].lower() == "position"]
        named = [columns[at] for at in labelled([names[column] for column in columns])[0]]
        counts = {kind: [kinds[column] for column in named].count(kind) for kind in export.kinds}
        # A prop's few markers must not win over a skeleton's bones.
        best = next(kind for kind in counts if 2 * counts[kind] >= max(counts.values()))
        if best == "Bone" and facts.get("coordinate space", "").lower() == "local":
            raise InputError("its bones are in local coordinates: export them in global ones")
        if others := [kind for kind in counts if counts[kind] and kind != best]:
            notes = [f"its points of type {best} were read, and not {' or '.join(others)}"]
        columns = [column for column in columns if kinds[column] == best]
    if not columns or not (export.kinds or 3 * len(columns) == sum(map(axes.count, "XYZ"))):
        raise InputError(f"line {header[at].line}: each position needs its columns X, Y and Z")
    return [_Marker(names[column], column) for column in columns], notes


def _frames(rows: Rows, rate: float) -> np.ndarray:
    """By the frame numbers, unless only the times show skipped frames or a lowered rate."""
    numbers, (times, _) = rows.frame_numbers(), rows.times()
    count = np.arange(len(rows.lines))
    if numbers is None:
        return count
    steps = np.diff(numbers)
    if len(set(steps.tolist())) == 1 and times is not None and (np.diff(times) > 0).all():
        timed = clock.frames_by_time(times)
        if abs(timed[-1] - (times[-1] - times[0]) * rate) < 0.05 * timed[-1]:
            return numbers[0] + timed
    return numbers if (steps > 0).all() else count


def _events(
    text: str, delimiter: str, export: Export, rate: float, first: int
) -> list[clock.Event]:
    if not export.event:
        return []
    mark = re.escape(delimiter)
    pattern = export.event.replace("¦", f'"?{mark}"?').replace("…", f'[^{mark}"\n]*')
    events = []
    for match in re.finditer(f'\n"?{pattern}', text):
        cells = {key: cell.strip() for key, cell in match.groupdict().items()}
        if "frame" in cells:
            elapsed = float(cells.pop("frame")) - 1
        else:
            elapsed = _number({"time": cells.pop("seconds")}, "Time") * rate
        events.append(clock.event_at(elapsed, first, **cells))
    return events
