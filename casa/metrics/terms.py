"""A metric's value, kept in a form that can leave recordings out without measuring again."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np


class Measurement(ABC):
    """One metric on N held-out recordings. NaN stands for no value."""

    @abstractmethod
    def over(self, kept: np.ndarray) -> np.ndarray:
        """The value [K] on each of K subsets of the recordings, given as bool [K, N]."""

    @abstractmethod
    def by_recording(self) -> np.ndarray:
        """The value [N] of each recording."""

    def reads(self) -> np.ndarray:
        """Which recordings [N] the value rests on."""
        return np.isfinite(self.by_recording())

    def by_event(self) -> np.ndarray | None:
        """The value [N, events] of each recording and event, for a metric that has one."""
        return None


@dataclass(frozen=True)
class Terms(Measurement):
    """A weighted mean of terms. Term i comes from the recordings `first[i]` and `second[i]`."""

    recordings: int
    first: np.ndarray
    second: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    mutual: bool = False
    """A term counts for the value of its second recording too."""
    events: np.ndarray | None = None
    """Each term's value [terms, events] on single events."""

    @classmethod
    def of_pairs(
        cls,
        recordings: int,
        terms: Sequence[tuple[int, int, float]],
        events: np.ndarray | None = None,
    ) -> Self | None:
        """The plain mean of (recording, other recording, value), or None without a term."""
        if not terms:
            return None
        first, second, values = map(np.array, zip(*terms, strict=True))
        return cls(recordings, first, second, values, np.ones(len(terms)), True, events)

    @classmethod
    def of_frames(cls, recordings: int, owners: np.ndarray, values: np.ndarray) -> Self:
        """The plain mean over pooled frames, each of the recording `owners[i]`."""
        counts = np.bincount(owners, minlength=recordings).astype(float)
        means = np.bincount(owners, values, recordings) / np.maximum(counts, 1)
        return cls(recordings, np.arange(recordings), np.arange(recordings), means, counts)

    def over(self, kept: np.ndarray) -> np.ndarray:
        counted = kept[:, self.first] & kept[:, self.second]
        return ratio(counted @ (self.values * self.weights), counted @ self.weights)

    def by_recording(self) -> np.ndarray:
        return self._by_recording(self.values)

    def by_event(self) -> np.ndarray | None:
        if self.events is None:
            return None
        return np.stack([self._by_recording(values) for values in self.events.T], axis=1)

    def _by_recording(self, values: np.ndarray) -> np.ndarray:
        weights = np.where(np.isnan(values), 0, self.weights)
        sides = (self.first, self.second) if self.mutual else (self.first,)
        total, weight = (
            np.sum([np.bincount(side, added, self.recordings) for side in sides], axis=0)
            for added in (np.nan_to_num(values) * weights, weights)
        )
        return ratio(total, weight)


def ratio(total: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """`total / weight`, and NaN where there is no weight."""
    return total / np.where(weight > 0, weight, np.nan)
