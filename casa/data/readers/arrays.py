"""A bare .npy array: frames x joints x coordinates, perhaps with a confidence after them."""

from pathlib import Path

import numpy as np

from casa.data.dataset import Recording, as_positions, unnamed
from casa.data.readers.detections import MIN_CONFIDENCE, drop_unsure
from casa.util import limits

_MOST_CONFIDENCE = 2  # some estimators pass 1, and COCO's visibility is 0, 1 or 2
_PIXELS = 20  # a body this much wider than its last column's range is not in that column's unit


def read_array(path: Path, least: float | None = None) -> Recording:
    # Mapped, so that the shape is checked before any memory is taken.
    values: np.ndarray = np.lib.format.open_memmap(path, "r")
    notes = []
    if values.ndim == 3 and values.shape[2] in (3, 4) and values.dtype.kind == "f" and values.size:
        limits.check_recording(*values.shape[:2])
        last = values[..., -1]
        low, high = np.fmin.reduce(last, None), np.fmax.reduce(last, None)
        if low >= 0 and 0 < high <= _MOST_CONFIDENCE:
            if values.shape[2] == 4 or least is not None or _width(values) > _PIXELS * high:
                cutoff = MIN_CONFIDENCE if least is None else least
                values = drop_unsure(values[..., :-1], last, cutoff)
                notes = ["its last column is read as a confidence"]
            elif high <= 1 and np.mean(last > 0.5) > 0.6:
                notes = [
                    "its third column stays between 0 and 1, and is read as depth. If it is a "
                    "confidence, use `casa data convert --min-confidence 0.2`"
                ]
    positions = as_positions(values).copy()
    return Recording(path.stem, positions, unnamed(positions.shape[1]), notes=tuple(notes))


def _width(values: np.ndarray) -> float:
    plane = values[..., :2].astype(float)
    widths = (np.fmax.reduce(plane, 1) - np.fmin.reduce(plane, 1)).max(1)
    return float(np.median(widths[widths > 0])) if (widths > 0).any() else 0
