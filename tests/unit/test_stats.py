import numpy as np
import pytest
from scipy.stats import ttest_1samp

from casa_tune.reporting import verdicts as judging
from casa_tune.reporting.stats import Interval, Samples, estimate, freedom_of, jackknife
from casa_tune.reporting.verdicts import Finding
from simulation import CASES, simulate


def intervals(values):
    return estimate(Samples.over_seeds(values)).intervals()


def findings(losses, margin=np.nan):
    return judging.findings(estimate(Samples.over_seeds(losses)), margins=margin)


def crossed(scores):
    """Samples from each subject's own score [seeds, comparisons, subjects]."""
    count = scores.shape[-1]
    left_out = (scores.sum(axis=-1, keepdims=True) - scores) / (count - 1)
    freedom = freedom_of(np.ones(scores.shape[1:]), count - 1)
    return Samples(scores.mean(axis=-1), jackknife(left_out), freedom)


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
    assert findings(np.zeros((3, 1))) == [Finding("unclear", 1, needs="seeds")]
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


def test_without_seed_noise_the_interval_is_students_over_subjects():
    own = np.array([1.0, 2, 4, 6, 7])
    [found] = estimate(crossed(np.tile(own, (3, 1, 1)))).intervals()
    assert (found.low, found.high) == pytest.approx(ttest_1samp(own, 0).confidence_interval())


def test_what_is_particular_to_a_seed_and_a_subject_counts_once():
    random = np.random.default_rng(0)
    parts = [random.normal(size=shape) for shape in ((20, 500, 1), (500, 20), (20, 500, 20))]
    found = estimate(crossed(parts[0] + parts[1] + 4 * parts[2]))
    assert np.mean(found.error**2) == pytest.approx(1 / 20 + 1 / 20 + 16 / 400, rel=0.1)


def test_no_effect_needs_the_corrected_interval_within_the_margin():
    losses = np.array([[-0.1, 0.099, -0.9], [0.0, 0.1, 0.0], [0.1, 0.101, 0.9]])
    assert [f.verdict for f in findings(losses, 0.5)] == ["no effect", "hurts", "unclear"]
    assert intervals(losses)[0].high < 0.3
    assert findings(losses, 0.3)[0].verdict == "unclear"


def test_unclear_asks_for_what_is_short_and_that_settles_it():
    def sweep(seeds, subjects, by_seed, by_subject, count=1):
        noise = by_seed * random.normal(size=(seeds, count, 1))
        return 0.3 + noise + by_subject * random.normal(size=(count, subjects))

    random, shape = np.random.default_rng(0), np.array([-1.0, 0, 1])
    noisy_seeds = 0.3 + 0.5 * shape[:, None, None] + 0.01 * np.tile(shape, 4)
    [found] = judging.findings(estimate(crossed(noisy_seeds)), subjects=12)
    assert (found.needs, found.subjects_needed) == ("seeds", None)
    unlike_people = 0.3 + 0.01 * shape[:, None, None] + np.tile(shape, 4)
    [other] = judging.findings(estimate(crossed(unlike_people)), subjects=12)
    assert (other.needs, other.seeds_needed) == ("subjects", None)

    spread = np.tile(shape, 4).std(ddof=1)
    for design in ((found.seeds_needed, 12, 0.5, 0.01), (3, other.subjects_needed, 0.01, spread)):
        again = estimate(crossed(sweep(*design, count=1000)))
        assert np.mean(again.mean > again.half_width()) == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize(("subjects", "folds"), CASES)
def test_intervals_hold_for_new_subjects(subjects, folds):
    shares = simulate(subjects, folds)
    assert min(shares["score"], shares["difference"]) >= 0.93
    assert shares["false"] <= 0.05
    assert shares["four margins"] > (0.9 if subjects >= 13 else 0.25)
    if subjects >= 39:
        assert shares["one margin"] > 0.3
        assert shares["no effect"] > 0.15


def test_intervals_over_seeds_alone_do_not():
    assert simulate(13, splits=3, intervals="seeds")["score"] < 0.75
