import numpy as np
import pytest
from scipy.stats import ttest_1samp

from casa_tune.reporting.stats import Finding, Interval, findings, intervals


def verdicts(losses):
    return [finding.verdict for finding in findings(losses)]


def test_intervals_are_students_over_the_seeds_that_are_known():
    samples = np.array([[1, 4, np.nan, np.nan], [2, np.nan, 7, np.nan], [6, 5, np.nan, np.nan]])
    full, gapped, single, empty = intervals(samples)
    assert (full.low, full.high) == pytest.approx(ttest_1samp([1, 2, 6], 0).confidence_interval())
    assert (gapped.low, gapped.high) == pytest.approx(ttest_1samp([4, 5], 0).confidence_interval())
    assert (single, empty) == (Interval(7), Interval())


def test_p_values_follow_holm():
    losses = np.random.default_rng(0).normal([-3, 1.5, 0], 1, size=(6, 3))
    raw = ttest_1samp(losses, 0).pvalue
    assert raw[0] < raw[1] < raw[2]
    expected = np.maximum.accumulate(raw * [3, 2, 1]).clip(max=1)
    assert [finding.p_value for finding in findings(losses)] == pytest.approx(expected)


def test_degenerate_differences():
    assert findings(np.array([[5.0]])) == [Finding()]
    assert findings(np.zeros((3, 1))) == [Finding("unclear", 1, None)]
    assert verdicts(np.array([[-1.0, 2.0], [-1.0, 2.0]])) == ["helps", "hurts"]


@pytest.mark.parametrize("seeds", [2, 3, 5, 10])
@pytest.mark.parametrize("noise", ["normal", "lognormal"])
def test_intervals_cover_and_false_verdicts_stay_under_five_percent(seeds, noise):
    """Base and six arms, of which the last really hurts. A seed's luck is shared by all arms."""
    random, sweeps = np.random.default_rng(seeds), 3000
    truth = np.array([0, 0, 0, 0, 0, 1.0])
    luck = 5 * random.normal(size=(seeds, sweeps, 1))
    scores = luck + getattr(random, noise)(0, 0.5, (seeds, sweeps, 7)) + np.append(0, truth)
    differences = scores[..., 1:] - scores[..., :1]
    found = intervals(differences.reshape(seeds, -1))
    covered = [
        i.low <= true <= i.high for i, true in zip(found, np.tile(truth, sweeps), strict=True)
    ]
    assert 0.94 < np.mean(covered) < 0.97  # heavy tails make the intervals a little wide

    judged = np.array([verdicts(differences[:, sweep]) for sweep in range(sweeps)])
    false = (judged[:, :5] != "unclear").any(axis=1) | (judged[:, 5] == "helps")
    assert false.mean() <= 0.05
    if seeds == 10:
        assert np.mean(judged[:, 5] == "hurts") > 0.6


def test_the_seeds_asked_for_settle_a_difference_of_that_size():
    observed = np.array([[-0.3], [0.7], [1.7]])  # mean 0.7, deviation 1
    needed = findings(np.tile(observed, 4))[0].seeds_needed
    random = np.random.default_rng(0)
    repeats = [verdicts(random.normal([0.7, 0, 0, 0], 1, (needed, 4)))[0] for _ in range(1000)]
    assert repeats.count("hurts") / 1000 == pytest.approx(0.8, abs=0.06)
