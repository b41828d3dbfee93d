"""Each switch changes the second view, keeps its frames' correspondence, and has its statistics."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from casa.augment import angle, vposer
from casa.augment.noise import Noise
from casa.batches.batch import Batch, Shape, pack
from casa.body import load_body
from casa.body.priors import fit_pose_prior
from casa.config import resolve
from casa.data import load_dataset
from casa.data.demo import demo_dataset
from casa.training.run import Run
from standins import write_authors, write_models, write_vposer

SWITCHES = ["temporal", "translation", "flip", "angle", "vposer"]
DEMO = demo_dataset(recordings=12, frames=40)


class Drawn:
    """The two views of each pair of a first batch, with only the named switches on."""

    def __init__(self, *switches, dataset=DEMO, pairs=400, settings=None):
        chosen = {f"augment.{name}": name in switches for name in SWITCHES}
        base = {"recipe": "paper", "train.batch_size": pairs, "train.device": "cpu"}
        self.run = run = Run(dataset, resolve(base | chosen | (settings or {})))
        self.views = views = run.sampler.draw(0)
        shape = Shape(pairs, views.lengths[:pairs].sum(), views.lengths.sum(), run.sampler.longest)
        self.batch = Batch.over(pack(views, shape), shape)
        poses = run.augmenter(self.batch).numpy().reshape(shape.rows, -1, dataset.dims)
        cuts = views.lengths.cumsum()[:-1]
        split = np.split(poses, cuts)
        self.first, self.second = split[:pairs], split[pairs:]
        self.times, self.targets = np.split(views.time, cuts), np.split(views.target, cuts)[pairs:]

    def changed(self):
        """(the first view at the targets, the second view) of the pairs in which they differ."""
        pairs = zip(self.first, self.targets, self.second, strict=True)
        matched = [(a[target.round().astype(int)], b) for a, target, b in pairs]
        return [(a, b) for a, b in matched if np.abs(a - b).max() > 1e-4]


def bones(poses, parents):
    return (poses - poses[:, list(parents)])[:, np.array(parents) >= 0]


def test_with_every_switch_off_the_views_are_the_recording():
    drawn = Drawn()
    assert not drawn.changed()
    recording = drawn.run.corpus.poses[drawn.views.recording[0]]
    np.testing.assert_array_equal(drawn.second[0], recording)


def test_temporal_drops_up_to_half_of_the_frames_in_order():
    drawn = Drawn("temporal")
    dropped = np.array(
        [1 - len(b) / len(a) for a, b in zip(drawn.first, drawn.second, strict=True)]
    )
    assert 0 <= dropped.min() < 0.03 and 0.45 < dropped.max() <= 0.5
    assert dropped.mean() == pytest.approx(0.25, abs=0.03)
    assert all((np.diff(target) > 0).all() for target in drawn.targets)
    assert not drawn.changed()


@pytest.mark.parametrize("switch", SWITCHES[1:])
def test_a_geometric_switch_changes_three_views_in_ten_and_no_timing(switch):
    drawn, plain = Drawn("temporal", switch), Drawn("temporal")
    assert len(drawn.changed()) / 400 == pytest.approx(0.3, abs=0.06)
    np.testing.assert_array_equal(drawn.views.target, plain.views.target)
    np.testing.assert_array_equal(np.concatenate(drawn.first), np.concatenate(plain.first))


def test_translation_is_white_noise_of_the_stated_size():
    noise = np.concatenate([b - a for a, b in Drawn("temporal", "translation").changed()])
    assert noise.std() == pytest.approx(0.1, rel=0.02)
    assert abs(noise.mean()) < 0.002
    assert abs(np.corrcoef(noise[1:].ravel(), noise[:-1].ravel())[0, 1]) < 0.02


def test_flip_mirrors_the_body_and_swaps_its_sides():
    (a, b), *_ = Drawn("temporal", "flip").changed()
    left, right = DEMO.joints.index("left_wrist"), DEMO.joints.index("right_wrist")
    np.testing.assert_allclose(b[:, left], a[:, right] * [1, -1, 1], atol=1e-6)


@pytest.mark.parametrize("dims", [2, 3])
def test_angle_turns_bones_by_ten_degrees_and_keeps_their_lengths(dims):
    dataset = demo_dataset(recordings=12, frames=40, dims=dims)
    drawn = Drawn("temporal", "angle", dataset=dataset, settings={"augment.probability": 1})
    a, b = (
        bones(np.concatenate(view), dataset.parents) for view in zip(*drawn.changed(), strict=True)
    )
    lengths = np.linalg.norm(a, axis=-1)
    np.testing.assert_allclose(np.linalg.norm(b, axis=-1), lengths, atol=1e-4)
    # A bone at the root turns by its own noise alone, about the dims − 1 axes across it.
    at_root = np.array([dataset.parents[p] < 0 for p in dataset.parents if p >= 0])
    turned = 2 * np.arcsin(np.linalg.norm(b - a, axis=-1) / lengths / 2)[:, at_root]
    assert np.degrees(np.sqrt(np.square(turned).mean() / (dims - 1))) == pytest.approx(10, rel=0.07)


def test_vposer_moves_the_latent_pose_by_the_stated_amount():
    always = {"augment.probability": 1}
    moved = Drawn("temporal", "vposer", settings=always)
    prior = fit_pose_prior(np.concatenate(moved.run.corpus.poses).reshape(-1, 3 * len(DEMO.joints)))
    a, b = (
        torch.from_numpy(np.concatenate(v)).flatten(1) for v in zip(*moved.changed(), strict=True)
    )
    noise = Noise(
        moved.run.augmenter.table, moved.batch.draws, moved.batch.frames, moved.batch.frames.split
    )
    latent = prior.encode(a) + 0.1 * noise.smooth(vposer.SLOT, prior.latent)
    torch.testing.assert_close(b, prior.decode(latent), atol=1e-4, rtol=0)
    assert moved.run.best().info["pose_prior"] == "autoencoder"


def test_smooth_noise_has_the_papers_covariance():
    drawn = Drawn()
    noise = Noise(drawn.run.augmenter.table, drawn.batch.draws, drawn.batch.frames, 0)
    views = np.split(noise.smooth(angle.SLOT, 100).numpy(), drawn.views.lengths.cumsum()[:-1])
    at = np.array([0, 0.25, 0.5, 0.9])
    samples = np.concatenate([view[(at * len(view)).astype(int)] for view in views], axis=1)
    np.testing.assert_allclose(np.cov(samples), 1 - np.abs(at[:, None] - at) / 2, atol=0.04)


def test_arms_share_the_noise_of_the_switches_they_have_in_common():
    alone = Drawn("translation").changed()
    both = Drawn("translation", "flip", settings={"augment.flip_probability": 0}).changed()
    np.testing.assert_array_equal(alone[0][1], both[0][1])


def test_warped_views_meet_at_their_targets():
    drawn = Drawn("temporal", settings={"augment.timing": "warp", "augment.both_views": True})
    weights = np.split(drawn.views.weight, drawn.views.lengths.cumsum()[:-1])[400:]
    for first, second, target, weight in zip(
        drawn.times, drawn.times[400:], drawn.targets, weights, strict=False
    ):
        shown = np.interp(target, np.arange(len(first)), first)
        np.testing.assert_allclose(shown[weight > 0], second[weight > 0], atol=1e-6)
    speeds = np.log2([np.diff(time).mean() for time in drawn.times])
    assert speeds.min() < -0.9 and speeds.max() > 0.9
    assert np.mean([weight.any() for weight in weights]) > 0.99


@pytest.mark.parametrize("normalize", ["frame", "recording"])
@pytest.mark.parametrize("switch", ["angle", "vposer"])
def test_pose_parameters_are_augmented_through_the_body_model(tmp_path, switch, normalize):
    write_models(tmp_path)
    write_vposer(tmp_path / "vposer.ckpt")
    (tmp_path / "data").mkdir()
    write_authors(tmp_path / "data", "squat", "smpl")
    dataset = load_dataset(tmp_path / "data", str(tmp_path))
    # The stand-in's shape changes from frame to frame; a recording keeps one.
    body = load_body("smpl", tmp_path)
    posed = [
        replace(r, positions=body.positions(r.pose, r.shape[None])) for r in dataset.recordings
    ]
    dataset = replace(dataset, recordings=tuple(posed))
    settings = {
        "body.models": tmp_path,
        "body.vposer": tmp_path / "vposer.ckpt",
        "data.normalize": normalize,
    }
    drawn = Drawn("temporal", switch, dataset=dataset, pairs=100, settings=settings)
    assert len(drawn.changed()) / 100 == pytest.approx(0.3, abs=0.12)
    augmenter = drawn.run.augmenter
    torch.testing.assert_close(augmenter.setup.body._unchanged, augmenter.frames, atol=1e-3, rtol=0)
    assert drawn.run.best().info["pose_prior"] == ("vposer" if switch == "vposer" else None)
