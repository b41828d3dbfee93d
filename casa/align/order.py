"""Whether recordings show each of their steps once, and all in the same order."""

from collections.abc import Sequence

import numpy as np

from casa.align.flexible import Clip, Match
from casa.align.timeline import Track, evenly
from casa.align.warp import Points, carry

_MOST_PAIRS = 32
_FAR = 0.15  # of a recording's action
_MOST_STRAYS = 0.2
_MOSTLY = 2 / 3


def in_one_order(tracks: Sequence[Track]) -> bool:
    """A poorly trained model strays too, but the flexible alignment then gains nothing by jumps."""
    return stray_share(tracks) <= _MOST_STRAYS or _ordered_share(tracks) > _MOSTLY


def _ordered_share(tracks: Sequence[Track]) -> float:
    return float(np.mean([Match(Clip(a.z), Clip(b.z)).route.in_order for a, b in _pairs(tracks)]))


def _pairs(tracks: Sequence[Track]) -> Sequence[tuple[Track, Track]]:
    return evenly(list(zip(tracks, [*tracks[1:], tracks[0]], strict=True)), _MOST_PAIRS)


def stray_share(tracks: Sequence[Track]) -> float:
    """The share of the action that looks most like a moment far from the one that DTW gives it.

    A step that is repeated has look-alikes elsewhere, and one that is moved has its match there.
    """
    centre = tracks[0].z.mean(0)
    shares = []
    for own, other in _pairs(tracks):
        a, b = (Points(track.z, centre, np.float32, track.activity) for track in (own, other))
        warped = carry(a.warp(b)[0], np.arange(len(a))).round().astype(int)
        # Squared, so that a long wait does not add up to as much as the action.
        progress = np.cumsum(b.weights**2) / np.sum(b.weights**2)
        far = np.abs(progress[warped] - progress[a.nearest(b)]) > _FAR
        shares.append(np.average(far, weights=a.weights**2))
    return float(np.mean(shares))
