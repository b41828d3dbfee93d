"""Arrays and a JSON header in one safetensors file, with a format version and a checksum."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from casa.errors import InputError

FORMAT_VERSION = 3
_HEADER, _CHECKSUM = "casa.header", "casa.checksum"


def dump(kind: str, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> bytes:
    text = json.dumps({"format": FORMAT_VERSION, "kind": kind, **header}, sort_keys=True)
    # The header is an array because safetensors reads its own metadata from files only.
    stored = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    stored[_HEADER] = np.frombuffer(text.encode(), np.uint8)
    return safetensors.numpy.save(stored | {_CHECKSUM: np.array([_checksum(stored)], np.int64)})


def load(kind: str, data: bytes, name: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and arrays that `dump` wrote. `name` stands for the file in messages."""
    try:
        arrays = safetensors.numpy.load(data)
        checksum = arrays.pop(_CHECKSUM)[0]
    except (safetensors.SafetensorError, KeyError):
        raise InputError(f"{name} is not a casa {kind}, or it is cut short") from None
    if checksum != _checksum(arrays):
        raise InputError(f"{name} is damaged: its checksum does not match")
    header = json.loads(arrays.pop(_HEADER).tobytes())
    if header["format"] > FORMAT_VERSION:
        raise InputError(
            f"{name} has format {header['format']}, and this casa reads up to {FORMAT_VERSION}: "
            "upgrade casa"
        )
    if header["kind"] != kind:
        raise InputError(f"{name} is a {header['kind']}, not a {kind}")
    return header, arrays


def _checksum(arrays: Mapping[str, np.ndarray]) -> int:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].tobytes(), checksum)
    return checksum
