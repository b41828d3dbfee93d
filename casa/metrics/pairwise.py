"""Metrics over pairs of recordings, as fractions. Each pair is scored in both directions."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import DTypeLike

from casa.align.warp import Points, carry
from casa.metrics.sampling import pairs


def as_points(embeddings: Sequence[np.ndarray], dtype: DTypeLike = np.float64) -> list[Points]:
    centre = embeddings[0].mean(axis=0, dtype=np.float64)
    return [Points(embedding, centre, dtype) for embedding in embeddings]


def kendall_tau(embeddings: Sequence[np.ndarray]) -> float:
    frames = as_points([embedding[::2] for embedding in embeddings])
    taus = []
    for a, b in pairs(len(frames)):
        forward, backward = _mutual_nearest(frames[a], frames[b])
        taus += [_tau_b(forward, len(backward)), _tau_b(backward, len(forward))]
    return float(np.mean(taus))


def event_error(embeddings: Sequence[np.ndarray], events: np.ndarray, method: str) -> float | None:
    """`events` is [N, events]. A pair is scored on the events that both of its recordings have."""
    labelled = np.flatnonzero((events >= 0).any(axis=1)).tolist()
    events = events[labelled]
    frames = as_points([embeddings[index] for index in labelled])
    spans = [np.ptp(row[row >= 0]) or len(own) for row, own in zip(events, frames, strict=True)]
    errors = []
    for a, b in pairs(len(frames)):
        shared = (events[a] >= 0) & (events[b] >= 0)
        if not shared.any():
            continue
        in_a, in_b = events[a, shared], events[b, shared]
        if method == "dtw":
            path, _ = frames[a].warp(frames[b])
            to_b, to_a = carry(path, in_a), carry(path[:, ::-1], in_b)
        else:
            to_b = (frames[a].rows[in_a] @ frames[b].columns).argmin(axis=1)
            to_a = (frames[b].rows[in_b] @ frames[a].columns).argmin(axis=1)
        errors += [np.abs(to_b - in_b).mean() / spans[b], np.abs(to_a - in_a).mean() / spans[a]]
    return float(np.mean(errors)) if errors else None


def cycle_error(
    embeddings: Sequence[np.ndarray],
    crops: Sequence[Sequence[np.ndarray]],
    sources: Sequence[Sequence[np.ndarray]],
) -> float:
    """`crops[n][c]` embeds a crop of recording n, taken at the frames `sources[n][c]`."""
    both = as_points([*embeddings, *map(np.concatenate, crops)], np.float32)
    whole, cropped = both[: len(embeddings)], both[len(embeddings) :]
    truth = [np.concatenate(own) for own in sources]
    weights = [
        np.concatenate([np.full(len(source), 1 / len(source) / len(own)) for source in own])
        for own in sources
    ]
    errors = []
    for a, b in pairs(len(whole)):
        forward, backward = _mutual_nearest(whole[a], whole[b])
        for start, via, back in ((a, b, backward), (b, a, forward)):
            landed = back[cropped[start].nearest(whole[via])]
            errors.append(np.abs(landed - truth[start]) @ weights[start] / len(whole[start]))
    return float(np.mean(errors))


def _mutual_nearest(a: Points, b: Points) -> tuple[np.ndarray, np.ndarray]:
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
def _tau_b(matches: np.ndarray, size: int) -> float:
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
