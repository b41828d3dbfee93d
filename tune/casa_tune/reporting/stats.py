"""Means with intervals that cover both the seeds and the subjects. NaN marks a missing value.

Seeds and subjects are crossed: every seed is scored on every subject. The spread between seeds and
a jackknife over subjects each see their own part of the error, and both see the part that is
particular to one seed on one subject. docs/statistics.md has the formulas.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

ALPHA = 0.05


@dataclass(frozen=True)
class Interval:
    """A mean and its 95% interval. No seed gives no mean, and one gives no interval."""

    mean: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Samples:
    """Scores of some shape, such as [arms, metrics], for each seed."""

    values: np.ndarray
    """[seeds, *shape]"""
    shifts: np.ndarray
    """[seeds, *shape, groups], from `jackknife`. Without groups, only the seeds are covered."""
    freedom: np.ndarray
    """[*shape]: the degrees of freedom of the groups."""

    @classmethod
    def over_seeds(cls, values: np.ndarray) -> "Samples":
        return cls(values, np.empty((*values.shape, 0)), np.full(values.shape[1:], np.inf))

    def __getitem__(self, index: Any) -> "Samples":
        """Index the shape, for all seeds."""
        within = (slice(None), *(index if isinstance(index, tuple) else (index,)))
        return Samples(self.values[within], self.shifts[within], self.freedom[index])

    def __sub__(self, other: "Samples") -> "Samples":
        """Paired by seed and by group."""
        freedom = np.minimum(self.freedom, other.freedom)
        return Samples(self.values - other.values, self.shifts - other.shifts, freedom)

    def mean(self) -> "Samples":
        """Over the first axis of the shape, which is kept with a length of one."""
        known = np.isfinite(self.values)[..., None]
        shifts = np.where(known, self.shifts, 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
        freedom = np.fmin.reduce(self.freedom, initial=np.inf, keepdims=True)
        return Samples(mean_of_known(self.values, 1)[:, None], shifts[:, None], freedom)

    @classmethod
    def join(cls, parts: list["Samples"]) -> "Samples":
        """Along the first axis of the shape."""
        return cls(
            np.concatenate([part.values for part in parts], axis=1),
            np.concatenate([part.shifts for part in parts], axis=1),
            np.concatenate([part.freedom for part in parts]),
        )


@dataclass(frozen=True)
class Estimate:
    """The means of `Samples`, with the variance of each in three parts."""

    seeds: np.ndarray
    mean: np.ndarray
    of_seeds: np.ndarray
    """What more seeds alone would shrink."""
    of_subjects: np.ndarray
    """What more subjects alone would shrink."""
    of_both: np.ndarray
    """What more of either would shrink."""
    freedom: np.ndarray

    @property
    def error(self) -> np.ndarray:
        return np.sqrt(self.of_seeds + self.of_subjects + self.of_both)

    def half_width(self, alpha: float = ALPHA) -> np.ndarray:
        # The quantile is slow, so the degrees of freedom are rounded down to few distinct values.
        rounded = np.floor(self.freedom * 50 + 1e-6) / 50
        distinct, places = np.unique(rounded, return_inverse=True)
        return stdtrit(distinct, 1 - alpha / 2)[places].reshape(rounded.shape) * self.error

    def intervals(self) -> list[Interval]:
        """One for each mean, row by row."""
        mean, half = self.mean.ravel(), self.half_width().ravel()
        ends = np.stack([mean, mean - half, mean + half])
        return list(map(Interval, *np.where(np.isnan(ends), None, ends).tolist()))  # type: ignore[call-overload]


def mean_of_known(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """`np.nanmean`, without its warning where nothing is known."""
    count = np.isfinite(values).sum(axis=axis)
    return np.nansum(values, axis=axis) / np.where(count, count, np.nan)


def jackknife(left_out: np.ndarray) -> np.ndarray:
    """Turn scores without each group [..., groups] into shifts, whose squares sum to the variance.

    A group without a score shifts nothing. With fewer than two scores, all shifts are NaN.
    """
    known = np.isfinite(left_out)
    count = known.sum(axis=-1, keepdims=True)
    count = np.where(count > 1, count, np.nan)
    scores = np.where(known, left_out, 0)
    centred = (scores - scores.sum(axis=-1, keepdims=True) / count) * known
    return centred * np.sqrt((count - 1) / count)


def freedom_of(shares: np.ndarray, contrasts: np.ndarray | int) -> np.ndarray:
    """The degrees of freedom of groups with these `shares` [..., groups] of the recordings.

    Equal groups have `contrasts`, one less than their number. Unequal ones count as fewer (Kish).
    """
    groups = (shares > 0).sum(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        as_if = shares.sum(axis=-1) ** 2 / (shares**2).sum(axis=-1)
        return np.maximum(as_if - (groups - np.minimum(contrasts, groups - 1)) * as_if / groups, 1)


def estimate(samples: Samples, trained: bool = True) -> Estimate:
    """Where nothing is `trained`, as in a baseline, one sample is all there is to know."""
    known = np.isfinite(samples.values)
    seeds, mean = known.sum(axis=0), mean_of_known(samples.values)
    shifts = np.where(known[..., None], samples.shifts, 0)
    total = shifts.sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        by_subjects = np.einsum("...g,...g->...", total, total) / seeds**2
        if not trained:
            none = np.where(np.isfinite(samples.freedom), 0, np.nan)
            by_subjects *= _for_skew(total, by_subjects)
            return Estimate(seeds, mean, none, by_subjects, none, samples.freedom)
        spare = np.where(seeds > 1, seeds - 1, np.nan)
        by_seeds = np.nansum((samples.values - mean) ** 2, axis=0) / spare / seeds
        shared = (np.einsum("s...g,s...g->...", shifts, shifts) / seeds - by_subjects) / spare
        # Both have counted `shared`. Taking it away once must not go below either of them.
        shared = np.clip(shared, 0, np.minimum(by_seeds, by_subjects))
        variance = by_seeds + by_subjects - shared
        on_seeds = np.where(variance > 0, (by_seeds - shared / 2) / variance, 1)
        # The parts' t quantiles are averaged, much as Cochran and Cox do. Satterthwaite's rule
        # trusts a variance from two or three seeds too much.
        freedom = 1 / (on_seeds / spare + (1 - on_seeds) / samples.freedom)
    wider = _for_skew(total / np.maximum(seeds, 1)[..., None], variance)
    alone = wider * (by_seeds - shared), wider * (by_subjects - shared)
    return Estimate(seeds, mean, *alone, wider * shared, freedom)


def _for_skew(shifts: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """A factor on the variance. Where a few subjects lie far to one side, t is too narrow there.

    Johnson's correction moves the interval by (2t² + 1) / 6t ≈ 0.75 half widths times the skew of
    the mean. Here both ends move out by that much.
    """
    third = np.einsum("...g,...g,...g->...", shifts, shifts, shifts)
    return (1 + 0.75 * np.abs(third) / np.where(variance > 0, variance, np.inf) ** 1.5) ** 2
