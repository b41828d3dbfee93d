"""The flexible alignment and its forward form, on curves whose true matches are known."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from casa.align import align, corridor, dtw, keyframes
from casa.align.flexible import Clip, Match, middle_matches
from casa.align.follow import Follower


def curve(moments, seed=0, noise=0.02):
    """A smooth way through 24 dimensions that never comes back. Moments 0 to 1 are one action."""
    random = np.random.default_rng(seed)
    rates, starts = random.uniform(3, 14, 24), random.uniform(0, 7, 24)
    jitter = np.random.default_rng(len(moments)).normal(0, noise, (len(moments), 24))
    return np.sin(np.outer(moments, rates) + starts) + jitter


def run(start, stop, frames):
    return np.linspace(start, stop, frames, endpoint=False)


WHOLE = run(0, 1, 150)
CASES = {
    "three times": np.r_[run(0, 1, 90), run(0, 1, 200), run(0, 1, 120)],
    "another order": np.r_[run(0.6, 1, 70), run(0, 0.3, 40), run(0.3, 0.6, 60)],
    "a step skipped": np.r_[run(0, 0.3, 50), run(0.7, 1, 50)],
    "a part": run(0.3, 0.6, 80),
    "slow motion with a pause": np.r_[run(0, 0.5, 400), np.full(300, 0.5), run(0.5, 1, 500)],
}


def matches(a, b):
    path = align(a, b, "flexible")
    assert path.dtype.kind == "i"
    assert (np.diff(path[:, 0]) >= 0).all()
    return middle_matches(path, len(a))


@pytest.mark.parametrize("moments", CASES.values(), ids=CASES)
def test_each_frame_finds_its_moment(moments):
    found = matches(curve(moments) + 0.2, curve(WHOLE))  # as of a person of another build
    assert np.mean((found >= 0) & (np.abs(WHOLE[found] - moments) < 0.025)) > 0.95


def test_the_same_order_gives_the_path_of_dtw():
    a, b = curve(run(0, 1, 110) ** 1.5), curve(WHOLE)
    np.testing.assert_array_equal(align(a, b, "flexible"), align(a, b, "dtw"))


def test_frames_with_no_counterpart_have_no_row():
    foreign = curve(run(0, 0.5, 70), seed=1)
    found = matches(np.vstack([curve(WHOLE)[:75], foreign, curve(WHOLE)[75:]]), curve(WHOLE[::2]))
    assert np.mean(found[75:145] < 0) > 0.9
    assert np.mean(np.delete(found, np.s_[75:145]) >= 0) > 0.9
    found = matches(curve(WHOLE), curve(run(0, 0.5, 60)))
    assert (found[:72] >= 0).all()
    assert (found[86:] < 0).all()


def test_noise_shares_nothing_with_an_action():
    noise, action = np.random.default_rng(0).normal(0, 0.7, (200, 24)), curve(WHOLE)
    assert (
        align(noise, action, "flexible").shape == align(action, noise, "flexible").shape == (0, 2)
    )


@pytest.mark.parametrize("scale", [2.0**-12, 2.0**12])
def test_the_unit_of_the_embedding_plays_no_part(scale):
    a, b = curve(CASES["another order"]), curve(WHOLE)
    np.testing.assert_array_equal(align(scale * a, scale * b, "flexible"), align(a, b, "flexible"))


@pytest.mark.parametrize("frames", [1, 2, 30])
def test_recordings_in_which_nothing_happens(frames):
    still = np.ones((frames, 24))
    assert matches(still, still).tolist() == list(range(frames))
    assert (matches(curve(WHOLE), still) < 0).mean() > 0.9


def test_a_wide_corridor_holds_the_path_of_dtw():
    a, b = (curve(run(0, 1, frames), noise=0.3).astype("f4") for frames in (40, 55))
    path = corridor.warp_between(a, b, np.zeros(40, int), np.full(40, 55), 0.0, False)
    np.testing.assert_array_equal(path, dtw(cdist(a, b)))


@pytest.mark.parametrize("case", ["three times", "slow motion with a pause"])
def test_the_bounds_on_memory_cost_little_accuracy(monkeypatch, case):
    monkeypatch.setattr(corridor, "_FULL_CELLS", 500)
    monkeypatch.setattr(corridor, "_MOST_CELLS", 20_000)
    monkeypatch.setattr(keyframes, "MOST_KEYFRAMES", 40)
    match = Match(Clip(curve(CASES[case])), Clip(curve(WHOLE)))
    assert max(match.costs.shape) <= 40
    found = middle_matches(match.path, len(CASES[case]))
    assert np.mean((found >= 0) & (np.abs(WHOLE[found] - CASES[case]) < 0.04)) > 0.9


def test_a_timeline_counts_only_where_both_run_once_in_order():
    def placed(moments):
        return Clip(curve(moments), np.c_[curve(moments), np.linspace(0, 1000, len(moments))])

    once = Match(placed(run(0, 1, 150) ** 1.3), placed(WHOLE))
    np.testing.assert_array_equal(once.path[:, 0], once.path[:, 1])
    assert len(Match(placed(CASES["three times"]), placed(WHOLE)).stretches) == 3


def test_a_follower_keeps_up_through_repetitions_and_a_foreign_motion():
    follower, moments = Follower(curve(WHOLE)), np.tile(run(0, 1, 100), 5)
    found = np.array([follower.push(frame) for frame in curve(moments)], float)
    assert np.mean(np.abs(found / len(WHOLE) - moments) < 0.03) > 0.9
    foreign = [follower.push(frame) for frame in curve(run(0, 1, 100), seed=1)]
    assert foreign.count(None) > 70
    assert abs([follower.push(frame) for frame in curve(run(0, 0.5, 50))][-1] - 74) < 4
