"""C3D markers, through ezc3d."""

import struct
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from casa.data.dataset import Recording, distinct
from casa.data.readers.units import in_metres
from casa.errors import InputError
from casa.util import limits

_BLOCK = 512
_MAGIC = 0x50
# processor: (byte order, the byte of a float that holds its sign)
_PROCESSORS = {84: ("<", 3), 85: ("<", 1), 86: (">", 0)}
_MODEL_OUTPUTS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS")


def read_c3d(path: Path) -> Recording:
    import ezc3d

    _check_size(path)
    try:
        content = ezc3d.c3d(str(path))
    except (OSError, RuntimeError, IndexError, ValueError) as error:
        raise InputError(f"not a readable C3D file: {error}") from None
    point = content["parameters"]["POINT"]
    positions = content["data"]["points"][:3].transpose(2, 1, 0)
    labels = _texts(point, "LABELS", *(f"LABELS{number}" for number in range(2, 6)))
    labels = labels[: positions.shape[1]]
    outputs = set(_texts(point, *_MODEL_OUTPUTS))  # stored as points, but no positions
    markers = [index for index, label in enumerate(labels) if label not in outputs]
    markers, notes = _one_person(labels, markers, positions)
    return Recording(
        path.stem,
        in_metres(positions[:, markers], "".join(_texts(point, "UNITS")[:1])),
        distinct([labels[index] for index in markers]),
        round(float(content["header"]["points"]["frame_rate"]), 3) or None,
        notes=notes,
    )


def _texts(group: Any, *names: str) -> list[str]:
    return [str(text).strip() for name in names if name in group for text in group[name]["value"]]


def _check_size(path: Path) -> None:
    """ezc3d reads a cut file without a word, and allocates whatever a header asks for."""
    size = path.stat().st_size
    with path.open("rb") as file:
        header = file.read(_BLOCK)
        if len(header) < 2 or header[1] != _MAGIC or header[0] < 1:
            raise InputError("not a C3D file")
        file.seek((header[0] - 1) * _BLOCK + 3)
        processor = file.read(1)
    if len(header) < _BLOCK or not processor or processor[0] not in _PROCESSORS:
        raise InputError("the C3D header is cut short or damaged")
    order, sign = _PROCESSORS[processor[0]]
    points, analogs, first, last = struct.unpack_from(f"{order}4H", header, 2)
    (data_block,) = struct.unpack_from(f"{order}H", header, 16)
    if not points:
        raise InputError("it holds no markers")
    value_bytes = 4 if header[12 + sign] & 0x80 else 2  # a negative scale means floats
    held = max(0, size - (data_block - 1) * _BLOCK) // ((4 * points + analogs) * value_bytes)
    limits.check_recording(held, points)
    limits.check_count("bytes", size, limits.MAX_TEXT_BYTES)
    limits.check_declared(last - first + 1, held)


def _one_person(
    labels: list[str], markers: list[int], positions: np.ndarray
) -> tuple[list[int], tuple[str, ...]]:
    """Of subjects that wear the same marker set, keep the one seen most. Props stay."""
    parts = {index: labels[index].rpartition(":") for index in markers}
    wearers = Counter(marker for _, _, marker in set(parts.values()))
    people = {subject for subject, _, marker in parts.values() if subject and wearers[marker] > 1}
    if len(people) < 2:
        return markers, ()
    seen = np.isfinite(positions[:, :, 0]).sum(0)
    chosen = max(sorted(people), key=lambda p: sum(seen[i] for i in markers if parts[i][0] == p))
    kept = [index for index in markers if parts[index][0] not in people - {chosen}]
    return kept, (f"{len(people)} people wear these markers; followed {chosen}",)
