"""What a family of paired differences says, and what would settle those that say nothing."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtri, stdtr

from casa_tune.reporting.stats import ALPHA, Estimate

POWER = 0.8
MOST_SEEDS = 100
MOST_SUBJECTS = 1000
MARGIN_SHARE = 0.1  # of the reference's distance from a perfect score

Verdict = Literal["helps", "hurts", "no effect", "unclear"]


@dataclass(frozen=True)
class Finding:
    """One comparison. Without an interval there is no verdict."""

    verdict: Verdict | None = None
    p_value: float | None = None
    """Two-sided, after Holm's correction."""
    margin: float | None = None
    """The largest difference that counts as `no effect`."""
    needs: Literal["seeds", "subjects"] | None = None
    """For `unclear`: what there is too little of."""
    seeds_needed: int | None = None
    """The seeds in all that would settle it. None if there are enough, or past MOST_SEEDS."""
    subjects_needed: int | None = None
    """The same for test subjects, up to MOST_SUBJECTS."""


def findings(
    differences: Estimate, sign: float = 1, margins: np.ndarray | float = np.nan, subjects: int = 0
) -> list[Finding]:
    """Judge `differences` [comparisons], which are better below zero once multiplied by `sign`.

    With Holm's correction, and Bonferroni's for `no effect`, the chance of any false verdict is at
    most ALPHA. Comparisons that have no seeds yet still count, since they will be looked at too.
    """
    mean, error = sign * differences.mean, differences.error
    family = len(mean)
    if not family:
        return []
    margins = np.broadcast_to(margins, family)
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where(mean == 0, 0, np.abs(mean) / error)
    raw = np.where(np.isnan(error), 1, 2 * stdtr(differences.freedom, -t))
    order = np.argsort(raw)
    corrected = np.empty(family)
    corrected[order] = np.maximum.accumulate(raw[order] * np.arange(family, 0, -1)).clip(max=1)
    within = np.abs(mean) + differences.half_width(ALPHA / family) <= margins
    bar = float(ndtri(1 - ALPHA / 2 / family))
    # A difference is settled by telling it from zero or from the margin, whichever is further.
    allowed = (np.fmax(np.abs(mean), margins - np.abs(mean)) / (bar + ndtri(POWER))) ** 2

    found = []
    for index, (p_value, given) in enumerate(
        zip(corrected.tolist(), margins.tolist(), strict=True)
    ):
        margin = None if math.isnan(given) else given
        if math.isnan(error[index]):
            found.append(Finding())
        elif p_value <= ALPHA:
            found.append(Finding("helps" if mean[index] < 0 else "hurts", p_value, margin))
        elif within[index]:
            found.append(Finding("no effect", p_value, margin))
        else:
            needed = _needed(differences, index, subjects, float(allowed[index]), bar**2 / 2)
            found.append(Finding("unclear", p_value, margin, *needed))
    return found


def _needed(
    differences: Estimate, index: int, subjects: int, allowed: float, extra: float
) -> tuple[Literal["seeds", "subjects"], int | None, int | None]:
    """The seeds and subjects that bring the variance down to `allowed`.

    `extra` more of each make up for a variance that is only estimated (Guenther 1981).
    """
    seeds = int(differences.seeds[index])
    per_seed = float(differences.of_seeds[index]) * seeds
    per_subject = float(differences.of_subjects[index]) * subjects
    shared = float(differences.of_both[index]) * seeds

    def enough(variance: float, room: float, present: int, most: int) -> int | None:
        count = variance / room + extra if room > 0 else math.inf
        return max(present + 1, math.ceil(count)) if count <= most else None

    room = allowed - per_subject / max(subjects - extra, 1)
    alone = enough(per_seed + shared, room, seeds, MOST_SEEDS)
    if alone or not per_subject:
        return "seeds", alone, None
    # Let the seeds' own noise take a quarter of what is allowed, and the subjects the rest.
    planned: int | None = seeds
    if per_seed / seeds > allowed / 4:
        planned = enough(per_seed, allowed / 4, seeds, MOST_SEEDS)
    if planned is None:
        return "seeds" if per_seed / seeds > per_subject / subjects else "subjects", None, None
    room = allowed - per_seed / planned
    more = enough(per_subject + shared * subjects / planned, room, subjects, MOST_SUBJECTS)
    return "subjects", planned if more and planned > seeds else None, more
