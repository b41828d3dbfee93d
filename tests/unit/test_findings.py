"""What the default recipe finds out from the training recordings: order, sides and tempo."""

from dataclasses import replace

import numpy as np
import pytest

from casa import load_dataset, load_model, train
from casa.align.motion import change_time
from casa.align.order import in_one_order
from casa.batches.corpus import Corpus
from casa.batches.links import link_recordings
from casa.config import resolve
from casa.data.demo import demo_dataset
from casa.preprocess.normalize import Normalizer
from casa.skeleton.structure import mirror
from casa.training.fitting import choose_objective
from casa.training.run import Run

THROWS = demo_dataset(recordings=12, frames=50, idle=0.1)
TINY = {"model.width": 16, "train.steps": 12, "train.batch_size": 4, "train.validations": 1}


def changed(change, dataset=THROWS):
    recordings = [
        replace(r, positions=change(r.positions, n), events=None, phases=None)
        for n, r in enumerate(dataset.recordings)
    ]
    return replace(dataset, recordings=tuple(recordings), event_names=())


def mirrored(positions):
    return positions[:, list(mirror(THROWS.joints))] * (1, -1, 1)


def walked(degrees=None):
    """Two to four strides from any phase; with `degrees`, as filmed from that angle."""

    def walk(positions, n):
        phase = n + np.linspace(0, 2 * np.pi * (2 + n % 3), 30 * (2 + n % 3))
        body = np.repeat(positions[:1], len(phase), 0)
        for joint, reach in (("knee", 0.2), ("ankle", 0.4), ("wrist", -0.2)):
            for side, shift in (("left", 0), ("right", np.pi)):
                moved = body[:, THROWS.joints.index(f"{side}_{joint}")]
                moved[:, 0] += reach * np.sin(phase + shift)
                moved[:, 2] += reach / 3 * np.cos(phase + shift).clip(0)
        if degrees is None:
            return body
        turn = np.radians(degrees)
        return np.stack(
            [body[..., 0] * np.sin(turn) + body[..., 1] * np.cos(turn), body[..., 2]], 2
        )

    return changed(walk)


def once(frames, n):
    return frames


def repeated(frames, n):
    return np.concatenate([frames] * (2 + n % 2))


def reordered(frames, n):
    return np.roll(frames, n % 2 * len(frames) // 2, 0)


def progress(change):
    """For each frame of the changed throws, how many events have passed, with a fraction."""
    ticks = [(np.arange(len(r)), [-1, *r.events, len(r)]) for r in THROWS.recordings]
    return [change(np.interp(*tick, np.arange(8)), n) for n, tick in enumerate(ticks)]


def ideal(change):
    """Embeddings that tell the progress and nothing else."""
    rates, shifts = np.random.default_rng(0).normal(0, 1.5, (2, 32))
    return [np.sin(own[:, None] * rates + shifts).astype("f") for own in progress(change)]


def corpus(dataset, window=256, detail=3):
    normalizer = Normalizer.for_dataset(dataset, resolve().data)
    return Corpus(dataset.recordings, normalizer, window, detail)


@pytest.mark.parametrize(
    ("dataset", "alternate"),
    [
        (THROWS, False),
        (changed(lambda p, n: mirrored(p) if n % 3 else p), False),
        (changed(repeated), False),
    ]
    + [(walked(degrees), True) for degrees in (None, 45, 90)],
)
def test_sides_alternate_in_gait_alone(dataset, alternate):
    assert corpus(dataset).sides_alternate == alternate


@pytest.mark.parametrize("change", [once, repeated, reordered])
def test_repeated_or_reordered_steps_are_in_no_one_order(change):
    tracks = corpus(changed(change)).tracks(ideal(change), range(12))
    assert in_one_order(tracks) == (change is once)


@pytest.mark.parametrize(("dataset", "ordered"), [(THROWS, True), (walked(), False)])
def test_an_embedding_that_counts_frames_hides_no_repetition(dataset, ordered):
    own = corpus(dataset)
    counting = [np.linspace(0, 1, len(poses))[:, None] for poses in own.thinned(own.frames)]
    assert own.has_one_order(own.tracks(counting, range(12))) == ordered


def test_a_model_that_has_learnt_little_is_not_taken_for_steps_that_change_places(shared):
    golf = load_dataset(shared / "data" / "golf_2d.npz")
    assert train(golf, {"train.steps": 2, "train.validations": 1}).info["found"]["one_order"]


def test_links_follow_reordered_steps_only_when_the_order_is_checked():
    def share_wrong(check_order):
        own, truth, wrong = corpus(changed(reordered)), progress(reordered), []
        links = link_recordings(own, ideal(reordered), np.random.default_rng(0), check_order)
        for start, link in np.ndindex(links.of.shape):
            link, frames = links.of[start, link], np.arange(len(truth[start]), dtype=float)
            other = truth[links.ends[link]]
            there = np.interp(links.carry(link, frames), np.arange(len(other)), other)
            wrong.append(np.mean(~(np.abs(there - truth[start]) < 0.5)))
        return np.mean(wrong)

    assert share_wrong(True) < 0.05 and share_wrong(False) > 0.2


def test_frames_with_no_match_get_no_weight():
    run = Run(THROWS, resolve(TINY | {"loss.cross_share": 1, "train.batch_size": 16}))
    links = link_recordings(
        run.corpus, run.corpus.thinned(run.corpus.frames), np.random.default_rng(0)
    )
    for start in links.starts:
        links.time[start + 15 : start + 25] = np.nan
    views = run.sampler.draw(0, links)
    crossing = np.repeat(views.recording != np.roll(views.recording, 16), views.lengths)
    lacking = crossing & (views.time >= 15) & (views.time < 25)
    assert lacking.any() and views.weight[crossing].any() and not views.weight[lacking].any()
    assert np.isfinite([views.time, views.target, views.weight]).all()


@pytest.mark.parametrize("noise", [0, 1])
def test_the_change_time_is_a_sixth_of_a_cycle_whatever_the_noise(noise):
    angle = np.arange(2400) * 2 * np.pi / 120
    poses = np.column_stack([np.sin(angle), np.cos(angle)] * 8)
    poses += np.random.default_rng(0).normal(0, noise, poses.shape)
    assert change_time(poses, np.ones(2400)) == pytest.approx(20, rel=0.1)


def test_thinning_keeps_the_short_steps_of_a_long_recording():
    long = changed(
        lambda p, n: np.tile(p, (40, 1, 1)), replace(THROWS, recordings=THROWS.recordings[:4])
    )
    assert corpus(long, detail=None).timebase.stride > 8
    assert corpus(long).timebase.stride <= 2


def test_the_model_says_what_it_found_and_has_a_timeline_only_where_one_fits():
    for dataset, gait in ((THROWS, False), (walked(), True)):
        model = load_model(train(dataset, TINY).to_bytes())
        assert model.info["found"] == {"one_order": not gait, "sides_alternate": gait}
        assert (model.timeline is None) == gait


def test_in_gait_a_flip_changes_nothing_in_3d_and_swaps_no_sides_in_2d():
    def weights(dataset, settings):
        return train(dataset, TINY | {"train.steps": 2} | settings).embedder.flat

    gait = walked()
    assert weights(gait, {}).equal(weights(gait, {"augment.flip": False}))
    assert not weights(gait, {}).equal(weights(gait, {"augment.check_sides": False}))
    own = corpus(walked(90))
    turned = (own.frames @ own.normalizer.flip_matrix(swap=False)).reshape(len(own.frames), -1, 2)
    np.testing.assert_array_equal(turned * (-1, 1), own.frames.reshape(turned.shape))


@pytest.mark.parametrize("frames", [1, 3, 20])
def test_short_or_motionless_recordings_train(frames):
    still = changed(lambda p, n: np.repeat(p[:1], frames, 0))
    assert np.isfinite(train(still, TINY | {"train.steps": 4}).embed(THROWS.recordings[0])).all()


def test_phase_agreement_is_the_objective_where_steps_recur():
    def objective(phases):
        recordings = [
            replace(r, events=None, phases=phases(np.arange(len(r)), n))
            for n, r in enumerate(THROWS.recordings)
        ]
        return choose_objective(
            resolve(), replace(THROWS, recordings=tuple(recordings), event_names=())
        )

    assert objective(lambda t, n: t // 15) == "event_error"
    assert objective(lambda t, n: t // 15 % 2) == "phase_agreement"
    assert objective(lambda t, n: t // 15 % (2 if n % 3 == 0 else 9)) == "phase_agreement"
