"""Match the frames of two embedded recordings, flexibly, by time warping or by nearest neighbour.

A path is an integer array [P, 2] of (frame of a, frame of b).
"""

import numpy as np

from casa.align.flexible import Clip, Match
from casa.align.warp import BLOCK_CELLS, Points, carry, cheapest_path
from casa.errors import InputError

__all__ = ["METHODS", "align", "carry", "dtw"]

METHODS = ("flexible", "dtw", "nearest")


def dtw(cost: np.ndarray) -> np.ndarray:
    """The cheapest path from corner to corner of `cost` [N, M]; each cell on it counts once."""
    if cost.ndim != 2 or not cost.size:
        raise InputError(f"a cost matrix needs rows and columns, got shape {cost.shape}")
    if np.isnan(cost.min()):
        raise InputError("a cost matrix cannot hold NaN")
    height = max(1, BLOCK_CELLS // cost.shape[1])
    blocks = (
        np.ascontiguousarray(cost[start : start + height], dtype=np.float64)
        for start in range(0, len(cost), height)
    )
    return cheapest_path(blocks, np.ones(len(cost)), np.ones(cost.shape[1]), inside=False)[0]


def align(a: np.ndarray, b: np.ndarray, method: str = "dtw", partial: bool = False) -> np.ndarray:
    """Match embeddings `a` [N, E] and `b` [M, E].

    `flexible` follows steps that repeat, are skipped or come in another order, and has no row for
    a frame of `a` with no counterpart. With `partial`, one of them covers only part of the other,
    and a path by DTW or nearest neighbour spans that part.
    """
    if method not in METHODS:
        raise InputError(f"unknown alignment method {method!r}; use flexible, dtw or nearest")
    check_embeddings(a, b)
    if method == "flexible" and not partial:
        return Match(Clip(a), Clip(b)).path
    centre = a.mean(axis=0, dtype=np.float64)
    first, second = Points(a, centre), Points(b, centre)
    if not partial:
        return first.warp(second)[0] if method == "dtw" else _nearest_path(first, second)

    forward, forward_cost = first.warp(second, inside=True)
    backward, backward_cost = second.warp(first, inside=True)
    if forward_cost / len(forward) <= backward_cost / len(backward):
        return _nearest_path(first, second) if method == "nearest" else forward
    return (_nearest_path(second, first) if method == "nearest" else backward)[:, ::-1].copy()


def check_embeddings(a: np.ndarray, b: np.ndarray) -> None:
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[1] or not a.size or not b.size:
        raise InputError(f"cannot align embeddings of shapes {a.shape} and {b.shape}")
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        raise InputError("cannot align embeddings that hold NaN or infinity")


def _nearest_path(a: Points, b: Points) -> np.ndarray:
    return np.stack([np.arange(len(a)), a.nearest(b)], axis=1)
