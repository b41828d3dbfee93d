"""Dynamic time warping. Distances are made in blocks of rows, so it keeps a byte per pair."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, DTypeLike

from casa.errors import InputError

MAX_CELLS = 50_000 * 50_000
BLOCK_CELLS = 1 << 20
_DIAGONAL, _DOWN, _ACROSS = 0, 1, 2
# With free ends, the cheapest path would often park on the one frame that is most alike overall.
_PARKING_SURCHARGE = 0.5


class Points:
    """Embeddings [T, E], extended so that one matrix product gives squared distances.

    Points that are compared share one `centre` near their mean, which limits cancellation.
    In a warp, a step counts by the `weights` [T] of the frame that it moves on to; by the larger,
    if it moves on in both recordings.
    """

    def __init__(
        self,
        embedding: np.ndarray,
        centre: np.ndarray,
        dtype: DTypeLike = np.float64,
        weights: np.ndarray | None = None,
    ) -> None:
        self.weights = np.ones(len(embedding)) if weights is None else weights.astype(np.float64)
        self._points = np.subtract(embedding, centre, dtype=dtype)
        self._norms = np.einsum("te,te->t", self._points, self._points)

    def __len__(self) -> int:
        return len(self._points)

    @cached_property
    def rows(self) -> np.ndarray:
        return _extended(self._points, 1, self._norms, False)

    @cached_property
    def columns(self) -> np.ndarray:
        return _extended(self._points, -2, self._norms, True).T

    def squared_distances(self, other: "Points") -> Iterator[np.ndarray]:
        """The matrix [len(self), len(other)], in blocks of rows."""
        height = max(128, BLOCK_CELLS // len(other))
        for start in range(0, len(self), height):
            yield self.rows[start : start + height] @ other.columns

    def nearest(self, other: "Points") -> np.ndarray:
        """For each frame, the nearest frame of `other`."""
        return np.concatenate([block.argmin(axis=1) for block in self.squared_distances(other)])

    def warp(self, other: "Points", inside: bool = False) -> tuple[np.ndarray, float]:
        """The cheapest path by Euclidean distance, and its cost. `inside` frees `other`'s ends."""
        costs = (np.sqrt(np.abs(b, out=b), out=b) for b in self.squared_distances(other))
        return cheapest_path(costs, self.weights, other.weights, inside)


def carry(path: np.ndarray, frames: ArrayLike) -> np.ndarray:
    """Where `frames` of a fall in b: the mean of their matches, NaN for a frame off the path."""
    frames = np.asarray(frames, dtype=np.int64)
    counts = np.bincount(path[:, 0])
    sums = np.bincount(path[:, 0], weights=path[:, 1])
    means = np.divide(sums, counts, out=np.full(len(counts), np.nan), where=counts > 0)
    on_path = (frames >= 0) & (frames < len(means))
    return np.where(on_path, means.take(frames, mode="clip"), np.nan)


def cheapest_path(
    costs: Iterable[np.ndarray], rows: np.ndarray, columns: np.ndarray, inside: bool
) -> tuple[np.ndarray, float]:
    """`rows` and `columns` are the weights of the frames."""
    height, width = len(rows), len(columns)
    if height * width > MAX_CELLS:
        raise InputError(
            f"cannot warp {height:,} frames onto {width:,}: the limit is {MAX_CELLS:,} pairs of "
            "frames. Cut the recordings, or align by nearest neighbour"
        )
    steps = np.empty((height, width), dtype=np.uint8)
    # totals[j + 1] is the cheapest way to column j of the last row; totals[0] lies left of it.
    totals = np.full(width + 1, 0.0 if inside else np.inf)
    totals[0] = 0.0
    row = 0
    for block in costs:
        part = slice(row, row + len(block))
        _advance(block, rows[part], columns, totals, steps[part], _PARKING_SURCHARGE * inside)
        row += len(block)
    end = int(totals[1:].argmin()) if inside else width - 1
    return _trace(steps, end, inside), float(totals[end + 1])


def _extended(points: np.ndarray, factor: int, norms: np.ndarray, norms_last: bool) -> np.ndarray:
    extended = np.empty((len(points), points.shape[1] + 2), points.dtype)
    np.multiply(points, factor, out=extended[:, :-2])
    extended[:, -2], extended[:, -1] = (1, norms) if norms_last else (norms, 1)
    return extended


@njit(cache=True, nogil=True)
def _advance(
    cost: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    totals: np.ndarray,
    steps: np.ndarray,
    surcharge: float,
) -> None:
    for i in range(cost.shape[0]):
        corner, left, own = totals[0], np.inf, rows[i]
        totals[0] = np.inf
        for j in range(cost.shape[1]):
            diagonal = corner + cost[i, j] * (own if own > columns[j] else columns[j])
            corner = totals[j + 1]
            down = corner + cost[i, j] * (own * (1 + surcharge))
            across = left + cost[i, j] * columns[j]
            step = _DOWN if down < diagonal else _DIAGONAL
            best = down if down < diagonal else diagonal
            steps[i, j] = _ACROSS if across < best else step
            left = totals[j + 1] = across if across < best else best


@njit(cache=True, nogil=True)
def _trace(steps: np.ndarray, end: int, inside: bool) -> np.ndarray:
    i, j = steps.shape[0] - 1, end
    path = np.empty((i + j + 1, 2), dtype=np.int64)
    for position in range(len(path) - 1, -1, -1):
        path[position, 0], path[position, 1] = i, j
        if i == 0 and (inside or j == 0):
            break
        step = _ACROSS if i == 0 else _DOWN if j == 0 else steps[i, j]
        i -= step != _ACROSS
        j -= step != _DOWN
    return path[position:]
