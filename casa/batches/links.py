"""Targets between different recordings, from aligning their current embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from casa.align.warp import Points, carry
from casa.batches.corpus import Corpus

RINGS = 4  # alignments per recording, so that their number grows as the data does


@dataclass(frozen=True)
class Links:
    """Maps between pairs of recordings. Link 2k + 1 is link 2k backwards; -1 is the identity."""

    of: np.ndarray  # [recordings, 2 × RINGS]: the links that start at each
    ends: np.ndarray  # [links]: the recording that each leads to
    starts: np.ndarray  # [links]: where each begins in `time`
    time: np.ndarray  # per frame of the recording that a link starts at: the matching frame

    def pick(self, recording: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        return self.of[recording, (uniform * self.of.shape[1]).astype(int)]

    def partner(self, recording: np.ndarray, link: np.ndarray) -> np.ndarray:
        return np.where(link < 0, recording, self.ends[link])

    def reverse(self, link: np.ndarray) -> np.ndarray:
        return np.where(link < 0, link, link ^ 1)

    def carry(self, link: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The matching time along each link."""
        low = time.astype(int)
        at = np.where(link < 0, 0, self.starts[link] + low)
        here, after = self.time[at], self.time.take(at + 1, mode="clip")
        return np.where(link < 0, time, here + (time - low) * (after - here))


def link_recordings(
    corpus: Corpus, embeddings: Sequence[np.ndarray], random: np.random.Generator
) -> Links:
    """Warp each recording onto its neighbours in a few random rings of the same action."""
    actions = np.array([recording.action or "" for recording in corpus.recordings])
    frames = [
        Points(embedding, embeddings[0][0], np.float32, activity)
        for embedding, activity in zip(embeddings, corpus.thinned(corpus.activity), strict=True)
    ]
    stride = corpus.timebase.stride

    def in_frames(path: np.ndarray, own: int) -> np.ndarray:
        rows = np.arange(len(frames[own]))
        return stride * np.interp(np.arange(corpus.lengths[own]) / stride, rows, carry(path, rows))

    of = np.empty((len(frames), 2 * RINGS), int)
    ends: list[int] = []
    maps = []
    for turn, action in product(range(RINGS), np.unique(actions)):
        ring = random.permutation(np.flatnonzero(actions == action))
        for a, b in zip(ring, np.roll(ring, 1), strict=True):
            of[a, 2 * turn], of[b, 2 * turn + 1] = len(ends), len(ends) + 1
            path, _ = frames[a].warp(frames[b])
            ends += [b, a]
            maps += [in_frames(path, a), in_frames(path[:, ::-1], b)]
    sizes = np.array([len(times) for times in maps])
    return Links(of, np.array(ends), sizes.cumsum() - sizes, np.concatenate(maps, dtype=np.float32))
