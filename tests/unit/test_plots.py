"""Stick figures: their bones, and which way is up."""

from dataclasses import replace

import numpy as np
import pytest

from casa.batches.corpus import Corpus
from casa.config import DataConfig
from casa.data import Dataset, load_dataset, load_recording
from casa.data.demo import JOINTS, PARENTS, demo_dataset
from casa.plots.figure import stick_figure
from casa.plots.pairing import Pairing, Side
from casa.plots.pictures import alignment_picture
from casa.preprocess.normalize import Normalizer
from casa.skeleton.bone_tree import bone_tree
from casa.skeleton.joint_names import joint_keys

CLIP = replace(demo_dataset(1).recordings[0], parents=None)


def assert_has_a_trunk(parents, joints):
    """The way from each shoulder down to the root passes no arm and no face."""
    keys = joint_keys(tuple(joints))
    for side in ("left", "right"):
        way = [keys.index(f"{side} shoulder")]
        while parents[way[-1]] >= 0:
            way.append(parents[way[-1]])
        parts = {keys[joint].split()[-1] for joint in way}
        assert parts <= {"shoulder", "neck", "c7", "chest", "spine", "pelvis", "hip", "asis"}


def test_a_hand_that_rests_on_the_hip_does_not_carry_the_trunk():
    positions = CLIP.positions.copy()
    positions[:, JOINTS.index("left_wrist")] = positions[:, JOINTS.index("left_hip")] + 0.01
    assert bone_tree([positions], JOINTS) == PARENTS


@pytest.mark.parametrize(
    "name", ["opensim.trc", "opencap.trc", "pose2sim.trc", "qualisys.c3d", "mediapipe.csv"]
)
def test_real_markers_get_a_trunk(shared, name):
    recording = load_recording(shared / "samples" / name)
    assert_has_a_trunk(bone_tree([recording.positions], recording.joints), recording.joints)


def test_the_angle_augmentation_turns_runners_about_their_trunks(shared):
    dataset = load_dataset(shared / "data" / "running.npz")
    normalizer = Normalizer.for_dataset(dataset, DataConfig())
    assert_has_a_trunk(Corpus(dataset.recordings, normalizer, None).parents, normalizer.joints)


def stands(recording):
    pose = dict(zip(recording.joints, np.median(stick_figure(recording).points, 0), strict=False))
    rise = pose["left_shoulder"] - pose["left_ankle"]
    return rise[1] > abs(rise[0])


@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 2, 0), (2, 0, 1)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_figure_stands_whichever_axis_is_up(axes, sign):
    assert stands(replace(CLIP, positions=sign * CLIP.positions[:, :, axes]))


def test_golfers_stand_although_their_depth_is_poor(shared):
    assert all(map(stands, load_dataset(shared / "data" / "golf_3d.npz").recordings))


def test_a_joint_that_is_never_seen_leaves_the_figure_in_one_piece():
    positions = CLIP.positions.copy()
    positions[:, JOINTS.index("left_elbow")] = np.nan
    figure = stick_figure(replace(CLIP, positions=positions, parents=PARENTS))
    assert np.isfinite(figure.points).all()
    assert len(figure.bones) + 1 == figure.points.shape[1] == len(JOINTS) - 1


def test_a_path_falls_into_stretches_and_a_recurring_event_meets_its_nearest():
    steps = replace(
        CLIP, positions=CLIP.positions[:20], events=None, marks=[(2, 0), (9, 0), (16, 0)]
    )
    side = Side(
        steps, Dataset("steps", (steps,), JOINTS, mark_names=("strike",)), np.zeros((20, 1))
    )
    path = np.array([*((a, a + 8) for a in range(8)), *((a, a - 12) for a in range(12, 20))])
    pairing = Pairing(side, side, path)
    assert [each[[0, -1]].tolist() for each in pairing.stretches] == [
        [[0, 8], [7, 15]],
        [[8, -1], [11, -1]],
        [[12, 0], [19, 7]],
    ]
    assert [event[1:] for event in pairing.carried] == [(2, 10, 9), (9, None, None), (16, 4, 2)]
    legend = alignment_picture(pairing).axes[0].get_legend_handles_labels()[1]
    assert legend == ["alignment", "jump", "no match", "true events"]
    nothing = Pairing(side, side, np.empty((0, 2), int))
    assert alignment_picture(nothing).axes[0].get_legend_handles_labels()[1] == ["no match"]
