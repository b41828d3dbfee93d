"""The training recordings, normalised, at one frame rate, end to end."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from casa.aligner import flat
from casa.data.dataset import Recording
from casa.normalize import Normalizer
from casa.skeleton import bone_tree
from casa.timebase import Timebase, smooth

_MOTION_RADIUS = 2  # rows of a view over which jitter is averaged away
_BRISK = 0.3  # of a recording's top speed
_LEAST_MOTION = 0.05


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
    def motion(self) -> np.ndarray:
        """Per frame: 1 where the body moves briskly for its recording, near 0 where it waits."""
        radius, found = _MOTION_RADIUS * self.timebase.stride, []
        for poses in np.split(self.frames, self.starts[1:]):
            moves = np.diff(smooth(poses, radius), axis=0, prepend=np.nan)
            moves[0] = moves[1] if len(moves) > 1 else 0
            speed = smooth(np.linalg.norm(moves, axis=1, keepdims=True), radius)[:, 0]
            found.append(np.square(speed / (_BRISK * np.quantile(speed, 0.97) + 1e-9)))
        return np.concatenate(found).clip(_LEAST_MOTION, 1)

    @cached_property
    def parents(self) -> tuple[int, ...]:
        return self.normalizer.parents or bone_tree(self.poses, self.normalizer.joints)


# The runs of a sweep mostly share their data.
corpus_of = lru_cache(maxsize=2)(Corpus)
