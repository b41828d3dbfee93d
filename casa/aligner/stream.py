"""Follow a live stream of frames through a reference recording."""

from typing import NamedTuple

import numpy as np

from casa.align.follow import Follower
from casa.aligner.base import Aligner, Motion


class Place(NamedTuple):
    embedding: np.ndarray
    frame: int | None
    """Of the reference. None while the live frames have no counterpart in it."""


class Stream:
    """Each frame is embedded as in online evaluation, from the frames that the model reads."""

    def __init__(self, model: Aligner, reference: Motion, fps: float | None) -> None:
        self._model, self._fps, self._memory = model, fps, model.memory(fps)
        self._follower = Follower(model.unplaced(model.embed(reference, online=True)))
        self._normalizer = model.normalizer_for(reference)
        self.reset()

    def reset(self) -> None:
        """Forget the frames so far, as when another person steps up. Repetitions need no reset."""
        self._causal = self._normalizer.causal()
        self._history = np.empty((0, len(self._normalizer.joints) * self._normalizer.dims), "f4")
        self._follower.reset()

    def push(self, frame: np.ndarray) -> Place:
        """Take raw joints [joints, dims] in the model's order, with NaN for a hidden one."""
        history = np.vstack([self._history, self._causal.push(frame).ravel()])
        self._history = history[-self._memory :] if self._memory else history
        embedding = self._model.embed_last([self._history], self._fps)
        return Place(embedding[0], self._follower.push(self._model.unplaced(embedding)[0]))
