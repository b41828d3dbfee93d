from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from casa import load_dataset, load_model, train
from casa.align.timebase import stretch
from casa.aligner import checkpoint
from casa.data.demo import demo_dataset
from casa.errors import InputError

DEMO = demo_dataset(recordings=16, frames=40)
A, B = DEMO.recordings[:2]
HOWS = ({}, {"method": "dtw"}, {"partial": True}, {"partial": False})
SMALL = {
    "model.width": 12,
    "model.heads": 3,
    "train.steps": 40,
    "train.batch_size": 4,
    "train.validations": 1,
}


@pytest.fixture(scope="module", params=["paper", "robust", "strided"])
def model(request):
    settings = {"data.window": 24} if request.param == "strided" else {"recipe": request.param}
    return train(DEMO, SMALL | settings)


def test_an_embedding_does_not_depend_on_its_batch_mates(model):
    np.testing.assert_allclose(model.embed_all(DEMO.recordings)[1], model.embed(B), atol=1e-3)


@pytest.mark.parametrize("frames", [1, 2, 3, 3000])
def test_any_length_embeds(model, frames):
    embedding = model.embed(np.resize(A.positions, (frames, *A.positions.shape[1:])))
    assert len(embedding) == frames and np.isfinite(embedding).all()
    assert embedding.dtype == np.float32


def test_a_checkpoint_is_the_same_model(model, tmp_path):
    model.save(tmp_path / "model.safetensors")
    loaded = load_model(tmp_path / "model.safetensors")
    np.testing.assert_allclose(loaded.embed(A), model.embed(A), atol=1e-5)
    assert (loaded.config, loaded.info) == (model.config, model.info)


def test_another_frame_rate_gives_the_same_embedding_in_its_own_frames(model):
    flat = stretch(A.positions.reshape(len(A), -1), 4 * len(A) - 3)
    fast = replace(A, positions=flat.reshape(len(flat), -1, 3), fps=4 * A.fps, events=None)
    embedding, wanted = model.embed(fast), model.embed(A)
    assert len(embedding) == len(fast)
    assert np.abs(embedding[::4] - wanted).mean() < 0.15 * np.abs(wanted - wanted.mean(0)).mean()


def test_online_embeddings_ignore_later_frames(model):
    positions = A.positions.copy()
    positions[15:25, 3] = np.nan  # a gap that ends after the cut
    other = np.concatenate([positions[:20], 3 * B.positions[5:]])
    online = model.embed(positions, online=True)[:20]
    np.testing.assert_allclose(model.embed(other, online=True)[:20], online, atol=1e-3)
    assert np.abs(model.embed(other)[:20] - model.embed(positions)[:20]).max() > 0.01


def test_a_stream_gives_the_online_embeddings_and_their_places(model):
    stream = model.stream(A)
    places = [stream.push(frame) for frame in A.positions]
    np.testing.assert_allclose(
        [p.embedding for p in places], model.embed(A, online=True), atol=1e-3
    )
    assert [p.frame for p in places] == list(range(len(A)))
    stream.reset()
    assert stream.push(A.positions[0]).frame == 0


def test_a_stream_follows_a_second_swing_although_the_first_is_in_its_window(shared):
    golf = load_dataset(shared / "data" / "golf_2d.npz")
    model = train(golf, {"train.steps": 100, "train.validations": 1})
    swings = [r for r in golf.recordings if r.split == "train" and len(r) < 150][:8]
    errors = []
    for live, reference in pairwise(swings):
        stream = model.stream(reference)
        frames = [stream.push(frame).frame or 0 for frame in np.tile(live.positions, (2, 1, 1))]
        off = np.reshape(frames, (2, -1))[:, live.events] - reference.events
        errors.append(np.abs(off).mean(1) / np.ptp(reference.events))
    first, second = np.mean(errors, axis=0)
    assert first < 0.15 and second < 2 * first


def test_online_a_window_bounds_what_is_read_but_not_for_an_older_checkpoint():
    model = train(DEMO, SMALL | {"data.window": 16})
    header, arrays = checkpoint.load("model", model.to_bytes(), "the model")
    del header["online_window"]
    older = load_model(checkpoint.dump("model", header, arrays))
    positions = np.concatenate([A.positions, B.positions, A.positions])
    causal = model.normalizer.causal()
    poses = np.stack([causal.push(frame).ravel() for frame in positions])
    memory = 16 * model.timebase.stride
    assert memory < len(poses)
    for each, history in ((load_model(model.to_bytes()), poses[-memory:]), (older, poses)):
        stream = each.stream(A)
        last = [stream.push(frame) for frame in positions][-1].embedding
        np.testing.assert_allclose(last, model.embed_last([history], None)[0], atol=1e-4)
    assert np.abs(last - model.embed(positions, online=True)[-1]).max() > 1e-3


def test_flexible_is_the_default_and_partial_asks_for_dtw():
    pose, twice = load_model("pose"), np.concatenate([A.positions, A.positions])
    back = [np.diff(pose.align(twice, A.positions, **how)[:, 1]).min() < 0 for how in HOWS]
    assert back == [True, False, False, False]
    noise = np.random.default_rng(0).normal(size=A.positions.shape)
    assert pose.align(A.positions, noise).shape == (0, 2)


def test_baselines_need_no_dataset():
    np.testing.assert_allclose(
        load_model("clock").embed(A)[:, 0], np.arange(len(A)) / (len(A) - 1), atol=1e-6
    )
    moved = replace(A, positions=1000 * A.positions + 7)
    np.testing.assert_array_equal(
        load_model("pose").align(A, moved), np.arange(len(A))[:, None].repeat(2, 1)
    )


def test_a_file_that_is_no_checkpoint_is_named(tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    with pytest.raises(InputError, match=r"notes\.txt is not a casa model"):
        load_model(tmp_path / "notes.txt")
    with pytest.raises(InputError, match="neither a checkpoint file nor a baseline"):
        load_model("poses")


def test_a_newer_checkpoint_is_refused(model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "FORMAT_VERSION", checkpoint.FORMAT_VERSION + 1)
        newer = model.to_bytes()
    with pytest.raises(InputError, match="upgrade casa"):
        load_model(newer)
