"""One timeline that all recordings of an action share, and each frame's place on it.

The timeline is a template: the mean embedding at each moment of the action. A recording is warped
onto it, and the warp is then relaxed like a stretched spring. Where the template changes quickly
the frames hold it in place; where the body is still, it runs on at the recording's own tempo. So
"half a second before the swing" is found again, although it looks like any other waiting frame.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from casa.align.spring import relax, tempo_of
from casa.align.timebase import rows_at, smooth, stretch
from casa.align.warp import Points, carry

_MOST_RECORDINGS = 128  # that a template is averaged over
_CANDIDATES = 8  # recordings tried as the first template
_ROUNDS = 3
_RELAXATIONS = 5
_COVERAGE = 0.4  # the template spans the moments that this share of the recordings shows
_SLOWEST = 0.02  # of a recording's tempo: places always advance
_FRAGMENT = 0.9  # a recording is a fragment if free ends shrink its misfit to this share
_WEIGHT = 2.0  # of the place beside the embedding, where both change as they usually do
_TINY = 1e-9
Item = TypeVar("Item")


class Track(NamedTuple):
    """Embeddings [T, E], and the `activity` [T] by which their matches count."""

    z: np.ndarray
    activity: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray) -> "Track":
        return cls(np.ascontiguousarray(columns[:, :-1]), columns[:, -1].copy())


@dataclass(frozen=True, eq=False)
class Timeline:
    template: Track
    stiffness: float = 0.7
    """Of the spring, in units of the template's variance."""
    give: float = 1.0
    """How soon a stretched spring gives way."""

    @classmethod
    def fit(cls, tracks: Sequence[Track]) -> "Timeline":
        """Start from a typical recording; then place all recordings and average them, in turn."""
        probes = evenly(tracks, 2 * _CANDIDATES)
        moments = max(2, int(np.median([len(track.z) for track in tracks])))
        candidates = [
            cls(Track.of(smooth(stretch(np.column_stack(track), moments), 1)))
            for track in probes[::2]
        ]
        timeline = min(
            candidates, key=lambda c: sum(c._warp(c._as_frames(track))[1] for track in probes)
        )
        for _ in range(_ROUNDS):
            places = [timeline.place(track) for track in tracks]
            unit = np.median([place[-1] - place[0] for place in places]) / (moments - 1) + _TINY
            timeline = cls(_average(tracks, [place / unit for place in places]))
        return timeline

    def place(self, track: Track) -> np.ndarray:
        """The moment [T] of each frame. It rises, and may run past either end."""
        z = track.z
        if len(z) < 3:
            return np.sort(self._as_frames(track).nearest(self._frames)).astype(float)
        frames = self._as_frames(track)
        whole, part = self._warp(frames)[0], self._warp(frames, inside=True)[0]
        fragment = self._misfit(track, part) < _FRAGMENT * self._misfit(track, whole)
        place = part if fragment else whole
        progress, stiffness = self._salience.cumsum(), self.stiffness * self._variance
        template = self.template.z, self._slopes, self._sharpness, self._trust
        for _ in range(_RELAXATIONS):
            tempo = tempo_of(place, progress)
            place = relax(z, place, tempo, stiffness, self.give, *template)
        floor = _SLOWEST * tempo * np.arange(len(z))
        return np.maximum.accumulate(place - floor) + floor

    def extend(self, track: Track) -> np.ndarray:
        """The embedding with its place as one more column, scaled to outweigh the rest."""
        centred = self.place(track) - len(self.template.z) / 2
        column = centred * _WEIGHT * np.sqrt(self._usual_sharpness)
        return np.column_stack([track.z, column]).astype(np.float32)

    @cached_property
    def _trust(self) -> np.ndarray:
        """Per moment, from 0 to 1: how well a frame can be told from its neighbours."""
        return np.minimum(self._sharpness / self._usual_sharpness, 1)

    @cached_property
    def _frames(self) -> Points:
        return self._as_frames(self.template)

    @cached_property
    def _slopes(self) -> np.ndarray:
        return np.gradient(self.template.z, axis=0)

    @cached_property
    def _sharpness(self) -> np.ndarray:
        return np.square(self._slopes).sum(1, dtype=np.float64) + _TINY

    @cached_property
    def _salience(self) -> np.ndarray:
        """Sharpness where it comes from the action, not from fidgeting."""
        return self._sharpness * self.template.activity

    @cached_property
    def _usual_sharpness(self) -> float:
        """That of the moving moments, however many still ones there are."""
        return float(np.average(self._sharpness, weights=self._salience))

    @cached_property
    def _variance(self) -> float:
        return float(np.cov(self.template.z.T, aweights=self._salience, ddof=0).trace()) + _TINY

    def _as_frames(self, track: Track) -> Points:
        weights = np.maximum(track.activity, self.template.activity.min())
        return Points(track.z, self.template.z[0], weights=weights)

    def _warp(self, frames: Points, inside: bool = False) -> tuple[np.ndarray, float]:
        """Places by DTW, and the path's mean cost."""
        path, cost = frames.warp(self._frames, inside)
        place = carry(path, np.arange(len(frames)))
        # The end frames also take up the parts of the template that the recording lacks.
        place[0], place[-1] = (
            path[path[:, 0] == 0, 1].max(),
            path[path[:, 0] == len(place) - 1, 1].min(),
        )
        return place, cost / len(path)

    def _misfit(self, track: Track, place: np.ndarray) -> float:
        weights = np.maximum(track.activity, self.template.activity[place.astype(int)])
        return float(np.linalg.norm(track.z - rows_at(self.template.z, place), axis=1) @ weights)


def evenly(items: Sequence[Item], most: int = _MOST_RECORDINGS) -> Sequence[Item]:
    return items[:: -(-len(items) // most)]


def _average(tracks: Sequence[Track], places: Sequence[np.ndarray]) -> Track:
    first = np.quantile([place[0] for place in places], _COVERAGE)
    last = np.quantile([place[-1] for place in places], 1 - _COVERAGE)
    moments = np.arange(first, max(last, first + 1) + 0.5)
    total, count = np.zeros((len(moments), tracks[0].z.shape[1] + 1)), np.zeros((len(moments), 1))
    for track, place in zip(tracks, places, strict=True):
        shown = ((moments >= place[0]) & (moments <= place[-1]))[:, None] + _TINY
        frames = np.interp(moments, place, np.arange(len(place)))
        total += shown * rows_at(np.column_stack(track), frames)
        count += shown
    return Track.of(smooth(total / count, 2))
