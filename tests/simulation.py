"""Simulated sweeps whose true scores are known, put through the report's own statistics.

python tests/simulation.py      prints the table of docs/statistics.md

Many sweeps share one set of results, each as a metric of its own.
"""

from types import SimpleNamespace

import numpy as np

from casa.metrics.groups import groups_of
from casa_tune.reporting.pooling import coverage_of, pooled
from casa_tune.reporting.stats import estimate
from casa_tune.reporting.verdicts import findings
from casa_tune.store.breakdown import left_out_of
from casa_tune.store.records import Result

BASE, MARGIN = 4.4, 0.44
EFFECTS = MARGIN * np.array([0, 0, 0, 0, 1, 4])
"""Base, three arms that change nothing, one that is worse by one margin, and one by four."""
SPLITS, SWEEPS_EACH = 10, 100
CASES = [(5, 1), (13, 1), (50, 1), (39, 4), (6, 6)]  # subjects, folds


def skewed(random, spread, *shape):
    """Log-normal noise with a mean of 0, a deviation of `spread` and a skew of 1.75."""
    variance = np.expm1(0.25) * np.exp(0.25)
    return spread * (random.lognormal(0, 0.5, shape) - np.exp(0.125)) / np.sqrt(variance)


def fold_results(random, people, seed_luck, fewest):
    """The results [arm][seed] on these people, who have unequal numbers of recordings."""
    arms, seeds, sweeps, _ = seed_luck.shape
    owners = np.repeat(np.arange(len(people)), fewest - 1 + random.geometric(0.45, len(people)))
    recordings = [SimpleNamespace(name=str(n), subject=people[o]) for n, o in enumerate(owners)]

    def of_people(spread, *shape):
        return skewed(random, spread, *shape, sweeps, len(people))[..., owners]

    errors = BASE + EFFECTS[:, None, None, None] + seed_luck
    errors = errors + of_people(1.0) + of_people(0.3, arms, 1) + of_people(0.3, arms, seeds)
    errors += skewed(random, 0.7, sweeps, len(owners))
    errors += skewed(random, 0.3, arms, 1, sweeps, len(owners))
    # Every other sweep has a pairwise metric: a pair adds the product of its recordings' styles.
    styles = (
        random.normal(0, 0.7, (arms, 1, sweeps, len(owners))) * (np.arange(sweeps) % 2)[:, None]
    )

    groups = groups_of(recordings)
    kept = (groups.index[:, None] != np.arange(-1, len(groups.names))).astype(float)
    count = kept.sum(axis=0)
    pairs = np.where(count > 1, count * (count - 1), np.nan)
    scores = errors @ kept / count + ((styles @ kept) ** 2 - styles**2 @ kept) / pairs

    def result(own):
        test = dict(enumerate(own[:, 0].tolist()))
        left_out = dict(enumerate(own[:, 1:]))
        scored = SimpleNamespace(
            groups=groups, scores=test, left_out=left_out, recordings=recordings
        )
        parts = {"test": left_out_of(scored)}
        return Result(key="", state="finished", objective="", test=test, left_out=parts)

    return [[result(own) for own in arm] for arm in scores]


def simulate(subjects, folds=1, seeds=3, splits=SPLITS, intervals="subjects"):
    """Shares of sweeps: covered scores and differences, false verdicts, and found effects."""
    random, arms = np.random.default_rng([subjects, folds, seeds]), len(EFFECTS)
    covered, verdicts = [], []
    for _ in range(splits):
        luck = skewed(random, 0.1, arms, seeds, SWEEPS_EACH, 1)
        luck += skewed(random, 0.1, seeds, SWEEPS_EACH, 1)
        people = [f"person {number}" for number in range(subjects)]
        fewest = 2 if subjects < 3 * folds else 1
        parts = [fold_results(random, people[k::folds], luck, fewest) for k in range(folds)]
        keys = [[[(k, a, s) for k in range(folds)] for s in range(seeds)] for a in range(arms)]
        results = {(k, a, s): parts[k][a][s] for row in keys for own in row for k, a, s in own}
        coverage = coverage_of(keys, results, folds)
        if intervals == "seeds":
            coverage = type(coverage)()
        samples = pooled(keys, results, range(SWEEPS_EACH), folds, coverage)[:, 0]
        differences = samples[1:] - samples[[0]]
        both = (estimate(samples), BASE + EFFECTS), (estimate(differences), EFFECTS[1:])
        covered.append([np.mean(abs(e.mean - t[:, None]) <= e.half_width()) for e, t in both])
        for sweep in range(SWEEPS_EACH):
            found = findings(estimate(differences[:, sweep]), 1, MARGIN, coverage.count)
            verdicts.append([finding.verdict for finding in found])
    said = np.array(verdicts)
    false = np.isin(said[:, :3], ["helps", "hurts"]).any(axis=1)
    false |= np.isin(said[:, 3:], ["helps", "no effect"]).any(axis=1)
    score, difference = np.mean(covered, axis=0)
    return {
        "score": score,
        "difference": difference,
        "false": false.mean(),
        "one margin": np.mean(said[:, 3] == "hurts"),
        "four margins": np.mean(said[:, 4] == "hurts"),
        "no effect": np.mean(said[:, :3] == "no effect"),
    }


if __name__ == "__main__":
    for case in CASES:
        for seeds, kind in ((3, "subjects"), (5, "subjects"), (3, "seeds")):
            shares = simulate(*case, seeds, 40, kind)
            figures = ", ".join(f"{name} {share:.1%}" for name, share in shares.items())
            print(f"{case[0]} subjects, {case[1]} folds, {seeds} seeds, over {kind}: {figures}")
