"""One timeline that all recordings of an action share, and each frame's place on it.

The timeline is a template: the mean embedding at each moment of the action. A recording is warped
onto it, and the warp is then relaxed like a stretched spring. Where the template changes quickly
the frames hold it in place; where the body is still, it runs on at the recording's own tempo. So
"half a second before the swing" is found again, although it looks like any other waiting frame.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solveh_banded

from casa.align import Frames, carry
from casa.timebase import rows_at, smooth, stretch

MOST_RECORDINGS = 128  # that a template is averaged over
_CANDIDATES = 8  # recordings tried as the first template
_ROUNDS = 3
_RELAXATIONS = 5
_COVERAGE = 0.4  # the template spans the moments that this share of the recordings shows
_SLOWEST = 0.02  # of a recording's tempo: places always advance
_STIFFNESS = 0.15  # of the spring, in units of the template's variance
_YIELD = 0.3  # how soon a stretched spring gives way
_FRAGMENT = 0.9  # a recording is a fragment if free ends shrink its misfit to this share
_WEIGHT = 2.0  # of the place beside the embedding, where both change as they usually do
_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class Timeline:
    template: np.ndarray  # float32 [moments, E]

    @classmethod
    def fit(cls, embeddings: Sequence[np.ndarray]) -> "Timeline":
        """Start from a typical recording; then place all recordings and average them, in turn."""
        embeddings, probes = (
            evenly(embeddings, MOST_RECORDINGS),
            evenly(embeddings, 2 * _CANDIDATES),
        )
        moments = max(2, int(np.median([len(z) for z in embeddings])))
        candidates = [cls(smooth(stretch(z, moments), 1)) for z in probes[::2]]
        timeline = min(candidates, key=lambda c: sum(c._warp(z)[1] for z in probes))
        for _ in range(_ROUNDS):
            places = [timeline.place(z) for z in embeddings]
            unit = np.median([place[-1] - place[0] for place in places]) / (moments - 1) + _TINY
            timeline = cls(_average(embeddings, [place / unit for place in places]))
        return timeline

    def place(self, z: np.ndarray) -> np.ndarray:
        """The moment [T] of each frame of `z` [T, E]. It rises, and may run past either end."""
        if len(z) < 3:
            return np.sort(Frames(z, self.template[0]).nearest(self._frames)).astype(float)
        whole, part = self._warp(z)[0], self._warp(z, inside=True)[0]
        place = part if self._misfit(z, part) < _FRAGMENT * self._misfit(z, whole) else whole
        for _ in range(_RELAXATIONS):
            tempo = self._tempo(place)
            place = self._relax(z, place, tempo)
        floor = _SLOWEST * tempo * np.arange(len(z))
        return np.maximum.accumulate(place - floor) + floor

    def extend(self, z: np.ndarray) -> np.ndarray:
        """`z` with its place as one more column, scaled to outweigh the rest."""
        column = (self.place(z) - len(self.template) / 2) * _WEIGHT * np.sqrt(self._usual_sharpness)
        return np.column_stack([z, column]).astype(np.float32)

    @cached_property
    def _trust(self) -> np.ndarray:
        """Per moment, from 0 to 1: how well a frame can be told from its neighbours."""
        return np.minimum(self._sharpness / self._usual_sharpness, 1)

    @cached_property
    def _frames(self) -> Frames:
        return Frames(self.template, self.template[0])

    @cached_property
    def _slopes(self) -> np.ndarray:
        return np.gradient(self.template, axis=0)

    @cached_property
    def _sharpness(self) -> np.ndarray:
        return np.square(self._slopes).sum(1, dtype=np.float64) + _TINY

    @cached_property
    def _usual_sharpness(self) -> float:
        """That of the moving moments, however many still ones there are."""
        return float(np.average(self._sharpness, weights=self._sharpness))

    @cached_property
    def _variance(self) -> float:
        return float(np.cov(self.template.T, aweights=self._sharpness, ddof=0).trace()) + _TINY

    def _warp(self, z: np.ndarray, inside: bool = False) -> tuple[np.ndarray, float]:
        """Places by DTW, and the path's mean cost."""
        path, cost = Frames(z, self.template[0]).warp(self._frames, inside)
        place = carry(path, np.arange(len(z)))
        # The end frames also take up the parts of the template that the recording lacks.
        place[0], place[-1] = (
            path[path[:, 0] == 0, 1].max(),
            path[path[:, 0] == len(z) - 1, 1].min(),
        )
        return place, cost / len(path)

    def _misfit(self, z: np.ndarray, place: np.ndarray) -> float:
        return float(np.linalg.norm(z - rows_at(self.template, place), axis=1).mean())

    def _tempo(self, place: np.ndarray) -> float:
        """Moments per frame, over the part of the recording that moves."""
        frames = np.arange(len(place))
        progress = np.interp(place, np.arange(len(self.template)), self._sharpness.cumsum())
        progress = np.maximum.accumulate(progress) + _TINY * frames
        levels = progress[0] + (progress[-1] - progress[0]) * np.linspace(0.1, 0.9, 17)
        at = np.interp(levels, progress, frames)
        return float(np.clip(np.interp(at, frames, place).std() / (at.std() + _TINY), 1e-3, 20))

    def _relax(self, z: np.ndarray, place: np.ndarray, tempo: float) -> np.ndarray:
        """A Gauss-Newton step on Σ trust ‖z − template(place)‖² + Σ spring (Δplace − tempo)²."""
        moment = place.round().astype(int).clip(0, len(self.template) - 1)
        trust = self._trust[moment] * (np.abs(place - moment) < 1)
        hold = trust * self._sharpness[moment]
        pull = trust * np.einsum("te,te->t", z - self.template[moment], self._slopes[moment])
        # A spring that is stretched far gives way: a pause must not drag its neighbours along.
        strain = np.diff(place) / tempo - 1
        spring = _STIFFNESS * self._variance / tempo**2 / (1 + _YIELD * strain**2)
        left, right, anchor = np.append(0, spring), np.append(spring, 0), 1e-6 * spring.mean()
        bands = np.stack([-left, hold + anchor + left + right])
        return solveh_banded(
            bands,
            hold * moment + pull + anchor * place + (left - right) * tempo,
            check_finite=False,
        )


def evenly(items: Sequence[np.ndarray], most: int) -> Sequence[np.ndarray]:
    return items[:: -(-len(items) // most)]


def _average(embeddings: Sequence[np.ndarray], places: Sequence[np.ndarray]) -> np.ndarray:
    first = np.quantile([place[0] for place in places], _COVERAGE)
    last = np.quantile([place[-1] for place in places], 1 - _COVERAGE)
    moments = np.arange(first, max(last, first + 1) + 0.5)
    total, count = np.zeros((len(moments), embeddings[0].shape[1])), np.zeros((len(moments), 1))
    for z, place in zip(embeddings, places, strict=True):
        shown = ((moments >= place[0]) & (moments <= place[-1]))[:, None] + _TINY
        total += shown * rows_at(z, np.interp(moments, place, np.arange(len(z))))
        count += shown
    return smooth(total / count, 2)
