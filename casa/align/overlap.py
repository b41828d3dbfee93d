"""The part of an action that a recording shows: the best run of keyframes that two clips share.

Only a step on in both recordings gains. So a path wins nothing by waiting on the last frame of a
recording that was cut short, or by picking likely frames out of noise.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from casa.align.flexible import Comparison

_EVEN, _EVEN_PER_MISFIT = 0.63, 0.38  # the cost of a match that neither gains nor loses
_ONE_SIDED, _TEMPO = 0.4, 0.01  # the share of a loss that a step in one recording bears; its toll
_OPEN_END = 0.6  # to begin or end where neither recording does
# How many keyframes beyond the overlap a moment may lie and still count as shown:
_CLOSE = 0.4  # always
_RESTING = 3.0  # if the other recording goes on for long enough
_PER_SPARE, _MOST_SPARE = 0.3, 5.0  # more, for each keyframe that the other has left over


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
        return cls(comparison, *_best_run(comparison.costs, even, _ONE_SIDED, _TEMPO, _OPEN_END))

    @property
    def spare(self) -> tuple[int, int]:
        """b's keyframes before the overlap, and after it."""
        return self.other_start, len(self.of.second.points) - self.other_stop

    def shows(self, frames: np.ndarray) -> np.ndarray:
        """For `frames` of a, whether b has their moments."""
        own, other = self.of.first.bounds, self.of.second.bounds
        places = self.of.first.places(frames)
        early = places < self.start
        beyond = np.maximum(self.start - places, places - self.stop)
        beyond -= np.minimum(_PER_SPARE * np.where(early, *self.spare), _MOST_SPARE)
        # The first and the last keyframe may be long pauses, which say nothing of the tempo.
        first, last = own[self.start + 1], own[self.stop - 1]
        other_first, other_last = other[self.other_start + 1], other[self.other_stop - 1]
        tempo = max(other_last - other_first, 1) / max(last - first, 1)
        needed = tempo * np.where(early, first - frames, frames - last)
        fits = needed < np.where(early, other_first, other[-1] - other_last)
        return beyond <= np.where(fits, _RESTING, _CLOSE)


@njit(cache=True, nogil=True)
def _best_run(
    costs: np.ndarray, even: float, one_sided: float, tempo: float, open_end: float
) -> tuple[float, int, int, int, int]:
    height, width = costs.shape
    scores, origins = np.full(width, -np.inf), np.zeros(width, np.int64)
    best, origin, end = -np.inf, 0, 0
    for i in range(height):
        corner, corner_origin, left, left_origin = -np.inf, 0, -np.inf, 0
        for j in range(width):
            gain = even - costs[i, j]
            aside = one_sided * min(gain, 0.0) - tempo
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
