"""Normalising a stream, where later frames are not known yet."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from casa.preprocess import gaps

if TYPE_CHECKING:
    from casa.preprocess.normalize import Normalizer

_MEMORY = 2_000  # frames that the medians look back over


class CausalNormalizer:
    """Normalises a stream from the frames so far: a hidden joint rides along with the body."""

    def __init__(self, normalizer: Normalizer) -> None:
        self._normalizer = normalizer
        self._last = np.full((len(normalizer.joints), normalizer.dims), np.nan)
        self._filled = self._last
        self._past = Past()

    def push(self, frame: np.ndarray) -> np.ndarray:
        """The next raw frame [J, D], normalised. All zeros until some joint has been seen."""
        frame = self._normalizer.select(np.asarray(frame)[None])[0].astype(np.float64)
        carried = self._filled + gaps.travel(np.stack([self._last, frame]))
        self._last, self._filled = frame, np.where(np.isnan(frame), carried, frame)
        seen = np.isfinite(self._filled[:, 0])
        if not seen.any():
            return np.zeros(frame.shape, np.float32)
        return self._normalizer.apply(self._filled[None], seen, self._past)[0]


class Past:
    """The latest values of each per-frame measure of a stream."""

    def __init__(self) -> None:
        self._values: dict[str, np.ndarray] = {}

    def add(self, name: str, values: np.ndarray) -> np.ndarray:
        before = self._values.get(name, values[:0])
        self._values[name] = np.concatenate([before[-_MEMORY:], values])
        return self._values[name]
