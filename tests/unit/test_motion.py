import numpy as np
import pytest

from casa.align.activity import activity
from casa.config import resolve
from casa.data.demo import demo_dataset
from casa.preprocess.normalize import flat
from casa.training.run import Run


@pytest.mark.parametrize("frames", [400, 4000])
@pytest.mark.parametrize("glitch", [0, 10])
def test_swaying_and_a_trackers_slip_are_not_the_action(frames, glitch):
    for recording in demo_dataset(recordings=4, frames=frames, idle=0.9).recordings:
        start, finish = recording.events[[0, -1]]
        time, poses = np.arange(len(recording)), flat(recording.positions).copy()
        away = np.maximum(start - time, time - finish)
        poses[away.argmax() // 2 * 2 - 8] += glitch
        level = activity(poses)
        assert np.median(level[start:finish]) == 1
        assert np.median(level[away > finish - start]) < 0.1


@pytest.mark.parametrize("frames", [1, 2, 600])
def test_a_recording_that_never_moves_counts_evenly(frames):
    np.testing.assert_array_equal(activity(np.ones((frames, 6), np.float32)), np.ones(frames))


def test_windows_of_a_long_wait_show_the_action_in_detail():
    dataset = demo_dataset(recordings=8, frames=3000, idle=0.95)
    run = Run(dataset, resolve({"augment.vposer": False, "train.batch_size": 64}))
    views = run.sampler.draw(0)
    events = np.array([r.events[[0, -1]] for r in run.corpus.recordings])[views.recording]
    times = np.split(views.time, views.lengths.cumsum()[:-1])
    shown = np.array([((t >= a) & (t <= b)).sum() for t, (a, b) in zip(times, events, strict=True)])
    assert np.mean(shown > 0) > 0.75
    assert np.median(shown) > 16
