import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from casa.body.layouts import HAND_JOINTS
from casa.config import DataConfig
from casa.data import Dataset, Recording, load_dataset
from casa.data.demo import JOINTS, PARENTS, demo_dataset
from casa.errors import InputError
from casa.preprocess import gaps
from casa.preprocess.normalize import Normalizer, to_body_frame
from casa.skeleton.bone_tree import bone_tree
from casa.skeleton.joint_names import joint_keys
from casa.skeleton.structure import match_joints, mirror

CLIP = demo_dataset(1).recordings[0]
RANDOM = np.random.default_rng(0).normal(size=(9, 42, 3))
SKELETONS = {
    "body": CLIP,
    "flat": demo_dataset(1, dims=2).recordings[0],
    "hands": Recording("hands", RANDOM, HAND_JOINTS),
    "hand": Recording("hand", RANDOM[:, :21], HAND_JOINTS[:21]),
    "leg": Recording("leg", RANDOM[:, :3], ("RHip", "RKnee", "RAnkle")),
}


def normalizer_of(recording, **settings):
    dataset = Dataset("one", (recording,), recording.joints, recording.parents)
    return Normalizer.for_dataset(dataset, DataConfig(**settings))


@pytest.mark.parametrize(
    "name",
    ["LeftHand", "L_WRIST", "Hand_L", "LWRA", "mixamorig:LeftHand", "lwrist", "Bip01 L Hand"],
)
def test_spellings_of_the_left_wrist(name):
    assert match_joints(["left_wrist", "right_wrist"], ["Head", name]) == [1, None]


def test_names_are_read_in_the_light_of_their_skeleton():
    rig = ["LeftShoulder", "LeftArm", "LeftForeArm", "LeftHand", "LeftUpLeg", "LeftLeg", "LeftFoot"]
    joints = [f"left_{part}" for part in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")]
    assert match_joints(joints, rig) == [1, 2, 3, 4, 5, 6]
    assert match_joints(["left_wrist"], ["left_hand", "L_Wrist"]) == [1]
    assert joint_keys(("Root", "LowerBack", "Rib")) == ("root", "lowerback", "rib")
    assert len(set(joint_keys(("al:LASI", "bo:LASI")))) == 2


def test_mirror():
    assert mirror(["nose", "LFHD", "RFHD", "ASISr", "ASISl", "RBAK"]) == (0, 2, 1, 4, 3, 5)
    assert mirror(["RHip", "RKnee", "RAnkle"]) is None
    assert mirror(["nose", "tail"]) is None


def test_bone_tree_finds_the_bones_without_names():
    clips = [r.positions for r in demo_dataset(8, noise=0.002).recordings]
    found = bone_tree(clips, [f"j{n}" for n in range(len(JOINTS))])
    assert found.count(-1) == 1
    bones = [{frozenset(b) for b in enumerate(tree) if -1 not in b} for tree in (found, PARENTS)]
    assert bones[0] == bones[1]


def test_the_body_frame_is_the_papers():
    poses = normalizer_of(CLIP, normalize="frame")(CLIP)
    chest, pelvis, shoulder = (
        poses[:, JOINTS.index(j)] for j in ("chest", "pelvis", "right_shoulder")
    )
    np.testing.assert_allclose(chest, 0, atol=1e-6)
    np.testing.assert_allclose(pelvis - (0, 0, 1), 0, atol=1e-6)
    np.testing.assert_allclose(shoulder[:, 0], 0, atol=1e-6)
    assert (shoulder[:, 1] > 0).all()
    handedness = [np.linalg.det(p[0, [5, 8, 11]] - p[0, 1]) for p in (poses, CLIP.positions)]
    assert handedness[0] * handedness[1] > 0


@pytest.mark.parametrize("mode", ["frame", "recording"])
@pytest.mark.parametrize("name", SKELETONS)
def test_place_size_heading_and_joint_order_do_not_matter(name, mode):
    recording = SKELETONS[name]
    normalizer = normalizer_of(recording, normalize=mode)
    stored = Normalizer.from_json(json.loads(json.dumps(normalizer.to_json())))
    moved = 1000 * recording.positions + 50
    if name not in ("flat", "leg"):
        moved = moved @ Rotation.random(random_state=0).as_matrix()
    shuffled = Recording("other", moved[:, ::-1], [j.upper() for j in recording.joints[::-1]])
    np.testing.assert_allclose(stored(shuffled), normalizer(recording), atol=1e-4)


@pytest.mark.parametrize("name", ["body", "flat", "hands"])
def test_flipping_commutes_with_normalising(name):
    recording = SKELETONS[name]
    normalizer = normalizer_of(recording, normalize="frame")
    swap, dims = list(normalizer.mirror), np.arange(normalizer.dims)
    symmetric = replace(normalizer, right_shoulder=())
    flipped = symmetric(recording.positions[:, swap] * np.where(dims == 0, -1, 1))
    expected = symmetric(recording)[:, swap] * np.where(dims == normalizer.mirror_axis, -1, 1)
    np.testing.assert_allclose(flipped, expected, atol=1e-4)


def test_torch_gives_the_same_frame_and_takes_padding():
    anchors = normalizer_of(CLIP).anchors
    padded = np.concatenate([CLIP.positions, 0 * CLIP.positions[:1]])
    result = to_body_frame(torch.tensor(padded), torch.tensor(anchors)).numpy()
    np.testing.assert_allclose(result[:-1], to_body_frame(CLIP.positions, anchors), atol=1e-5)
    assert not result[-1].any()


def test_image_coordinates_are_turned_over():
    flat = SKELETONS["flat"]
    normalizer = normalizer_of(flat)
    np.testing.assert_allclose(normalizer(flat.positions * (1, -1)), normalizer(flat), atol=1e-6)


def test_a_hidden_joint_moves_with_the_body():
    walking = np.arange(6.0)[:, None, None] ** 2 + np.arange(8.0).reshape(4, 2)
    hidden = walking.copy()
    hidden[:2, 0] = hidden[2:4, 1] = hidden[5, 2] = np.nan
    np.testing.assert_allclose(gaps.interpolate(hidden), walking)


@pytest.mark.parametrize("name", ["body", "flat"])
@pytest.mark.parametrize("unseen", [["right_shoulder"], ["chest", "pelvis"], JOINTS[1:]])
def test_unseen_joints_leave_sane_poses(name, unseen):
    positions = SKELETONS[name].positions.copy()
    positions[:, [JOINTS.index(joint) for joint in unseen]] = np.nan
    poses = normalizer_of(SKELETONS[name])(positions)
    assert np.abs(poses).max() < 5
    assert len(unseen) > 2 or poses.std((0, 1)).min() > 0.05


def test_every_penn_action_clip_has_sane_poses(shared):
    dataset = load_dataset(shared / "data" / "penn_action_2d.npz")
    normalizer = Normalizer.for_dataset(dataset, DataConfig())
    reach = np.array([np.abs(normalizer(r)).max() for r in dataset.recordings])
    assert 0.5 < reach.min() < reach.max() < 8


@pytest.mark.parametrize("name", SKELETONS)
def test_the_causal_normalizer_ends_where_the_whole_one_does(name):
    recording = SKELETONS[name]
    normalizer = normalizer_of(recording, normalize="recording")
    stream = normalizer.causal()
    assert not stream.push(np.nan * recording.positions[0]).any()
    poses = [stream.push(frame) for frame in recording.positions]
    np.testing.assert_allclose(poses[3], normalizer(recording.positions[:4])[-1], atol=1e-5)
    np.testing.assert_allclose(poses[-1], normalizer(recording)[-1], atol=1e-5)


def test_a_hidden_joint_moves_with_a_streamed_body():
    stream = normalizer_of(CLIP, normalize="frame").causal()
    before, moved = stream.push(CLIP.positions[0]), CLIP.positions[0] + 5
    moved[-1] = np.nan
    np.testing.assert_allclose(stream.push(moved), before, atol=1e-4)


def test_settings_name_the_joints_and_the_frame():
    arm = normalizer_of(CLIP, joints=("Chest", "RWRA", "R_Shoulder"))
    assert (arm.joints, arm.parents) == (("chest", "right_wrist", "right_shoulder"), (-1, 2, 0))
    assert (arm.kind, arm.mirror) == ("centre and size", None)
    np.testing.assert_array_equal(arm(CLIP.positions), arm(CLIP))
    points = {"chest": ("RHip",), "pelvis": ("RKnee",), "right_shoulder": ("RAnkle",)}
    leg = normalizer_of(SKELETONS["leg"], normalize="frame", **points)
    np.testing.assert_allclose(leg(SKELETONS["leg"])[:, 1] - (0, 0, 1), 0, atol=1e-5)
    with pytest.raises(InputError, match="did you mean chest"):
        normalizer_of(CLIP, joints=("chets",))
    with pytest.raises(InputError, match=r"set data.pelvis too"):
        normalizer_of(SKELETONS["leg"], chest=("RHip",))


def test_a_rigs_reference_point_is_left_out():
    rig = Recording("rig", RANDOM[:, :3], ("Reference", "Hips", "Spine"), parents=(-1, 0, 1))
    assert normalizer_of(rig).joints == ("Hips", "Spine")


def test_a_recording_that_does_not_fit_is_refused():
    normalizer = normalizer_of(CLIP)
    with pytest.raises(InputError, match=r"short lacks .*: right_knee, right_ankle"):
        normalizer(Recording("short", CLIP.positions[:, :-2], JOINTS[:-2]))
    with pytest.raises(InputError, match="is 2D"):
        normalizer(SKELETONS["flat"])
    with pytest.raises(InputError, match="3 unnamed joints"):
        normalizer(RANDOM[:, :3])


def test_a_2d_model_takes_mediapipes_own_file(shared):
    golf = load_dataset(shared / "data" / "golf_2d.npz")
    normalizer = Normalizer.for_dataset(golf, DataConfig())
    raw = load_dataset(shared / "samples" / "mediapipe.csv", min_confidence=0).recordings[0]
    np.testing.assert_allclose(normalizer(raw), normalizer(golf.recordings[0]), atol=1e-4)
