"""The global random generators, seeded for the length of a call into a user's code."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from casa.util.lazy import torch
from casa.util.random_streams import generator

_GENERATORS_IN_USE = threading.RLock()


@contextmanager
def seeded(
    seed: int, purpose: str, step: int = 0, device: "torch.device | None" = None
) -> Iterator[None]:
    """Inside, the draws of torch, NumPy and `random` depend on these arguments alone."""
    number = int(generator(seed, purpose, step).integers(2**32))
    sources = [torch.default_generator]
    if device is not None and device.type == "cuda":
        sources.append(torch.cuda.default_generators[device.index or 0])
    with _GENERATORS_IN_USE:
        states = [source.get_state() for source in sources]
        numpy_state, python_state = np.random.get_state(), random.getstate()
        for source in sources:
            source.manual_seed(number)
        np.random.seed(number)
        random.seed(number)
        try:
            yield
        finally:
            for source, state in zip(sources, states, strict=True):
                source.set_state(state)
            np.random.set_state(numpy_state)
            random.setstate(python_state)
