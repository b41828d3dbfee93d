"""Targets between different recordings, from aligning their current embeddings."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from casa.align import Frames, carry
from casa.draws import generator

PARTNERS = 4  # alignments per recording, so that their number grows as the data does


@dataclass(frozen=True)
class Links:
    """Maps between pairs of recordings. Link 2k + 1 is link 2k backwards; -1 is the identity."""

    of: np.ndarray  # [recordings, 2 × PARTNERS]: the links that start at each
    ends: np.ndarray  # [links]: the recording that each leads to
    starts: np.ndarray  # [links]: where each begins in the arrays below
    time: np.ndarray  # per frame of the recording that a link starts at: the matching frame
    trust: np.ndarray  # and the weight of that match

    def pick(self, recording: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        return self.of[recording, (uniform * self.of.shape[1]).astype(int)]

    def partner(self, recording: np.ndarray, link: np.ndarray) -> np.ndarray:
        return np.where(link < 0, recording, self.ends[link])

    def reverse(self, link: np.ndarray) -> np.ndarray:
        return np.where(link < 0, link, link ^ 1)

    def carry(self, link: np.ndarray, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The matching times along each link, and their weights."""
        low = time.astype(int)
        at = np.where(link < 0, 0, self.starts[link] + low)
        here, after = self.time[at], self.time.take(at + 1, mode="clip")
        carried = here + (time - low) * (after - here)
        return np.where(link < 0, time, carried), np.where(link < 0, 1, self.trust[at])


def link_recordings(
    embeddings: Sequence[np.ndarray],
    lengths: np.ndarray,
    actions: Sequence[str | None],
    stride: int,
    seed: int,
    step: int,
    kind: str,
) -> Links:
    from casa.training import lab

    random = generator(seed, "links", step)
    count = len(embeddings)
    groups = [np.flatnonzero([a == action for a in actions]) for action in dict.fromkeys(actions)]
    of, ends, maps = np.empty((count, 2 * PARTNERS), int), [], []
    aligned = lab.aligner(embeddings, kind)
    for turn in range(PARTNERS):
        for group in groups:
            ring = random.permutation(group)
            for a, b in zip(ring, np.roll(ring, 1), strict=True):
                of[a, 2 * turn], of[b, 2 * turn + 1] = len(ends), len(ends) + 1
                ends += [b, a]
                for (own, other), (time, trust) in zip(
                    [(a, b), (b, a)], aligned(a, b), strict=True
                ):
                    at, known = np.arange(lengths[own]), np.arange(len(time)) * stride
                    maps.append(
                        [
                            np.interp(at, known, time * stride).clip(0, lengths[other] - 1),
                            np.interp(at, known, trust),
                        ]
                    )
    sizes = np.array([len(time) for time, _ in maps])
    time, trust = np.concatenate(maps, 1).astype(np.float32)
    return Links(of, np.array(ends), sizes.cumsum() - sizes, time, trust)
