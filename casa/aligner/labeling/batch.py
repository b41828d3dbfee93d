"""The recordings that are labelled together: their embeddings, and which are alike."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from casa.align.flexible import Clip
from casa.aligner.base import Aligner
from casa.data.dataset import Recording

Progress = Callable[[str, int, int], None]
Item = TypeVar("Item")

_AT_ONCE = 64  # recordings embedded between two reports of progress
_SKETCH_POINTS = 12
_JUDGED_PAIRS = 12
_WHITE = 0.9


class Batch:
    def __init__(
        self, model: Aligner, recordings: Sequence[Recording], progress: Progress | None
    ) -> None:
        self.model, self.recordings, self._progress = model, recordings, progress
        self._actions = np.unique(["", *(r.action or "" for r in recordings)], return_inverse=True)[
            1
        ][1:]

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
        if part and part.stop - part.start < len(embedding):
            whole = self.recordings[index]
            if np.isfinite(positions := whole.positions[part]).any():
                piece = replace(whole, positions=positions, events=None, marks=None, phases=None)
                (embedding,) = self.model.embed_all([piece])
            else:
                embedding = embedding[part]
        return Clip(self.model.unplaced(embedding), embedding)

    def nearest(self, target: int, among: np.ndarray) -> np.ndarray:
        """Those of `among` that may show the target's action, the likest first."""
        if action := self._actions[target]:
            among = among[(self._actions[among] == action) | (self._actions[among] == 0)]
        among = among[among != target]
        sketches, norms = self._sketches
        if 4 * len(among) < len(sketches):
            products = sketches[among] @ sketches[target]
        else:
            products = (sketches @ sketches[target])[among]
        return among[(norms[among] - 2 * products).argsort(kind="stable")]

    def judged_pairs(self, references: Sequence[int]) -> list[tuple[int, int]]:
        """Pairs of labelled recordings, which show what a true match is like."""
        ring = sorted(references)[:_JUDGED_PAIRS]
        return list(zip(ring, [*ring[1:], ring[0]], strict=True)) if len(ring) > 1 else []

    def is_noise(self, index: int) -> bool:
        """Whether no joint's place tells anything of its next: a network would smooth that over."""
        points = self.recordings[index].positions
        steps, apart = (
            np.abs(points[1:] - points[:-1]),
            np.abs(points - np.roll(points, len(points) // 3, 0)),
        )
        if not (np.isfinite(steps).any() and np.isfinite(apart).any()):
            return False
        return bool(np.nanmean(steps) >= _WHITE * np.nanmean(apart))

    @cached_property
    def _sketches(self) -> tuple[np.ndarray, np.ndarray]:
        sketches = np.stack([_sketch(embedding) for embedding in self.embeddings])
        sketches -= sketches.mean(0)
        return sketches, np.square(sketches).sum(1)

    def _report(self, stage: str, done: int, total: int) -> None:
        if self._progress:
            self._progress(stage, done, total)


def _sketch(embedding: np.ndarray) -> np.ndarray:
    """Points evenly spaced along the way travelled, so that pauses and tempo matter little."""
    steps = embedding[1:] - embedding[:-1]
    way = np.append(0, np.sqrt(np.einsum("te,te->t", steps, steps)).cumsum())
    stops = np.searchsorted(way, way[-1] / (_SKETCH_POINTS - 1) * np.arange(_SKETCH_POINTS))
    return embedding[np.minimum(stops, len(way) - 1)].ravel()
