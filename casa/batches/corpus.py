"""The training recordings, normalised, at one frame rate, end to end."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from casa.align.activity import activity
from casa.align.motion import change_time, mirrored_share, repeated_share
from casa.align.order import in_one_order
from casa.align.timebase import Timebase
from casa.align.timeline import Track, evenly
from casa.data.dataset import Recording
from casa.preprocess.normalize import Normalizer, flat
from casa.skeleton.body_frame import ORIGIN
from casa.skeleton.bone_tree import bone_tree

_EXAMPLES = 32  # recordings that speak for all
_WARPED_ROWS = 700  # a median recording is thinned to this many for DTW, whose cost is quadratic
_REPEATED = 0.3  # of a recording comes again, if it repeats
_MIRRORED = 0.15  # of a recording's poses are mirror images of others, if its sides alternate


class Corpus:
    def __init__(
        self,
        recordings: Sequence[Recording],
        normalizer: Normalizer,
        window: int | None,
        detail: float | None = None,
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
        self._examples = evenly(list(zip(at_rate, levels, strict=True)), _EXAMPLES)
        self.coarseness = 1
        """The rows at the network's rate that make one for DTW."""
        if window:
            frames, active = np.median([(len(level), level.sum()) for level in levels], axis=0)
            self.timebase = Timebase.fitting(fps, frames, active, window)
            if detail:
                stride = min(self.timebase.stride, math.ceil(self._change_time / detail))
                self.timebase = Timebase(fps, stride)
                self.coarseness = math.ceil(frames / stride / _WARPED_ROWS)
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

    def tracks(self, embeddings: Sequence[np.ndarray], chosen: Sequence[int]) -> list[Track]:
        """The `chosen` recordings for DTW, from their embeddings at the network's rate."""
        levels, step = self.thinned(self.activity), self.coarseness
        return [
            Track(z[::step], levels[n][::step]) for z, n in zip(embeddings, chosen, strict=True)
        ]

    def has_one_order(self, tracks: Sequence[Track]) -> bool:
        """Whether each step comes once, and in the same order in all of `tracks`."""
        return not self._repeats and in_one_order(tracks)

    @cached_property
    def _repeats(self) -> bool:
        """By the poses: a network that sees both ends of a short clip can number its cycles."""
        shares = [repeated_share(*example, self._change_time) for example in self._examples]
        return bool(np.mean(shares) > _REPEATED)

    @cached_property
    def sides_alternate(self) -> bool:
        """Whether left and right take turns, as in gait: a mirror image is then another moment."""
        # Seen from the side in 2D, the next step is this one with the sides swapped, not reflected.
        reflections = (True, False) if self.normalizer.dims == 2 else (True,)
        return any(self._mirrored_share(reflect) > _MIRRORED for reflect in reflections)

    def _mirrored_share(self, reflect: bool) -> float:
        normalizer, shares = self.normalizer, []
        for poses, level in self._examples:
            image = (poses @ normalizer.flip_matrix(reflect=reflect)).reshape(
                len(poses), -1, normalizer.dims
            )
            if normalizer.anchors is not None:  # the origin may lie on one side, as a wrist does
                image = image - (normalizer.anchors[ORIGIN] @ image)[:, None]
            shares.append(mirrored_share(poses, flat(image), level, self._change_time))
        return float(np.mean(shares))

    @cached_property
    def _change_time(self) -> float:
        return float(np.median([change_time(poses, level) for poses, level in self._examples]))

    @cached_property
    def _activity_so_far(self) -> np.ndarray:
        return self.activity.cumsum(dtype=np.float64)

    @cached_property
    def parents(self) -> tuple[int, ...]:
        return self.normalizer.parents or bone_tree(self.poses, self.normalizer.joints)


# The runs of a sweep mostly share their data.
corpus_of = lru_cache(maxsize=2)(Corpus)
