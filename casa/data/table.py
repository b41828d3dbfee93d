"""Delimited text as spreadsheets save it: any usual delimiter, title rows and decimal commas."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from casa.errors import InputError
from casa.util import limits

BLANKS = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "–", "—"}
BLANKS |= {"-nan(ind)", "-1.#ind", "1.#qnan", "-1.#ind00", "1.#qnan0"}  # NaN, by older Windows C
_DELIMITERS = ",;\t|"
_TITLE_ROWS = 30
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_GROUPED = re.compile(r"-?[1-9]\d{0,2},\d{3}")


class Row(NamedTuple):
    line: int
    cells: list[str]
    after_empty: bool = False
    """Whether a row of nothing but delimiters came before this one."""


class Sheet(NamedTuple):
    header: Row
    rows: Iterator[Row]
    delimiter: str
    text: str
    above: list[Row]


def read_text(path: Path) -> str:
    limits.check_count("bytes of text", path.stat().st_size, limits.MAX_TEXT_BYTES)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError('not UTF-8 text: save it as UTF-8 ("CSV UTF-8" in Excel)') from None


def find_table(
    text: str, is_header: Callable[[list[str]], bool], within: int = _TITLE_ROWS
) -> Sheet | None:
    """The first header that some delimiter reveals, and the rows under it that are not empty."""
    found = []
    for delimiter in [each for each in _DELIMITERS if each in text] or ",":
        rows, above = _rows(text, delimiter), list[Row]()
        with suppress(InputError):  # a wrong delimiter can make nonsense of quotes
            for row in islice(rows, within):
                if is_header(row.cells):
                    found.append(Sheet(row, rows, delimiter, text, above))
                    break
                above.append(row)
    return max(found, key=lambda table: len(table.header.cells), default=None)


def workbook_texts(path: Path) -> list[str]:
    """Each sheet of an .xlsx file as CSV text, with the values of its formulas."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    limits.check_count("decompressed bytes", unpacked, limits.MAX_TEXT_BYTES)
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # some writers state the wrong ones
            return [to_csv(list(sheet.values)) for sheet in sheets]
    except (KeyError, SyntaxError) as error:
        raise InputError(f"damaged, or not an .xlsx file ({error})") from None


def tidy(text: str) -> str:
    """Text as it looks: one Unicode form, plain spaces, and nothing invisible."""
    words = unicodedata.normalize("NFKC", text).split()
    return "".join(filter(str.isprintable, " ".join(words))).strip()


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    lines = (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    after_empty = False
    try:
        for cells in reader:
            joined = "".join(cells)
            plain = joined.isascii() and joined.isprintable()
            cells = list(map(str.strip if plain else tidy, cells))
            if not any(cells):
                after_empty |= len(cells) > 1
            elif any(cells[1:]) or not cells[0].startswith("#"):
                yield Row(reader.line_num, cells, after_empty)
                after_empty = False
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from None


def check_width(row: Row, header: Row) -> None:
    if any(row.cells[len(header.cells) :]):
        raise InputError(
            f"line {row.line}: {len(row.cells)} cells under a header of {len(header.cells)}. "
            "Decimal commas need semicolons between the cells"
        )


class Numbers:
    """Reads one file's numbers, and holds it to one decimal mark."""

    def __init__(self, delimiter: str) -> None:
        self._comma_is_decimal = delimiter == ";"
        self._first: dict[str, tuple[int, str]] = {}

    def read(self, line: int, cells: Sequence[str], columns: Sequence[str]) -> np.ndarray:
        """The cells' values, NaN for a blank."""
        for mark in ".,":
            if mark not in self._first and mark in "".join(cells):
                self._first[mark] = line, next(cell for cell in cells if mark in cell)
        try:
            return np.array(cells, float)
        except ValueError:
            return np.array([self._one(line, *pair) for pair in zip(cells, columns, strict=True)])

    def finish(self) -> None:
        """Refuse the file if its commas may have been thousands separators."""
        if "," not in self._first:
            return
        line, cell = self._first[","]
        if "." in self._first:
            raise InputError(
                f"line {line} has {cell} but line {self._first['.'][0]} has {self._first['.'][1]}: "
                "use one decimal mark, and no thousands separators"
            )
        if not self._comma_is_decimal:
            raise InputError(
                f"line {line}: the comma in {cell} may mark decimals or thousands: "
                "use decimal points, and no thousands separators"
            )

    def _one(self, line: int, cell: str, column: str) -> float:
        if cell.lower() in BLANKS:
            return np.nan
        if "," in cell and not _GROUPED.fullmatch(cell):
            self._comma_is_decimal = True
        try:
            return float(cell.replace(",", ".").replace("−", "-"))
        except ValueError:
            raise InputError(
                f"line {line}, {column}: {cell[:40]!r} is not a plain number"
            ) from None


def as_text(cell: str) -> str:
    """Guard a cell that a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def from_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def to_csv(rows: Sequence[Sequence[object]]) -> str:
    out = io.StringIO()
    guarded = ([as_text(c) if isinstance(c, str) else c for c in row] for row in rows)
    csv.writer(out, lineterminator="\n").writerows(guarded)
    return out.getvalue()
