"""The part of an action that a recording shows: the best run of keyframes that two clips share.

Only a step on in both recordings gains. So a path wins nothing by waiting on the last frame of a
recording that was cut short, or by picking likely frames out of noise.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from casa.align.flexible import Comparison

_EVEN, _EVEN_PER_MISFIT = 0.66, 0.38  # the cost of a match that neither gains nor loses
_TEMPO = 0.01  # for a step in one recording alone
_OPEN_END = 1.2  # to begin or end where neither recording does
# How many keyframes beyond the overlap a moment may lie and still count as shown:
_CLOSE = 0.4  # always
_RESTING = 4.0  # if the other recording goes on for long enough


class Overlap(NamedTuple):
    """Keyframes `start` up to `stop` of a match `other_start` up to `other_stop` of b."""

    of: Comparison
    score: float
    start: int
    stop: int
    other_start: int
    other_stop: int

    @classmethod
    def best(cls, comparison: Comparison, misfit: float) -> "Overlap":
        """`misfit` is the usual cost of a true match between such recordings."""
        even = _EVEN + _EVEN_PER_MISFIT * misfit
        return cls(comparison, *_best_run(comparison.costs, even, _TEMPO, _OPEN_END))

    @property
    def gain(self) -> float:
        """The score for each keyframe: how well the two match where they do."""
        return self.score / min(self.stop - self.start, self.other_stop - self.other_start)

    @property
    def spare(self) -> tuple[int, int]:
        """b's keyframes before the overlap, and after it."""
        return self.other_start, len(self.of.second.points) - self.other_stop

    @property
    def build(self) -> np.ndarray:
        """How b's poses differ from a's throughout, as by the build of two people."""
        own = self.of.first.points[self.start : self.stop]
        other = self.of.second.points[self.other_start : self.other_stop]
        return other.sum(0) / np.float32(len(other)) - own.sum(0) / np.float32(len(own))

    def shows(self, frames: np.ndarray, slack: float) -> np.ndarray:
        """For `frames` of a, whether b has their moments, give or take `slack` keyframes."""
        own, other = self.of.first.bounds, self.of.second.bounds
        places = self.of.first.places(frames)
        early = places < self.start
        beyond = np.maximum(self.start - places, places - self.stop)
        # The first and the last keyframe may be long pauses, which say nothing of the tempo.
        first, last = own[self.start + 1], own[self.stop - 1]
        other_first, other_last = other[self.other_start + 1], other[self.other_stop - 1]
        tempo = max(other_last - other_first, 1) / max(last - first, 1)
        needed = tempo * np.where(early, first - frames, frames - last)
        fits = needed < np.where(early, other_first, other[-1] - other_last)
        return beyond <= slack + np.where(fits, _RESTING, _CLOSE)


@njit(cache=True, nogil=True)
def _best_run(
    costs: np.ndarray, even: float, tempo: float, open_end: float
) -> tuple[float, int, int, int, int]:
    height, width = costs.shape
    scores, origins = np.full(width, -np.inf), np.zeros(width, np.int64)
    best, origin, end = -np.inf, 0, 0
    for i in range(height):
        corner, corner_origin, left, left_origin = -np.inf, 0, -np.inf, 0
        for j in range(width):
            gain = even - costs[i, j]
            aside = min(gain, 0.0) - tempo
            score, source = gain - (open_end if i and j else 0.0), i * width + j
            if corner + gain > score:
                score, source = corner + gain, corner_origin
            corner, corner_origin = scores[j], origins[j]
            if corner + aside > score:
                score, source = corner + aside, corner_origin
            if left + aside > score:
                score, source = left + aside, left_origin
            scores[j] = left = score
            origins[j] = left_origin = source
            score -= open_end if i < height - 1 and j < width - 1 else 0.0
            if score > best:
                best, origin, end = score, source, i * width + j
    return best, origin // width, end // width + 1, origin % width, end % width + 1
