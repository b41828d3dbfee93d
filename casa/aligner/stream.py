"""Follow a live stream of frames through a reference recording."""

from typing import NamedTuple

import numpy as np

from casa.aligner.base import Aligner, Motion


class Place(NamedTuple):
    embedding: np.ndarray
    frame: int  # of the reference


class Stream:
    """Each frame is embedded as in online evaluation. The cost of one grows with the history."""

    def __init__(self, model: Aligner, reference: Motion, fps: float | None) -> None:
        self._model, self._fps = model, fps
        self._reference = model.embed(reference, online=True)
        self._normalizer = model.normalizer_for(reference)
        self.reset()

    def reset(self) -> None:
        """Forget the frames so far, to follow the next repetition."""
        self._causal = self._normalizer.causal()
        self._history = np.empty((0, len(self._normalizer.joints) * self._normalizer.dims), "f4")

    def push(self, frame: np.ndarray) -> Place:
        """Take raw joints [joints, dims] in the model's order, with NaN for a hidden one."""
        self._history = np.vstack([self._history, self._causal.push(frame).ravel()])
        embedding = self._model.embed_last([self._history], self._fps)[0]
        return Place(embedding, int(np.square(self._reference - embedding).sum(1).argmin()))
