"""The shared timeline and the cross-recording targets, on embeddings whose true times are known."""

import numpy as np
import pytest

from casa import evaluate, train
from casa.align.activity import activity
from casa.align.timeline import Timeline, Track
from casa.aligner.baselines import baseline
from casa.batches.links import RINGS, link_recordings
from casa.config import resolve
from casa.data.demo import demo_dataset
from casa.training.run import Run
from casa.util.random_streams import generator


def embedding(phase, random):
    """Moves while the phase runs from 0 to 1, and is still before and after."""
    angles = np.clip(phase, 0, 1)[:, None] * np.array([2.0, 5, 9, 14])
    clean = np.hstack([np.sin(angles), np.cos(angles)]) / 2
    return (clean + random.normal(0, 0.03, clean.shape)).astype(np.float32)


def track(z):
    return Track(z, activity(z))


@pytest.fixture(scope="module")
def world():
    random = np.random.default_rng(0)
    phases = [
        np.arange(
            -random.uniform(0.3, 1.5), 1 + random.uniform(0.3, 1.5), random.uniform(0.01, 0.04)
        )
        for _ in range(24)
    ]
    return Timeline.fit([track(embedding(phase, random)) for phase in phases]), random


def place_of(timeline, phase, moment, random):
    return np.interp(moment, phase, timeline.place(track(embedding(phase, random))))


@pytest.mark.parametrize("moment", [-0.25, 0.1, 0.5, 0.9, 1.25])
def test_a_moment_has_one_place_even_where_nothing_moves(world, moment):
    timeline, random = world
    slow, fast = np.arange(-2, 1.3, 0.005), np.arange(-0.3, 3, 0.03)
    action = np.ptp(place_of(timeline, slow, [0, 1], random))
    apart = place_of(timeline, slow, moment, random) - place_of(timeline, fast, moment, random)
    assert abs(apart) < 0.04 * action


@pytest.mark.parametrize("variant", ["fragment", "pause"])
def test_a_fragment_or_a_long_pause_keeps_its_places(world, variant):
    timeline, random = world
    whole = np.arange(-0.5, 1.5, 0.02)
    phase = whole[(whole > 0.5) & (whole < 0.9)]
    if variant == "pause":
        phase = np.sort(np.append(whole, np.full(400, 0.4)))
    action = np.ptp(place_of(timeline, whole, [0, 1], random))
    apart = place_of(timeline, phase, 0.7, random) - place_of(timeline, whole, 0.7, random)
    assert abs(apart) < 0.03 * action


def test_an_action_at_either_end_of_a_long_wait_finds_its_place():
    random, moments = np.random.default_rng(0), np.array([0.2, 0.5, 0.8])

    def fidgeting(phase):
        """An embedding that makes as much of the swaying as of the action."""
        pose = embedding(phase, random)
        sway = np.arange(len(phase))[:, None] * random.uniform(0.2, 0.3) + [0, np.pi / 2]
        waiting = ((phase < 0) | (phase > 1))[:, None]
        return Track(np.hstack([pose / 3, np.sin(sway) * waiting / 2]), activity(pose))

    phases = [np.arange(-before, 15 - before, 0.03) for before in np.linspace(0.2, 13.8, 12)]
    tracks = [fidgeting(phase) for phase in phases]
    timeline = Timeline.fit(tracks)
    places = np.array(
        [np.interp(moments, p, timeline.place(t)) for p, t in zip(phases, tracks, strict=True)]
    )
    assert np.ptp(places, axis=0).max() < 0.2 * np.median(places[:, 2] - places[:, 0])


def test_places_rise_and_are_finite_for_recordings_that_never_move():
    still = [track(np.ones((n, 4), np.float32)) for n in (1, 5, 9)]
    timeline = Timeline.fit(still)
    assert all(np.isfinite(timeline.extend(z)).all() for z in still)
    assert (np.diff(timeline.place(still[2])) > 0).all()


def test_links_carry_events_and_grow_with_the_recordings():
    run = Run(demo_dataset(recordings=16), resolve({"data.window": 64, "augment.vposer": False}))
    corpus, stride = run.corpus, run.corpus.timebase.stride
    assert stride == 2
    phases = [
        np.interp(np.arange(0, len(r), stride), r.events, np.linspace(0, 1, len(r.events)))
        for r in corpus.recordings
    ]
    random = generator(0, "test")
    links = link_recordings(corpus, [embedding(phase, random) for phase in phases], random)
    assert len(links.ends) == 2 * RINGS * len(phases)
    events = np.array([r.events[2] for r in corpus.recordings], float)
    for own in links.of.T:
        assert (links.ends[own] != np.arange(len(own))).all()
        np.testing.assert_array_equal(links.ends[links.reverse(own)], np.arange(len(own)))
        np.testing.assert_allclose(links.carry(own, events), events[links.ends[own]], atol=2.5)


def test_long_recordings_that_mostly_wait_train_on_windows_and_beat_the_pose():
    dataset = demo_dataset(recordings=20, frames=1200, idle=0.9, seed=11)
    model = train(dataset, {"train.steps": 300, "train.batch_size": 8, "train.validations": 1})
    assert Run(dataset, model.config).sampler.draw(0).lengths.max() <= model.config.data.window
    ours, pose = (
        evaluate(m, dataset, metrics=["event_error"])["event_error"]
        for m in (model, baseline("pose", dataset, model.config))
    )
    assert ours < pose / 10
