"""The recordings that are labelled together: their embeddings, and which are alike."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import TypeVar

import numpy as np

from casa.align.flexible import Clip
from casa.aligner.base import Aligner
from casa.data.dataset import Recording
from casa.errors import InputError
from casa.preprocess.jitter import only_jitters

Progress = Callable[[str, int, int], None]
Item = TypeVar("Item")

KEPT_CLIPS = 64
_AT_ONCE = 64  # recordings embedded between two reports of progress
_SKETCH_POINTS = 12


class Batch:
    def __init__(
        self, model: Aligner, recordings: Sequence[Recording], progress: Progress | None
    ) -> None:
        self.model, self.recordings, self.progress = model, recordings, progress
        self.reference = lru_cache(KEPT_CLIPS)(self.clip)
        """As `clip`, for a recording that is needed again and again."""
        actions = ["", *(recording.action or "" for recording in recordings)]
        self._actions = np.unique(actions, return_inverse=True)[1][1:]  # 0 for none

    @cached_property
    def embeddings(self) -> list[np.ndarray]:
        recordings, done = self.recordings, []
        for start in range(0, len(recordings), _AT_ONCE):
            done += self.model.embed_all(recordings[start : start + _AT_ONCE])
            self._report("embedding", len(done), len(recordings))
        return done

    def each(self, stage: str, items: Sequence[Item]) -> Iterator[Item]:
        for done, item in enumerate(items, 1):
            yield item
            self._report(stage, done, len(items))

    def clip(self, index: int, part: slice | None = None) -> Clip:
        """A recording's embedding. A `part` is embedded anew, as a recording of its own."""
        embedding = self.embeddings[index]
        if part:
            try:
                (embedding,) = self.model.embed_all([self.recordings[index].showing(part)])
            except InputError:  # it lies wholly in a gap
                embedding = embedding[part]
        return Clip(self.model.unplaced(embedding), embedding)

    def may_show(self, index: int, action: str | None) -> bool:
        return not action or self.recordings[index].action in (action, None)

    def nearest(self, target: int, among: np.ndarray, most: int | None = None) -> np.ndarray:
        """Those of `among` that may show the target's action, the likest first."""
        if action := self._actions[target]:
            among = among[(self._actions[among] == action) | (self._actions[among] == 0)]
        among = among[among != target]
        sketches, norms = self._sketches
        few = 4 * len(among) < len(sketches)
        products = (
            sketches[among] @ sketches[target] if few else (sketches @ sketches[target])[among]
        )
        return among[(norms[among] - 2 * products).argsort()[:most]]

    def references(
        self, target: int, labelled: np.ndarray, having: np.ndarray, most: int
    ) -> list[int]:
        """For each label, the nearest recordings that have it. `having` is [labelled, labels]."""
        order = self.nearest(target, labelled)
        having = having[np.searchsorted(labelled, order)]
        return order[(having & (having.cumsum(0) <= most)).any(1)].tolist()

    def only_jitters(self, index: int) -> bool:
        return only_jitters(self.recordings[index].positions)

    @cached_property
    def _sketches(self) -> tuple[np.ndarray, np.ndarray]:
        sketches = np.stack([_sketch(embedding) for embedding in self.embeddings])
        sketches -= sketches.mean(0)
        return sketches, np.square(sketches).sum(1)

    def _report(self, stage: str, done: int, total: int) -> None:
        if self.progress:
            self.progress(stage, done, total)


def _sketch(embedding: np.ndarray) -> np.ndarray:
    """Points evenly spaced along the way travelled, so that pauses and tempo matter little."""
    steps = embedding[1:] - embedding[:-1]
    way = np.append(0, np.sqrt(np.einsum("te,te->t", steps, steps)).cumsum())
    stops = np.searchsorted(way, way[-1] / (_SKETCH_POINTS - 1) * np.arange(_SKETCH_POINTS))
    return embedding[np.minimum(stops, len(way) - 1)].ravel()
