"""Follow a live stream of frames through a reference recording."""

from typing import NamedTuple

import numpy as np

from casa.align.follow import Follower
from casa.aligner.base import Aligner, Motion
from casa.data.dataset import Recording, as_positions


class Place(NamedTuple):
    embedding: np.ndarray
    frame: int | None
    """Of the reference. None while the live frames have no counterpart in it."""


class Stream:
    """Each frame is embedded as in online evaluation, from the frames that the model reads."""

    def __init__(self, model: Aligner, reference: Motion, fps: float | None) -> None:
        self._model, self._fps, self._memory = model, fps, model.memory(fps)
        self._follower = Follower(*_first_and_second_round(model, reference))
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


def _first_and_second_round(model: Aligner, reference: Motion) -> tuple[np.ndarray, np.ndarray]:
    """The reference's online embeddings when it is played twice.

    A model reads its latest frames, so a start looks different once the last end is among them.
    """
    reference = reference if isinstance(reference, Recording) else as_positions(reference)
    length = len(reference)
    again = min(length, model.memory(getattr(reference, "fps", None)) or 0)
    frames = np.arange(length + again) % length
    looped = reference.showing(frames) if isinstance(reference, Recording) else reference[frames]
    embedding = model.unplaced(model.embed(looped, online=True))
    return embedding[:length], np.concatenate([embedding[length:], embedding[again:length]])
