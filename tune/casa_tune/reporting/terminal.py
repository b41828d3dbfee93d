"""The report for a terminal, in colour and within its width, or as plain text for a file."""

import io
import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from casa_tune.reporting.model import Report
from casa_tune.reporting.notes import descriptions, headline, notes
from casa_tune.reporting.tables import Table, tables

GAP = "  "
UNBOUNDED = 1_000_000
BOLD, DIM = Style(bold=True), Style(dim=True)
COLOURS = {"better": Style(color="green"), "worse": Style(color="red")}


def show(report: Report, metrics: Sequence[str] = (), console: Console | None = None) -> None:
    console = console or Console()
    console.print(Text(headline(report), BOLD), soft_wrap=True)
    console.print(Text("\n".join([*descriptions(report), ""])), soft_wrap=not console.is_terminal)
    show_tables(tables(report, metrics), console)
    console.print(Text("\n".join(["", *notes(report)])), soft_wrap=not console.is_terminal)


def show_tables(shown: Sequence[Table], console: Console | None = None) -> None:
    """Cells are padded here: rich's tables cut figures to fit, and take seconds on a big grid."""
    console = console or Console()
    width = console.width if console.is_terminal else UNBOUNDED
    lines: list[list[Segment]] = []
    for table in shown:
        lines += [[], [Segment(table.title, BOLD)], *_lines(table, width)]
        for note in table.note.splitlines():
            lines += [[Segment(GAP + line)] for line in textwrap.wrap(note, width - len(GAP))]
    console.print(
        Segments(each for line in lines[1:] for each in (*line, Segment.line())), crop=False
    )


def as_text(report: Report, metrics: Sequence[str] = ()) -> str:
    text = io.StringIO()
    show(report, metrics, Console(file=text, force_terminal=False, force_jupyter=False))
    return text.getvalue()


def _lines(table: Table, width: int) -> Iterator[list[Segment]]:
    margins = table.margins()
    body, footer = (
        [[*map(_padded, row, margins)] for row in part] for part in (table.body, table.footer)
    )
    widths = [max(map(cell_len, own)) for own in zip(table.header, *body, *footer, strict=True)]

    def line(row: list[str], columns: list[int], style: Style | None = None) -> list[Segment]:
        shown = [column for column in columns if row[column]]
        segments = []
        for column in (column for column in columns if column <= max(shown, default=-1)):
            text, padding = row[column], " " * (widths[column] - cell_len(row[column]))
            if table.align[column] == "r":
                text = padding + text
            else:
                text += padding
            text = text.rstrip() if column == shown[-1] else text
            colour = COLOURS.get(row[column]) if table.header[column] == "verdict" else None
            segments.append(Segment(GAP + text, colour or style))
        return segments

    for index, columns in enumerate(_fitting(widths, width)):
        rule = line(["-" * size for size in widths], columns, DIM)
        yield from [[]] if index else []
        yield from (line(table.header, columns), rule)
        for place, row in enumerate(body):
            yield line(row, columns, BOLD if place == table.best else None)
        yield from [rule] if footer else []
        yield from (line(row, columns) for row in footer)


def _padded(cell: str, margin: str) -> str:
    if not cell or not margin:
        return cell
    mean, sign, half = cell.partition(" ± ")
    return mean + (sign + half).ljust(len(margin))


def _fitting(widths: list[int], limit: int) -> list[list[int]]:
    """The columns in groups that fit side by side, each led by the first."""
    groups = [[0]]
    for column in range(1, len(widths)):
        needed = sum(widths[each] + len(GAP) for each in (*groups[-1], column))
        if needed > limit and len(groups[-1]) > 1:
            groups.append([0])
        groups[-1].append(column)
    return groups
