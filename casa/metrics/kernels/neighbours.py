"""Nearest frames, and the compiled loops that the metrics need."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import DTypeLike

from casa.align.warp import BLOCK_CELLS, Points


def as_points(embeddings: Sequence[np.ndarray], dtype: DTypeLike = np.float64) -> list[Points]:
    centre = embeddings[0].mean(axis=0, dtype=np.float64)
    return [Points(embedding, centre, dtype) for embedding in embeddings]


def nearest_in(
    recordings: Sequence[Points], targets: np.ndarray, asked: Sequence[tuple[Points, np.ndarray]]
) -> list[np.ndarray]:
    """For each (points, frames) asked, the nearest frames of the recording `targets[i]`.

    All that is asked of one recording makes one product.
    """
    found = [np.empty(0, dtype=np.int64)] * len(asked)
    order = np.argsort(targets, kind="stable")
    for own in np.split(order, 1 + np.flatnonzero(np.diff(targets[order]))):
        parts = [asked[index][0].rows[asked[index][1]] for index in own]
        rows, columns = np.concatenate(parts), recordings[targets[own[0]]].columns
        height = max(128, BLOCK_CELLS // columns.shape[1])
        blocks = (rows[start : start + height] @ columns for start in range(0, len(rows), height))
        nearest = np.concatenate([block.argmin(axis=1) for block in blocks])
        for index, part in zip(own, np.split(nearest, np.cumsum([*map(len, parts)])), strict=False):
            found[index] = part
    return found


def nearest_of_others(
    points: np.ndarray, owners: np.ndarray, asked: np.ndarray, count: int
) -> np.ndarray:
    """For each asked point, the `count` nearest with another owner, nearest first; then -1."""
    gallery, probes = as_points([points, points[asked]], np.float32)
    found = np.full((len(asked), count), -1)
    row = 0
    for block in probes.squared_distances(gallery):
        rows = slice(row, row + len(block))
        _rank_others(block, owners[asked[rows]], owners, found[rows])
        row += len(block)
    return found


def mutual_nearest(a: Points, b: Points) -> tuple[np.ndarray, np.ndarray]:
    """The nearest frame of b for each of a, and of a for each of b, from one matrix."""
    forward = []
    backward = np.zeros(len(b), dtype=np.int64)
    least = np.full(len(b), np.inf, dtype=a.rows.dtype)
    row = 0
    for block in a.squared_distances(b):
        forward.append(block.argmin(axis=1))
        _lower_columns(block, row, least, backward)
        row += len(block)
    return np.concatenate(forward), backward


@njit(cache=True, nogil=True)
def _lower_columns(block: np.ndarray, first_row: int, least: np.ndarray, rows: np.ndarray) -> None:
    for i in range(block.shape[0]):
        for j in range(block.shape[1]):
            if block[i, j] < least[j]:
                least[j] = block[i, j]
                rows[j] = first_row + i


@njit(cache=True, nogil=True)
def tau_b(matches: np.ndarray, size: int) -> float:
    """Tau-b between 0, 1, 2, ... and `matches` in [0, size); 0 if they are all the same."""
    tree = np.zeros(size + 1, dtype=np.int64)  # a Fenwick tree that counts the matches so far
    seen = np.zeros(size, dtype=np.int64)
    concordant = ties = 0
    for match in matches:
        node = match
        while node > 0:
            concordant += int(tree[node])
            node -= node & -node
        ties += int(seen[match])
        seen[match] += 1
        node = match + 1
        while node <= size:
            tree[node] += 1
            node += node & -node
    total = len(matches) * (len(matches) - 1) // 2
    if ties == total:
        return 0.0
    return (2 * concordant + ties - total) / np.sqrt(float(total) * (total - ties))


@njit(cache=True, nogil=True)
def _rank_others(
    distances: np.ndarray, row_owners: np.ndarray, column_owners: np.ndarray, found: np.ndarray
) -> None:
    """Fill each row of `found` with its nearest columns that have another owner, nearest first."""
    last = found.shape[1] - 1
    least = np.empty(last + 1, dtype=distances.dtype)
    for i in range(len(distances)):
        least[:] = np.inf
        bar = least[last]
        for j in range(distances.shape[1]):
            distance = distances[i, j]
            if distance < bar and column_owners[j] != row_owners[i]:
                place = last
                while place > 0 and least[place - 1] > distance:
                    least[place], found[i, place] = least[place - 1], found[i, place - 1]
                    place -= 1
                least[place], found[i, place] = distance, j
                bar = least[last]
