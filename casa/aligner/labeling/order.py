"""The order in which marks follow each other, where the labelled recordings all keep to one."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

_SKIP = 0.6  # the price of a mark that the order calls for and that was not found
_LOOK_BACK = 32  # candidates that may be dropped in a row


def cycle_of(sequences: Sequence[np.ndarray], kinds: int) -> np.ndarray | None:
    """Each kind's place [kinds] in the round that all `sequences` of kinds follow, or None."""
    steps = {step for sequence in sequences for step in pairwise(sequence.tolist())}
    following = dict(steps)
    if len(following) < len(steps):
        return None
    # An action that is shown once has a first mark, which nothing leads to.
    order = [min(set(range(kinds)) - set(following.values()), default=0)]
    while order[-1] in following and following[order[-1]] not in order:
        order.append(following[order[-1]])
    closed = following.get(order[-1], order[0]) == order[0]
    return np.argsort(order) if closed and len(order) == kinds else None


def in_order(places: np.ndarray, worth: np.ndarray, kinds: int) -> list[int]:
    """The candidates to keep: those worth most in all, less a price for each mark that is skipped.

    `places` are their places in the round, in time order. So a few marks that a chance likeness
    puts between two repetitions go, while a round that lacks one mark stays.
    """
    totals, before = worth.astype(float), np.full(len(places), -1)
    for index in range(1, len(places)):
        earlier = np.arange(max(0, index - _LOOK_BACK), index)
        offers = totals[earlier] - _SKIP * ((places[index] - places[earlier] - 1) % kinds)
        if offers.max() > 0:
            before[index] = earlier[offers.argmax()]
            totals[index] += offers.max()
    kept = [int(totals.argmax())] if len(totals) else []
    while kept and before[kept[-1]] >= 0:
        kept.append(int(before[kept[-1]]))
    return kept[::-1]
