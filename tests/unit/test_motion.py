import numpy as np
import pytest

from casa.aligner import flat
from casa.data.demo import demo_dataset
from casa.motion import activity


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
