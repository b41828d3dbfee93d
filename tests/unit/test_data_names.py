"""Prefixes, low chests, and the layouts of numbered joints."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import pose_files
from casa.config import DataConfig
from casa.data import load_dataset
from casa.data.dataset import unnamed
from casa.data.demo import demo_dataset
from casa.data.readers.keypoints import LAYOUTS, misfit
from casa.preprocess.normalize import Normalizer
from casa.skeleton.joint_names import joint_keys
from casa.skeleton.structure import match_joints
from casa_tune.cli import main

DEMO = demo_dataset(1)
CLIP = DEMO.recordings[0]
RIG = ("Hips", "Neck", "LeftArm", "LeftForeArm", "RightArm", "RightForeArm", "LeftUpLeg")


def in_layout(name, recording=CLIP):
    """The joints that the recording lacks are put on its head."""
    head = match_joints(["head", "nose"], recording.joints)
    found = match_joints(LAYOUTS[name], recording.joints)
    return recording.positions[:, [head[0] or head[1] or 0 if at is None else at for at in found]]


@pytest.mark.parametrize(
    "form",
    ["Actor1_{}", "Character1_{}", "Bob{}", "rig{}", "L_{}", "Take 3.{}", "{}_JNT", "c_{}_j"],
)
def test_what_all_names_share_is_dropped(form):
    assert joint_keys(tuple(map(form.format, RIG))) == joint_keys(RIG)


def test_a_side_is_no_prefix_and_a_prop_needs_none():
    assert joint_keys(("LeftHip", "LeftKnee", "LeftFoot")) == (
        "left hip",
        "left knee",
        "left ankle",
    )
    assert joint_keys(("Ball", *(f"Al_{name}" for name in RIG)))[1:] == joint_keys(RIG)
    assert joint_keys(("LThigh:M1", "RThigh:M1", "RThigh:M2"))[0] == "left thighm1"


def test_a_chest_low_on_the_spine_is_not_the_chest():
    assert joint_keys(("Chest", "Chest2", "Chest3")) == ("chest1", "chest2", "chest")
    positions = CLIP.positions.copy()
    positions[:, 1] = 0.8 * positions[:, 0] + 0.2 * positions[:, 1]
    low = replace(DEMO, recordings=(replace(CLIP, positions=positions),))
    chests = [Normalizer.for_dataset(data, DataConfig()).chest for data in (DEMO, low)]
    named = [[CLIP.joints[joint] for joint in chest] for chest in chests]
    assert named == [["chest"], ["left_shoulder", "right_shoulder"]]


@pytest.mark.parametrize("name", [name for name in LAYOUTS if "hand" not in name])
def test_bones_tell_the_layout(tmp_path, name):
    np.save(tmp_path / "take.npy", in_layout(name))
    dataset = load_dataset(tmp_path)
    assert dataset.joints == LAYOUTS[name]
    assert name in dataset.notes[0]


def test_bones_tell_coco_from_human36m_in_real_video(shared):
    for recording in load_dataset(shared / "data" / "golf_2d.npz").recordings[::8]:
        for name, other in (("coco", "h36m"), ("h36m", "coco")):
            clip = [
                replace(CLIP, positions=in_layout(name, recording), joints=unnamed(17), events=None)
            ]
            assert misfit(LAYOUTS[name], clip) < 0.3 < misfit(LAYOUTS[other], clip)


def test_a_model_of_numbered_joints_still_takes_them(tmp_path):
    np.save(tmp_path / "take.npy", in_layout("coco"))
    (named,) = load_dataset(tmp_path).recordings
    old = Normalizer(unnamed(17), joint_keys(unnamed(17)), 3, source_joints=unnamed(17))
    np.testing.assert_array_equal(old.select(named), named.positions)


def test_info_says_how_to_give_a_torso(tmp_path):
    np.save(tmp_path / "take.npy", np.random.default_rng(0).random((1, 17, 2)))
    take, named, runner = str(tmp_path / "take.npy"), str(tmp_path / "named.npz"), CliRunner()
    (note,) = json.loads(runner.invoke(main, ["data", "info", take, "--json"]).stdout)["notes"]
    assert all(words in note for words in ("no torso", "data.chest=", "--joint-names coco or h36m"))
    runner.invoke(main, ["data", "convert", take, named, "--joint-names", "coco"])
    assert Normalizer.for_dataset(load_dataset(named), DataConfig()).kind == "torso"


@pytest.mark.parametrize(
    ("parts", "joints", "kind"),
    [
        ({"pose_": 33, "face_": 468, "left_hand_": 21, "right_hand_": 21}, 75, "torso"),
        ({"Left_": 21, "Right_": 21}, 42, "hands"),
        ({"landmark_": 21}, 21, "hands"),
        ({"kpt": 133}, 23, "torso"),
    ],
)
@pytest.mark.parametrize("write", [pose_files.wide_csv, pose_files.long_csv])
def test_tables_that_number_each_part(tmp_path, write, parts, joints, kind):
    names = [f"{part}{number}" for part, count in parts.items() for number in range(count)]
    text = write(np.random.default_rng(0).random((2, len(names), 2)), names)
    if write is pose_files.long_csv and len(parts) > 1:
        text = text.replace("joint", "type,landmark_index")
        for part in parts:
            text = text.replace(part, f"{part[:-1]},")
    (tmp_path / "take.csv").write_text(text)
    normalizer = Normalizer.for_dataset(load_dataset(tmp_path), DataConfig())
    assert (len(normalizer.joints), normalizer.kind) == (joints, kind)
    assert (normalizer.mirror is not None) == (joints > 21)
