"""Targets between different recordings, from aligning their current embeddings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from casa.align.flexible import Clip, both_ways
from casa.align.timeline import Track
from casa.align.warp import Points, carry
from casa.batches.corpus import Corpus

RINGS = 4  # alignments per recording, so that their number grows as the data does
_MOST_ROWS = 100_000  # in all rings; training would not get through more before the next links
Mapper = Callable[[int, int], list[np.ndarray]]
"""From two recordings to the matching frames of the first in the second, and the reverse."""


@dataclass(frozen=True)
class Links:
    """Maps between pairs of recordings. Link 2k + 1 leads back along 2k; -1 is the identity."""

    of: np.ndarray  # [recordings, 2 × rings]: the links that start at each
    ends: np.ndarray  # [links]: the recording that each leads to
    starts: np.ndarray  # [links]: where each begins in `time`
    time: np.ndarray  # per frame of the recording that a link starts at: the matching frame, or NaN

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
    corpus: Corpus,
    embeddings: Sequence[np.ndarray],
    random: np.random.Generator,
    check_order: bool = False,
) -> Links:
    """Align each recording with its neighbours in a few random rings of the same action.

    That is by DTW, unless `check_order` finds that an action's steps recur or change places.
    """
    actions = np.array([recording.action or "" for recording in corpus.recordings])
    groups = [np.flatnonzero(actions == action) for action in np.unique(actions)]
    tracks = corpus.tracks(embeddings, range(len(embeddings)))
    ordered = [
        not check_order or corpus.has_one_order([tracks[n] for n in group]) for group in groups
    ]
    warped, flexible = _by_dtw(corpus, tracks), _flexibly(corpus, embeddings)
    rings = RINGS
    if check_order:
        rings = int(np.clip(_MOST_ROWS // sum(map(len, embeddings)), 1, RINGS))

    of = np.empty((len(embeddings), 2 * rings), int)
    ends: list[int] = []
    maps: list[np.ndarray] = []
    for turn, (group, in_order) in product(range(rings), zip(groups, ordered, strict=True)):
        ring = random.permutation(group)
        for a, b in zip(ring, np.roll(ring, 1), strict=True):
            of[a, 2 * turn], of[b, 2 * turn + 1] = len(ends), len(ends) + 1
            ends += [b, a]
            maps += (warped if in_order else flexible)(a, b)
    sizes = np.array([len(times) for times in maps])
    return Links(of, np.array(ends), sizes.cumsum() - sizes, np.concatenate(maps, dtype=np.float32))


def _by_dtw(corpus: Corpus, tracks: Sequence[Track]) -> Mapper:
    stride = corpus.timebase.stride * corpus.coarseness

    @cache
    def points(n: int) -> Points:
        return Points(tracks[n].z, tracks[0].z[0], np.float32, tracks[n].activity)

    def maps(a: int, b: int) -> list[np.ndarray]:
        path, _ = points(a).warp(points(b))
        return [
            _in_frames(p, corpus.lengths[n], stride) for p, n in ((path, a), (path[:, ::-1], b))
        ]

    return maps


def _flexibly(corpus: Corpus, embeddings: Sequence[np.ndarray]) -> Mapper:
    stride = corpus.timebase.stride

    @cache
    def clip(n: int) -> Clip:
        return Clip(embeddings[n])

    def maps(a: int, b: int) -> list[np.ndarray]:
        paths = zip(both_ways(clip(a), clip(b)), (a, b), strict=True)
        return [_in_frames(path, corpus.lengths[n], stride) for path, n in paths]

    return maps


def _in_frames(path: np.ndarray, frames: int, stride: int) -> np.ndarray:
    """From a path between every `stride`-th frame to the match of each of `frames`."""
    rows = np.arange(-(-frames // stride))
    if not len(path):
        return np.full(frames, np.nan)
    return stride * np.interp(np.arange(frames) / stride, rows, carry(path, rows))
