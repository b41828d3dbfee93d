"""Seeded samples that keep all-pairs metrics linear in the number of recordings."""

from itertools import combinations

import numpy as np

ALL_PAIRS_UP_TO = 128
MAX_PAIRS = ALL_PAIRS_UP_TO * (ALL_PAIRS_UP_TO - 1) // 2
MAX_QUERIES = 20_000
SEED = 20220621  # never the run's seed: every model meets the same pairs, frames and crops


def pairs(count: int) -> list[tuple[int, int]]:
    """Unordered pairs of recordings. In a sample, each recording has equally many partners."""
    if count <= ALL_PAIRS_UP_TO:
        return list(combinations(range(count), 2))
    ring = np.random.default_rng(SEED).permutation(count).tolist()
    reach = max(1, MAX_PAIRS // count)
    return [(ring[i], ring[i - step]) for i in range(count) for step in range(1, reach + 1)]


def queries(count: int) -> np.ndarray:
    """The frames, in order, whose neighbours are looked up."""
    if count <= MAX_QUERIES:
        return np.arange(count)
    return np.sort(np.random.default_rng(SEED).choice(count, MAX_QUERIES, replace=False))
