"""Lengths in metres, and frame rates."""

import numpy as np

from casa.errors import InputError

METRES = {"m": 1.0, "dm": 0.1, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}
_NO_LENGTH = ("", "px", "pixel")
_SPELLED = {
    "meter": "m",
    "metre": "m",
    "centimeter": "cm",
    "centimetre": "cm",
    "millimeter": "mm",
    "millimetre": "mm",
    "inch": "in",
    "inche": "in",
    "feet": "ft",
}


def in_metres(positions: np.ndarray, unit: str) -> np.ndarray:
    """Positions whose file names no unit stay as they are."""
    name = unit.strip().lower().removesuffix("s")
    name = _SPELLED.get(name, name)
    if name not in METRES and name not in _NO_LENGTH:
        raise InputError(f"unknown unit {unit!r}: use one of {', '.join(METRES)}")
    return positions * METRES.get(name, 1.0)


def frame_rate(frames: float, seconds: float) -> float | None:
    """Rounded, so that a frame time of 0.0333333 gives 30."""
    return float(f"{frames / seconds:.5g}") if 0 < seconds < np.inf else None
