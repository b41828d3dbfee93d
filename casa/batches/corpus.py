"""The training recordings, normalised, at one frame rate, end to end."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from casa.align.activity import activity
from casa.align.timebase import Timebase
from casa.data.dataset import Recording
from casa.preprocess.normalize import Normalizer, flat
from casa.skeleton.bone_tree import bone_tree


class Corpus:
    def __init__(
        self, recordings: Sequence[Recording], normalizer: Normalizer, window: int | None
    ) -> None:
        self.recordings, self.normalizer = recordings, normalizer
        self.poses = [normalizer(r) for r in recordings]
        rates = sorted(r.fps for r in recordings if r.fps)
        fps = rates[len(rates) // 2] if rates else None
        self.timebase = Timebase(fps)
        at_rate = self._resampled()
        levels = [activity(poses) for poses in at_rate]
        self.activity = np.concatenate(levels)
        self.lengths = np.array([len(poses) for poses in at_rate])
        self.starts = self.lengths.cumsum() - self.lengths
        if window:
            frames, active = np.median([(len(level), level.sum()) for level in levels], axis=0)
            self.timebase = Timebase.fitting(fps, frames, active, window)
        self.frames = np.concatenate(self._resampled())

    def _resampled(self) -> list[np.ndarray]:
        pairs = zip(self.poses, self.recordings, strict=True)
        return [self.timebase.resample(flat(poses), r.fps) for poses, r in pairs]

    def active_frame(self, recording: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        """A frame of each `recording`, drawn in proportion to activity."""
        starts, totals = self.starts[recording], self._activity_so_far
        low, high = totals[starts], totals[starts + self.lengths[recording] - 1]
        return np.searchsorted(totals, low + uniform * (high - low)) - starts

    def thinned(self, values: np.ndarray) -> list[np.ndarray]:
        """`frames` or `activity` for each recording, at the network's rate."""
        return [own[:: self.timebase.stride] for own in np.split(values, self.starts[1:])]

    @cached_property
    def _activity_so_far(self) -> np.ndarray:
        return self.activity.cumsum(dtype=np.float64)

    @cached_property
    def parents(self) -> tuple[int, ...]:
        return self.normalizer.parents or bone_tree(self.poses, self.normalizer.joints)


# The runs of a sweep mostly share their data.
corpus_of = lru_cache(maxsize=2)(Corpus)
