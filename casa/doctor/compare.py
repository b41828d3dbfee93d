"""Take the same few steps in two ways, and measure how far apart they end."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from casa.config import resolve
from casa.data.dataset import Dataset
from casa.data.demo import demo_dataset
from casa.training.cuda_engine import CudaEngine
from casa.training.run import Run

Settings = Mapping[str, Any]
# The rate changes with every step, and is too small for rounding errors to grow.
_STEPS = {"train.steps": 4, "train.schedule": "cosine", "train.lr": 1e-5, "train.batch_size": 4}


class Gap(NamedTuple):
    """Each is |a − b| / |b|, by the Euclidean norm."""

    loss: float
    gradient: float
    update: float

    def __str__(self) -> str:
        return ", ".join(f"{name} {value:.1g}" for name, value in self._asdict().items())


# One unit that crosses zero in a ReLU moves the gradient by 1e-3, and Adam magnifies that.
TOLERANCE = {"float32": Gap(1e-4, 1e-2, 0.1), "bfloat16": Gap(1e-2, 0.3, 0.6)}


class Mismatch(Exception):
    """Two ways to do the same thing gave different results."""


@cache
def small_dataset() -> Dataset:
    return demo_dataset(recordings=16)


def compare(recipe: str, precision: str, ours: Settings, reference: Settings) -> Gap:
    """Raises `Mismatch` past the tolerance."""
    shared = _STEPS | {"recipe": recipe, "train.precision": precision}
    if recipe == "paper":
        shared["model.width"] = 75  # its own on Penn Action, which takes the next size of tile
    pairs = zip(_steps({**shared, **ours}), _steps({**shared, **reference}), strict=True)
    gap = Gap(*(float(np.linalg.norm(a - b) / np.linalg.norm(b)) for a, b in pairs))
    limits = TOLERANCE[precision]
    if not all(value <= limit for value, limit in zip(gap, limits, strict=True)):  # NaN fails
        raise Mismatch(f"{recipe} in {precision} differs by {gap}; the limits are {limits}")
    return gap


def _steps(settings: Settings) -> list[np.ndarray]:
    """The summed loss, the running mean of the gradients, and the change of the weights."""
    run = Run(small_dataset(), resolve(settings))
    engine, optimizer = run.engine, run.optimizer
    if isinstance(engine, CudaEngine):
        engine.ladder.lowest = -math.inf  # several shapes, and so graphs that share a pool
    first = engine.read(optimizer.weights).result()
    for step in range(run.config.train.steps):
        engine.step(run.sampler.draw(step), optimizer.rates(step))
    ends = optimizer.loss_sum, optimizer.mean, optimizer.weights
    loss, gradient, weights = (engine.read(tensor).result() for tensor in ends)
    engine.close()
    return [loss, gradient, weights - first]
