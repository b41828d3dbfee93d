"""How sequences lie in the rows of a packed matrix."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from casa.batches.spans import Spans
from casa.util.lazy import Tensor


@dataclass(frozen=True)
class Packing:
    """The rows of n first views, padding, then the rows of their n second views, and padding."""

    view: Tensor  # int32 [rows], -1 for padding
    before: Tensor  # int32 [rows]: earlier frames in the view, which is the frame's number
    after: Tensor  # int32 [rows]: later frames in the view
    bounds: Tensor  # int32 [2n, 2]
    split: int  # the first row of the second views
    longest: int

    def all(self) -> Spans:
        return Spans(self.bounds, self.view, self.longest)

    def sides(self) -> tuple[Spans, Spans]:
        """The first and the second views, each counted in its own half of the rows."""
        pairs = len(self.bounds) // 2
        first = Spans(self.bounds[:pairs], self.view[: self.split], self.longest)
        owner = (self.view[self.split :] - pairs).clamp_min(-1)
        return first, Spans(self.bounds[pairs:] - self.split, owner, self.longest)


def lay_out(lengths: np.ndarray, split: int, rows: int) -> tuple[dict[str, Any], np.ndarray]:
    """The arrays of `Packing` for views of these lengths, and the mask of rows with a frame."""
    pairs = len(lengths) // 2
    stops = np.cumsum(lengths, dtype=np.int32)
    first_rows = stops[pairs - 1]
    stops[pairs:] += split - first_rows
    starts = (stops - lengths).astype(np.int32)
    runs = np.insert(lengths, [pairs, 2 * pairs], [split - first_rows, rows - stops[-1]])
    views = np.insert(np.arange(2 * pairs, dtype=np.int32), [pairs, 2 * pairs], -1)
    view = np.repeat(views, runs)
    real, row = view >= 0, np.arange(rows, dtype=np.int32)
    arrays = {
        "view": view,
        "before": (row - starts[view]) * real,
        "after": (stops[view] - 1 - row) * real,
        "bounds": np.stack([starts, stops], 1),
    }
    return arrays, real
