"""Which events a recording shows, judged against how well the labelled ones match each other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from casa.align.flexible import Clip, Comparison
from casa.align.overlap import Overlap
from casa.align.route import misfit_of

_LEAST_SCORE = 0.5
_FAINT = 0.33  # of the usual score: too little for an overlap that leaves most of a recording out
_POOR = 0.25  # of the usual gain: under it, where an overlap ends says ever less
# Where one labelled recording is all there is to go by:
_MOST_MISFIT, _GAIN = 0.65, 0.25
_EXCESS, _KEPT = 0.6, 0.05  # of a reference's keyframes: how many spare ones are cut, and left


class Standard(NamedTuple):
    """What a true match is like. Without two labelled recordings, misfit and score are unknown."""

    misfit: float | None = None
    score: float | None = None
    gain: float = _GAIN

    @classmethod
    def of(cls, pairs: Sequence[Comparison]) -> "Standard":
        if not pairs:
            return cls()
        misfit = float(np.median([misfit_of(pair.costs) for pair in pairs]))
        overlaps = [Overlap.best(pair, misfit) for pair in pairs]
        score, gain = np.median([(each.score, each.gain) for each in overlaps], axis=0)
        return cls(misfit, max(score, _LEAST_SCORE), max(gain, 1e-3))

    def overlap(self, reference: Clip, clip: Clip) -> Overlap:
        pair = Comparison(reference, clip)
        if self.misfit is None:
            return Overlap.best(pair, min(misfit_of(pair.costs), _MOST_MISFIT))
        return Overlap.best(pair, self.misfit)

    def shown(self, overlap: Overlap, events: np.ndarray) -> np.ndarray:
        """Which of a reference's `events`, NaN where it lacks one, the other recording has."""
        matched = overlap.other_stop - overlap.other_start
        faint = _FAINT * (self.score or 0) if sum(overlap.spare) > matched else 0
        if overlap.score < _LEAST_SCORE + faint:
            return np.zeros(len(events), bool)
        return overlap.shows(events, max(0, _POOR - overlap.gain / self.gain) * matched)

    def weakness(self, overlaps: Sequence[Overlap]) -> float:
        """By what share the usual score exceeds that of these matches."""
        usual = self.score or self.gain * len(overlaps[0].of.costs)
        score = sorted(overlap.score for overlap in overlaps)[len(overlaps) // 2]
        return max(0.0, usual / max(score, _LEAST_SCORE) - 1)


def action_in(overlap: Overlap) -> slice:
    """A recording's frames, less what it has far more of than the reference, at either end."""
    count, bounds = len(overlap.of.costs), overlap.of.second.bounds
    before, after = (
        spare - own - int(_KEPT * count) if spare - own > _EXCESS * count else 0
        for spare, own in zip(overlap.spare, (overlap.start, count - overlap.stop), strict=True)
    )
    return slice(int(bounds[before]), int(bounds[len(bounds) - 1 - after]))
