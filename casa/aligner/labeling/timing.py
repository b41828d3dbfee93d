"""Sharpen the timing of marks in a motion that repeats.

An alignment weighs the whole body, but a mark belongs to a part of it, such as a heel. So for each
kind of mark a ridge regression learns, from the labelled frames, to read "how far from the mark"
off the joints' velocities and accelerations. It counts as far as it holds on marks left out.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from casa.align.timebase import rows_at, smooth

_REACH = 0.05  # of a cycle: how far from a mark the regression is fitted, and one step's limit
_SMOOTHING = 0.3  # of that reach
_ACCELERATION = 0.3  # its weight beside the velocity
_RIDGE = 0.01
_OFFSETS = np.linspace(-1, 1, 7)
_READ_AT = np.array([-0.35, 0, 0.35])
_MOST_EXAMPLES = 48  # marks of a kind
_FOLDS = 4
_ROUNDS = 2  # far from a mark the regression reads too little
_TINY = 1e-12


class Dynamics(NamedTuple):
    """One recording's velocities and accelerations, on the scale of its own cycle."""

    values: np.ndarray
    reach: float

    @classmethod
    def of(cls, poses: np.ndarray, cycle: float) -> "Dynamics":
        reach = max(_REACH * cycle, 1.0)
        radius = int(_SMOOTHING * reach + 0.25)
        velocity = np.gradient(smooth(smooth(smooth(poses, radius), radius), radius), axis=0)
        both = velocity, np.gradient(velocity, axis=0)
        first, second = (each / np.sqrt(each.var(0).sum() + _TINY) for each in both)
        return cls(np.hstack([first, _ACCELERATION * second]), reach)

    def around(self, frames: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """[frames, offsets, features], with the offsets in units of the reach."""
        times = np.clip(frames[:, None] + self.reach * offsets, 0, len(self.values) - 1)
        return rows_at(self.values, times.ravel()).reshape(*times.shape, self.values.shape[1])


class Timer(NamedTuple):
    """Reads the offset from one kind of mark."""

    weights: np.ndarray
    bias: float
    trust: float = 1.0

    @classmethod
    def learn(cls, examples: Sequence[tuple[Dynamics, np.ndarray]]) -> "Timer | None":
        """From each labelled recording's frames of that kind. None with fewer than two marks."""
        windows = [
            dynamics.around(frames, _OFFSETS) for dynamics, frames in examples if len(frames)
        ]
        if (count := sum(map(len, windows))) < 2:
            return None
        owners = np.repeat(np.arange(len(windows)), list(map(len, windows)))
        kept = slice(None, None, -(-count // _MOST_EXAMPLES))
        marks = np.concatenate(windows)[kept]
        folds = (owners[kept] if np.ptp(owners[kept]) else np.arange(len(marks))) % _FOLDS
        errors = [
            cls._fit(marks[folds != fold])._read(marks[folds == fold], _OFFSETS)
            for fold in np.unique(folds)
            if (folds != fold).any()
        ]
        trust = max(0.0, 1 - float(np.square(np.concatenate(errors)).mean())) if errors else 0.0
        return cls._fit(marks)._replace(trust=trust)

    def sharpen(self, dynamics: Dynamics, frames: np.ndarray) -> np.ndarray:
        for _ in range(_ROUNDS):
            late = self._read(dynamics.around(frames, _READ_AT), _READ_AT)
            frames = frames - self.trust * dynamics.reach * late.clip(-1, 1)
        return frames

    @classmethod
    def _fit(cls, marks: np.ndarray) -> "Timer":
        rows, offsets = marks.reshape(-1, marks.shape[2]), np.tile(_OFFSETS, len(marks))
        centred = rows - (mean := rows.mean(0, dtype=np.float64))
        products = centred @ centred.T
        ridge = (_RIDGE * products.trace() + _TINY) * np.eye(len(rows))
        weights = centred.T @ np.linalg.solve(products + ridge, offsets)
        weights /= centred @ weights @ offsets / (offsets @ offsets) + _TINY  # a ridge shrinks
        return cls(weights, float(-mean @ weights))

    def _read(self, windows: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        return (windows @ self.weights + self.bias - offsets).mean(1)


def cycle_length(frames: np.ndarray, kinds: np.ndarray) -> float | None:
    """The usual frames from a mark to the next of its kind, or None if no kind recurs."""
    gaps = [gap for kind in set(kinds.tolist()) for gap in np.diff(frames[kinds == kind])]
    return float(np.median(gaps)) if gaps else None
