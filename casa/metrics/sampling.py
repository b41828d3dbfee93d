"""Seeded samples that keep the metrics' cost linear in the recordings and in their frames."""

from itertools import combinations

import numpy as np

MAX_PAIRS = 64 * 63 // 2
FEWEST_PARTNERS = 16
LONG = 1000  # frames
MAX_QUERIES = 6_000
MAX_LOOKUPS = 64_000  # of nearest frames, shared out among the pairs
FEWEST_ROUND_TRIPS, FEWEST_RANKED = 16, 128  # for one pair
EXACT_WARP_CELLS = 512 * 512
SEED = 20220621  # never the run's seed: every model meets the same pairs, frames and crops


def pairs(count: int, frames: float = 0) -> list[tuple[int, int]]:
    """Unordered pairs of recordings. In a sample, each recording has equally many partners.

    A metric whose cost grows faster than the recordings' length gives their mean `frames`.
    """
    most = min(MAX_PAIRS, int(MAX_PAIRS * (LONG / max(frames, 1)) ** 2))
    if count * (count - 1) // 2 <= most or count <= FEWEST_PARTNERS + 1:
        return list(combinations(range(count), 2))
    ring = np.random.default_rng(SEED).permutation(count).tolist()
    reach = max(FEWEST_PARTNERS // 2, most // count)
    return [(ring[i], ring[i - step]) for i in range(count) for step in range(1, reach + 1)]


def queries(count: int) -> np.ndarray:
    """The frames whose neighbours are looked up. Neighbouring frames are alike, so space them."""
    taken = min(count, MAX_QUERIES)
    return (2 * np.arange(taken) + 1) * count // (2 * taken)
