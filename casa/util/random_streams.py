"""Random numbers keyed by seed, purpose and step, so that no draw depends on any other.

Arms that share a seed then share their weights, batches and noise, and a resumed run repeats.
"""

import zlib

import numpy as np


def generator(seed: int, purpose: str, step: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), step])
