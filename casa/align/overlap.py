"""Telling whether one of two recordings covers only part of the other."""

import numpy as np

from casa.align.warp import Points

# (cost against the whole's, share covered): the more a part covers, the better it must fit.
_ENOUGH = ((0.65, 0.7), (0.4, 0.95))
_FRAMES = 1_000  # longer recordings are thinned, both alike


def is_partial(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether one embedding fits a part of the other far better than it fits the whole.

    In doubt the answer is no: a free end lets a path skip whatever is hard to match.
    """
    stride = -(-max(len(a), len(b)) // _FRAMES)
    first, second = (Points(embedding[::stride], a.mean(0)) for embedding in (a, b))
    whole, whole_cost = first.warp(second)
    fits = []
    for inner, outer in ((first, second), (second, first)):
        path, cost = inner.warp(outer, inside=True)
        fits.append((cost / len(path), (np.ptp(path[:, 1]) + 1) / len(outer)))
    cost, coverage = min(fits)
    return any(
        cost < ratio * whole_cost / len(whole) and coverage < most for ratio, most in _ENOUGH
    )
