"""TRC, the tab-separated marker format of Motion Analysis and OpenSim."""

from pathlib import Path

import numpy as np

from casa.data.dataset import Recording, distinct
from casa.data.readers.units import in_metres
from casa.data.table import Numbers, read_text
from casa.errors import InputError
from casa.util import limits

_LEADING = 2  # Frame# and Time
_HEADER_LINES = 5


def read_trc(path: Path) -> Recording:
    text = read_text(path)
    if not text.lstrip().lower().startswith("pathfiletype"):
        raise InputError("not a TRC file: it does not start with PathFileType")
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if len(lines) < _HEADER_LINES:
        raise InputError("the header is cut short")
    rate, declared, markers, unit = _header(lines[1][1], *lines[2])
    names = [name for name in _cells(lines[3][1])[_LEADING:] if name]
    if len(names) != markers:
        raise InputError(f"line {lines[3][0]}: {len(names)} names for {markers} markers")
    rows = lines[_HEADER_LINES:]
    limits.check_recording(max(declared, len(rows)), markers)
    columns = [f"{name} {axis}" for name in names for axis in "XYZ"]
    # Writers leave off the tabs of trailing gaps, so only an unended short row is a cut one.
    cut = rows and not text.endswith("\n") and len(_cells(rows[-1][1])) < _LEADING + len(columns)
    limits.check_declared(declared, len(rows) - bool(cut))

    numbers, values = Numbers("\t"), np.full((len(rows), len(columns)), np.nan)
    for frame, (number, line) in enumerate(rows):
        cells = _cells(line)[_LEADING:]
        if any(cells[len(columns) :]) or ("\t" not in line and 0 < len(cells) < len(columns)):
            raise InputError(f"line {number}: {len(cells)} values for {markers} markers")
        cells = cells[: len(columns)]
        values[frame, : len(cells)] = numbers.read(number, cells, columns[: len(cells)])
    numbers.finish()
    positions = in_metres(values.reshape(len(rows), markers, 3), unit)
    return Recording(path.stem, positions, distinct(names), rate or None)


def _header(keys: str, number: int, values: str) -> tuple[float, int, int, str]:
    fields = dict(zip(_cells(keys.lower()), _cells(values), strict=False))
    try:
        rate = float(fields["datarate"].replace(",", "."))
        return rate, int(fields["numframes"]), int(fields["nummarkers"]), fields.get("units", "")
    except (KeyError, ValueError):
        raise InputError(f"line {number} must give DataRate, NumFrames and NumMarkers") from None


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("\t" if "\t" in line else None)]
