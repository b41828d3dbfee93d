"""Knowing a recording by its content, whatever its name and however its numbers were rounded.

A fingerprint is the number of frames, a tolerance, and a few sums of the coordinates with fixed
random signs. Each sum differs between two recordings by about as much as their coordinates do.
Checkpoints store fingerprints, so the sums must never change.
"""

import hashlib
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

_SUMS = 12
_TOLERANCE = 1e-3  # of the skeleton's size: under two millimetres on a person
_PRECISION = 1e-5  # of the largest sum, which float32 holds with room to spare
_FRAMES, _WITHIN, _FIRST_SUM = range(3)


def fingerprints(recordings: Iterable[np.ndarray]) -> np.ndarray:
    """float32 [recordings, 14], from positions [frames, joints, dims]."""
    return np.array(list(map(_fingerprint, recordings)), np.float32).reshape(-1, _FIRST_SUM + _SUMS)


class Index:
    """Looks a fingerprint up among many."""

    def __init__(self, known: np.ndarray) -> None:
        self._order = known[:, _FIRST_SUM].argsort(kind="stable")
        self._known = known[self._order]
        self._keys = self._known[:, _FIRST_SUM].copy()

    def find(self, wanted: np.ndarray) -> np.ndarray:
        """The rows of the same recording."""
        key, within = wanted[_FIRST_SUM], wanted[_WITHIN]
        near = slice(
            self._keys.searchsorted(key - within), self._keys.searchsorted(key + within, "right")
        )
        distance = np.abs(self._known[near, _FIRST_SUM:] - wanted[_FIRST_SUM:]).max(1)
        same = (self._known[near, _FRAMES] == wanted[_FRAMES]) & (distance <= within)
        return self._order[near][same]


def _fingerprint(positions: np.ndarray) -> list[float]:
    frames = len(positions)
    values = np.where(np.isnan(positions), np.float64(0), positions).reshape(frames, -1)
    sums = ((_signs("frames", frames) @ values) * _signs("values", values.shape[1])).sum(1)
    sums /= values.size**0.5
    some = positions[:: 1 + frames // 8]
    extents = np.fmax.reduce(np.fmax.reduce(some, 1) - np.fmin.reduce(some, 1), 1, initial=0)
    size = np.sort(extents)[len(extents) // 2]
    return [frames, max(_TOLERANCE * size, _PRECISION * np.abs(sums).max()), *sums]


@lru_cache(maxsize=256)
def _signs(axis: str, count: int) -> np.ndarray:
    """int8 [sums, count]. They come from a hash, since NumPy's generators may change."""
    bits = np.frombuffer(hashlib.shake_128(axis.encode()).digest(_SUMS * count), np.int8) & 1
    return (2 * bits - 1).reshape(count, _SUMS).T
