"""The training recordings, normalised, at one frame rate, end to end."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from casa.aligner import flat
from casa.data.dataset import Recording
from casa.normalize import Normalizer
from casa.skeleton import bone_tree
from casa.timebase import Timebase


class Corpus:
    def __init__(
        self, recordings: Sequence[Recording], normalizer: Normalizer, window: int | None
    ) -> None:
        self.recordings, self.normalizer = recordings, normalizer
        self.poses = [normalizer(r) for r in recordings]
        rates = sorted(r.fps for r in recordings if r.fps)
        fps = rates[len(rates) // 2] if rates else None
        self.lengths = np.array([len(Timebase(fps).times(len(r), r.fps)) for r in recordings])
        self.timebase = Timebase.fitting(fps, self.lengths.tolist(), window)
        self.starts = self.lengths.cumsum() - self.lengths
        pairs = zip(self.poses, recordings, strict=True)
        self.frames = np.concatenate([self.timebase.resample(flat(p), r.fps) for p, r in pairs])

    def sequences(self) -> list[np.ndarray]:
        """Each recording at the network's rate."""
        return [poses[:: self.timebase.stride] for poses in np.split(self.frames, self.starts[1:])]

    @cached_property
    def parents(self) -> tuple[int, ...]:
        return self.normalizer.parents or bone_tree(self.poses, self.normalizer.joints)


# The runs of a sweep mostly share their data.
corpus_of = lru_cache(maxsize=2)(Corpus)
