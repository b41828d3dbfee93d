"""A recording as the poses that it passes through, whatever its tempo and its pauses."""

from typing import NamedTuple

import numpy as np
from numba import njit

REACH = 0.25  # of a keyframe, as a share of the embedding's spread
MOST_KEYFRAMES = 4_000


class Keyframes(NamedTuple):
    points: np.ndarray
    """float32 [K, E]: the mean of each run of frames that stay close together."""
    bounds: np.ndarray
    """int [K + 1]: keyframe k stands for the frames from bounds[k] up to bounds[k + 1]."""

    @classmethod
    def of(cls, embedding: np.ndarray, reach: float) -> "Keyframes":
        """A run ends at the first frame that is more than `reach` from its mean.

        The reach grows as far as it must to keep within MOST_KEYFRAMES.
        """
        frames = np.ascontiguousarray(embedding, np.float32)
        while len((runs := cls(*_runs(frames, reach))).points) > MOST_KEYFRAMES:
            reach *= 1.25
        return runs

    def places(self, frames: np.ndarray) -> np.ndarray:
        """Fractional keyframes: k at the start of keyframe k, and k + 1 at its end."""
        return np.interp(frames + 0.5, self.bounds, np.arange(len(self.bounds)))


@njit(cache=True, nogil=True, fastmath=True)
def _runs(frames: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    means = np.empty_like(frames)
    bounds = np.zeros(len(frames) + 1, np.int64)
    means[0], run = frames[0], 0
    for t in range(1, len(frames)):
        apart = np.float32(0)
        for e in range(frames.shape[1]):
            apart += (frames[t, e] - means[run, e]) ** 2
        if apart > reach * reach:
            run += 1
            means[run], bounds[run] = frames[t], t
        else:
            share = np.float32(1 / (t - bounds[run] + 1))
            for e in range(frames.shape[1]):
                means[run, e] += share * (frames[t, e] - means[run, e])
    bounds[run + 1] = len(frames)
    return means[: run + 1].copy(), bounds[: run + 2].copy()
