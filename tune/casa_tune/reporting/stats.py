"""Means, paired differences and verdicts over seeds. NaN marks a seed without a value."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

ALPHA = 0.05
POWER = 0.8
MOST_SEEDS = 100

Verdict = Literal["helps", "hurts", "unclear"]


@dataclass(frozen=True)
class Interval:
    """A mean and its 95% Student interval. No seed gives no mean, and one gives no interval."""

    mean: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Finding:
    """What the seeds say about one comparison. Fewer than two paired seeds say nothing."""

    verdict: Verdict | None = None
    p_value: float | None = None
    """Two-sided, after Holm's correction."""
    seeds_needed: int | None = None
    """For `unclear`: the seeds in all that would settle it, or None past MOST_SEEDS."""


def mean_of_known(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """`np.nanmean`, without its warning where nothing is known."""
    count = np.isfinite(values).sum(axis=axis)
    return np.nansum(values, axis=axis) / np.where(count, count, np.nan)


def band(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of `samples` [seeds, ...] and half the width of its interval."""
    count, mean, spread = _moments(samples)
    distinct, places = np.unique(count, return_inverse=True)
    quantile = stdtrit(distinct - 1, 1 - ALPHA / 2)[places].reshape(count.shape)
    return mean, quantile * spread / np.sqrt(np.maximum(count, 1))


def intervals(samples: np.ndarray) -> list[Interval]:
    """One interval for each column of `samples` [seeds, N]."""
    mean, half = band(samples)
    triples = np.stack([mean, mean - half, mean + half], axis=1).tolist()
    return [Interval(*(None if math.isnan(x) else x for x in triple)) for triple in triples]


def findings(losses: np.ndarray) -> list[Finding]:
    """Judge a family of paired differences [seeds, comparisons], where below zero is better.

    Paired t-tests with Holm's correction: the chance of any false verdict is at most ALPHA.
    Comparisons that have no seeds yet still count, since they will be looked at too.
    """
    count, mean, spread = _moments(losses)
    family = losses.shape[1]
    with np.errstate(divide="ignore", invalid="ignore"):
        effect = np.where(mean == 0, 0, np.abs(mean) / spread)
        raw = np.where(count > 1, 2 * stdtr(count - 1, -effect * np.sqrt(count)), 1)
    order = np.argsort(raw)
    corrected = np.empty(family)
    corrected[order] = np.maximum.accumulate(raw[order] * np.arange(family, 0, -1)).clip(max=1)
    found = []
    for index, p_value in enumerate(corrected.tolist()):
        if count[index] < 2:
            found.append(Finding())
        elif p_value <= ALPHA:
            found.append(Finding("helps" if mean[index] < 0 else "hurts", p_value))
        else:
            needed = _seeds_needed(float(effect[index]), family, int(count[index]))
            found.append(Finding("unclear", p_value, needed))
    return found


def _seeds_needed(effect: float, family: int, present: int) -> int | None:
    """Seeds that show a difference of `effect` standard deviations with POWER (Guenther 1981)."""
    bar = ndtri(1 - ALPHA / 2 / family)
    needed = ((bar + ndtri(POWER)) / max(effect, 1e-6)) ** 2 + bar**2 / 2
    return max(present + 1, math.ceil(needed)) if needed <= MOST_SEEDS else None


def _moments(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count, mean = np.isfinite(samples).sum(axis=0), mean_of_known(samples)
    squares = np.nansum((samples - mean) ** 2, axis=0)
    return count, mean, np.sqrt(squares / np.where(count > 1, count - 1, np.nan))
