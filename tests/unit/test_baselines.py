import numpy as np

from casa import load_model
from casa.aligner.baselines import BASELINES
from casa.config.schema import BASELINE_NAMES
from casa.data.demo import demo_dataset

RECORDING = demo_dataset(recordings=4, frames=60).recordings[0]


def test_sweeps_name_every_baseline():
    assert tuple(BASELINES) == BASELINE_NAMES


def test_motion_is_the_pose_and_its_velocity_at_the_same_spread():
    pose, velocity = np.split(load_model("motion").embed(RECORDING), 2, axis=1)
    assert velocity.dtype == np.float32
    np.testing.assert_array_equal(pose, load_model("pose").embed(RECORDING))
    np.testing.assert_allclose(velocity.var(0).sum(), pose.var(0).sum(), rtol=1e-4)
    assert np.corrcoef(velocity[2:-2].ravel(), (pose[4:] - pose[:-4]).ravel())[0, 1] > 0.9999


def test_motion_online_sees_no_later_frame_and_a_still_body_has_no_velocity():
    model, positions = load_model("motion"), RECORDING.positions
    np.testing.assert_array_equal(
        model.embed(positions, online=True)[:20], model.embed(positions[:20], online=True)
    )
    for frames in (1, 9):
        still = model.embed(np.repeat(positions[:1], frames, 0))
        assert not np.split(still, 2, axis=1)[1].any()
