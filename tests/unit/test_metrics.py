from collections import Counter
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import kendalltau
from sklearn.linear_model import LinearRegression, LogisticRegression

from casa.align import dtw
from casa.config import resolve
from casa.data.dataset import Recording
from casa.errors import Diverged, InputError
from casa.metrics import METRICS, crops, sampling
from casa.metrics.kernels import logistic
from casa.metrics.labels import events_of, phases_of
from casa.metrics.scoring import score, score_splits


class Positions:
    """A model whose embedding of a frame is the frame."""

    def embed_all(self, recordings, online=False):
        return [flat(recording) for recording in recordings]


def flat(recording):
    return recording.positions.reshape(len(recording.positions), -1)


def recording(points, **labels):
    positions = np.float32(points).reshape(len(points), -1, 2)
    joints = tuple(f"j{index}" for index in range(positions.shape[1]))
    return Recording(name="r", positions=positions, joints=joints, **labels)


def motions(count, seed=0, noise=0.15):
    random = np.random.default_rng(seed)
    made = []
    for _ in range(count):
        phase = np.linspace(0, 1, random.integers(30, 60)) ** random.uniform(0.6, 1.6)
        points = np.cos(phase[:, None] * np.arange(1, 7))
        points += noise * random.normal(size=points.shape)
        made.append(recording(points, events=np.searchsorted(phase, [0.25, 0.5, 0.8])))
    return made


def run(train, held_out, metrics=None, **settings):
    config = resolve({f"eval.{key}": value for key, value in settings.items()})
    return score(Positions(), train, held_out, config, metrics)


@pytest.mark.parametrize("classifier", ["logistic", "svm"])
def test_metrics_match_the_authors_code(shared, classifier):
    data = np.load(shared / "reference" / "metrics.npz")
    pieces = np.split(data["embeddings"], np.cumsum(data["lengths"])[:-1])
    everything = [recording(p, events=e) for p, e in zip(pieces, data["events"], strict=True)]
    np.testing.assert_array_equal(np.concatenate([*map(phases_of, everything)]), data["phases"])
    count = (data["split"] == "train").sum()
    scores = run(everything[:count], everything[count:], classifier=classifier)
    for name in ("kendall_tau", "progress"):
        assert scores[name] == pytest.approx(data[f"expected/{name}"], abs=1e-6)
    for name in ("classification_10", "classification_50", "classification_100"):
        assert scores[name] / 100 == pytest.approx(data[f"expected/{name}_{classifier}"], abs=0.005)


def test_pair_metrics_match_their_definitions():
    held_out = motions(5)
    sources = crops.crop_sources([len(r.positions) for r in held_out])
    naive = {"kendall_tau": [], "event_error": [], "event_error_nearest": [], "cycle_error": []}
    for (a, own), (b, _) in permutations(zip(held_out, sources, strict=True), 2):
        cost = cdist(flat(a), flat(b))
        matches = cost[::2, ::2].argmin(axis=1)
        naive["kendall_tau"].append(kendalltau(np.arange(len(matches)), matches).statistic)
        path, span = dtw(cost), b.events[-1] - b.events[0]
        carried = [path[path[:, 0] == event, 1].mean() for event in a.events]
        naive["event_error"].append(100 * np.abs(carried - b.events).mean() / span)
        carried = cost[a.events].argmin(axis=1)
        naive["event_error_nearest"].append(100 * np.abs(carried - b.events).mean() / span)
        for source in own:
            there = cdist(flat(crops.retime(a, source)), flat(b)).argmin(axis=1)
            back = cost[:, there].argmin(axis=0)
            naive["cycle_error"].append(100 * np.abs(back - source).mean() / len(cost))
    expected = {name: np.mean(values) for name, values in naive.items()}
    assert run([], held_out, expected) == pytest.approx(expected, rel=1e-3)


def test_frame_metrics_match_their_definitions():
    train, held_out = motions(6, seed=1), motions(4)
    x, y = (np.concatenate([f(r) for r in train]) for f in (flat, phases_of))
    points, phases = (np.concatenate([f(r) for r in held_out]) for f in (flat, phases_of))
    expected = {"classification_nearest": 100 * np.mean(y[cdist(points, x).argmin(1)] == phases)}
    owners = np.repeat(np.arange(4), [len(r.positions) for r in held_out])
    order = np.where(owners[:, None] == owners, np.inf, cdist(points, points)).argsort(axis=1)
    for count in (5, 10, 15):
        expected[f"ap_{count}"] = 100 * np.mean(phases[order[:, :count]] == phases[:, None])

    def targets(recordings):
        times = [np.arange(len(r.positions))[:, None] for r in recordings]
        pieces = zip(times, recordings, strict=True)
        return np.concatenate([(t - r.events + 1) / len(t) for t, r in pieces])

    expected["progress"] = (
        LinearRegression().fit(x, targets(train)).score(points, targets(held_out))
    )
    assert run(train, held_out, expected) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("classes", [2, 6])
@pytest.mark.parametrize("scale", [0.03, 1, 30])
def test_logistic_regression_agrees_with_scikit_learn(classes, scale):
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=3000)
    points = scale * (5 + random.normal(size=(classes, 4))[labels] + random.normal(size=(3000, 4)))
    theirs = LogisticRegression(tol=1e-9, max_iter=20_000).fit(points, labels)
    assert np.mean(logistic.fit(points, labels)(points) == theirs.predict(points)) > 0.998


def test_a_collapsed_model_has_a_tau_of_zero():
    still = [recording(np.ones((20, 4))), recording(np.ones((31, 4)))]
    assert run([], still, ["kendall_tau"]) == {"kendall_tau": 0}


def test_without_labels_only_label_free_metrics_are_given():
    bare = [replace(r, events=None) for r in motions(6)]
    given = {name for name, value in run(bare[:3], bare[3:]).items() if value is not None}
    assert given == {name for name, metric in METRICS.items() if not metric.needs_labels}


def test_unlabelled_recordings_do_not_move_the_label_metrics():
    train, held_out = motions(6, seed=1), motions(3)
    bare = [replace(r, events=np.full(3, -1)) for r in motions(9, seed=2)]
    names = [name for name, metric in METRICS.items() if metric.needs_labels]
    mixed = run(bare[:6] + train, bare[6:] + held_out, names)
    assert mixed == pytest.approx(run(train, held_out, names))
    assert not METRICS["event_error"].needs(train, [*bare, held_out[0]])


def test_an_unknown_event_leaves_its_two_phases_open():
    partly = recording(np.zeros((8, 2)), events=np.array([2, -1, 6]))
    assert phases_of(partly).tolist() == [0, 0, -1, -1, -1, -1, 3, 3]
    train, held_out = motions(4, seed=1), motions(3)
    held_out[0] = replace(held_out[0], events=held_out[0].events * [1, 0, 1] - [0, 1, 0])
    assert np.isfinite(list(run(train, held_out).values())).all()


def test_ordered_phases_stand_in_for_events():
    labelled = motions(7)
    phased = [replace(r, events=None, phases=phases_of(r)) for r in labelled]
    np.testing.assert_array_equal(events_of(phased), events_of(labelled))
    recurring = [replace(r, phases=r.phases % 2) for r in phased]
    scores = run(recurring[:4], recurring[4:], skip_background=True)
    assert scores["event_error"] is None
    assert scores["classification_100"] == 100  # one phase is left


def test_actions_are_scored_apart_and_averaged():
    swings = [replace(r, action="swing") for r in motions(3)]
    throws = [replace(r, action="throw") for r in motions(4, seed=3, noise=0.5)]
    apart = [run([], part, ["event_error"])["event_error"] for part in (swings, throws)]
    assert run([], swings + throws, ["event_error"])["event_error"] == pytest.approx(np.mean(apart))


def test_sampled_pairs_are_distinct_balanced_and_repeatable():
    chosen = sampling.pairs(1000)
    assert chosen == sampling.pairs(1000)
    assert len({frozenset(pair) for pair in chosen}) == len(chosen)
    assert set(Counter(np.ravel(chosen)).values()) == {16}


def test_crops_keep_to_their_stated_ranges():
    for source in crops.crop_sources([1001])[0]:
        share = (source[-1] - source[0]) / 1000
        assert 0 <= source[0] < source[-1] <= 1000
        assert 0.6 <= share <= 1
        assert abs(np.log2(len(source) / (1001 * share))) <= 0.61


def test_a_non_finite_embedding_is_a_divergence():
    with pytest.raises(Diverged):
        run([], [recording(np.full((5, 2), np.nan))] * 2, ["kendall_tau"])


def people(recordings, subjects):
    pairs = enumerate(zip(recordings, subjects, strict=True))
    return [replace(r, name=f"r{index}", subject=subject) for index, (r, subject) in pairs]


def scored(train, held_out, metrics=None):
    return score_splits(Positions(), train, [held_out], resolve({}), metrics)[0]


def test_leaving_a_subject_out_equals_scoring_without_them():
    train, held_out = motions(5, seed=1), people(motions(7), "aabbbcd")
    # Crops are drawn anew for another set, and a frame's neighbours are not searched again.
    names = [name for name in METRICS if not name.startswith(("cycle_", "match_", "ap_"))]
    found = scored(train, held_out)
    assert (found.groups.unit, sorted(found.groups.names)) == ("subjects", list("abcd"))
    for index, subject in enumerate(found.groups.names):
        without = run(train, [r for r in held_out if r.subject != subject], [*names, "ap_5"])
        assert found.left_out["ap_5"][index] == pytest.approx(without.pop("ap_5"), abs=3)
        assert {name: found.left_out[name][index] for name in names} == pytest.approx(without)


def test_the_worst_recording_and_event_stand_out():
    held_out = people(motions(6, noise=0.02), "abcdef")
    held_out[4] = replace(held_out[4], events=held_out[4].events + np.array([0, 6, 0]))
    held_out[1] = replace(held_out[1], events=None)
    found = scored(motions(4, seed=1, noise=0.02), held_out)
    errors, by_event = found.by_recording["event_error"], found.by_event["event_error"]
    assert np.nanargmax(errors) == np.nanargmin(found.by_recording["classification_100"]) == 4
    assert np.nanargmax(by_event) == 4 * 3 + 1
    np.testing.assert_allclose(by_event.mean(axis=1), errors)
    assert np.nanmean(errors) == pytest.approx(found.scores["event_error"])
    unread = np.isnan(found.left_out["event_error"])
    assert np.array(found.groups.names)[unread].tolist() == ["b"]


@pytest.mark.parametrize(
    ("subjects", "unit", "count", "groups"),
    [
        ("aabb", "recordings", 4, 4),
        ([None] * 25, "recordings", 25, 20),
        (range(1, 51), "subjects", 50, 20),
    ],
)
def test_groups_are_of_subjects_where_there_are_three(subjects, unit, count, groups):
    named = people([recording(np.zeros((2, 2)))] * len(subjects), [s and str(s) for s in subjects])
    found = scored([], named, []).groups
    assert (found.unit, found.count, len(found.names)) == (unit, count, groups)
    assert np.ptp(np.bincount(found.index)) <= 1


IDEAS = '''
import casa, numpy as np

@casa.metric(better="lower", unit="frames")
def length(embeddings, recordings, scale: float = 1):
    """The mean length."""
    return scale * np.mean([len(each) for each in embeddings])

@casa.metric(better="higher")
def gap(embeddings, recordings, train, embed):
    assert all((a == b).all() for a, b in zip(embed(recordings), embeddings))
    embeddings[1][:] = 0
    return len(train[0]) - len(recordings)

@casa.metric(better="higher")
def broken(embeddings, recordings):
    return embeddings[0][0]
'''


def test_a_plugins_metric_is_scored_by_recording_and_without_each_subject(tmp_path):
    (tmp_path / "ideas.py").write_text(IDEAS)
    config = resolve({"length.scale": 2}, plugins=[tmp_path / "ideas.py"])
    train, held_out = (
        [replace(r, events=None) for r in motions(4)],
        people(motions(14), "abcdefg" * 2),
    )
    found = score_splits(Positions(), train, [held_out], config, ["length", "gap"])[0]
    lengths = np.array([2.0 * len(r) for r in held_out])
    assert found.scores == {"length": lengths.mean(), "gap": -10}
    np.testing.assert_allclose(found.by_recording["length"], lengths)
    without = [lengths[found.groups.index != group].mean() for group in range(7)]
    np.testing.assert_allclose(found.left_out["length"], without)
    assert found.left_out["gap"].tolist() == [-8] * 7

    pair = score_splits(Positions(), train, [held_out[:2]], config, ["gap"])[0]
    assert np.isnan(pair.left_out["gap"]).all()
    with pytest.raises(InputError, match=r"ideas.py, line 16: broken must return one number"):
        score(Positions(), train, held_out, config)


def test_sampled_scores_stay_within_a_tenth_of_their_interval(monkeypatch):
    def slowed(r):
        source = np.linspace(0, len(r) - 1, 16 * len(r) - 15)
        return replace(crops.retime(r, source), events=16 * r.events)

    train = [*map(slowed, motions(3, seed=1))]
    held_out = people([*map(slowed, motions(10))], "abcdefghij")
    names = ["event_error", "cycle_error", "kendall_tau", "classification_nearest", "ap_5"]
    sampled = run(train, held_out, names)
    for limit in ("MAX_QUERIES", "MAX_LOOKUPS", "EXACT_WARP_CELLS"):
        monkeypatch.setattr(sampling, limit, 10**8)
    exact = scored(train, held_out, names)
    assert sampled != exact.scores
    for name in names:
        half_width = 2 * np.sqrt(9 * exact.left_out[name].var())
        assert sampled[name] == pytest.approx(exact.scores[name], abs=half_width / 10), name
    monkeypatch.setattr(sampling, "MAX_LOOKUPS", 0)  # as with many more pairs
    rough = run([], held_out, ["kendall_tau"])["kendall_tau"]
    assert 0 < abs(rough - exact.scores["kendall_tau"]) < 0.003
