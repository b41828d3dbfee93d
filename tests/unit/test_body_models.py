import os
import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from torch._subclasses import FakeTensorMode

import standins
from casa.body import files, layouts, load_body, rotations
from casa.body.models import load_smpl
from casa.data.readers.amass import read_amass
from casa.errors import InputError, SettingError

smplx = pytest.importorskip("smplx")

OPENPOSE_FROM_SMPLX = [55, 12, 17, 19, 21, 16, 18, 20, 0, 2, 5, 8, 1, 4, 7, *range(56, 66)]
FILE_NAMES = {"smpl": "SMPL_MALE.pkl", "smplh": "SMPLH_MALE.pkl", "smplx": "SMPLX_MALE.npz"}


@pytest.fixture(autouse=True)
def no_default_folder(monkeypatch):
    monkeypatch.delenv(files.FOLDER_VARIABLE, raising=False)


@pytest.fixture(scope="module", params=list(FILE_NAMES))
def model(request, tmp_path_factory):
    family = request.param
    path = tmp_path_factory.mktemp(family) / FILE_NAMES[family]
    return family, standins.write_plain(path, standins.model_arrays(family))


def random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(shape[-1]))


def smplx_joints(family, path, pose, shape):
    """The 25 joints from smplx's whole mesh, for a pose of every joint of the family."""
    options = {"batch_size": len(pose), "use_pca": False, "flat_hand_mean": True}
    model = getattr(smplx, family.upper())(str(path), ext=path.suffix[1:], **options)
    parts = {"global_orient": pose[:, :3], "body_pose": pose[:, 3 : 72 if family == "smpl" else 66]}
    if family != "smpl":
        parts |= {"left_hand_pose": pose[:, -90:-45], "right_hand_pose": pose[:, -45:]}
    if family == "smplx":
        parts |= dict(
            zip(("jaw_pose", "leye_pose", "reye_pose"), pose[:, 66:75].split(3, 1), strict=True)
        )
    first_vertex = len(standins.TREES[family])
    order = [i if i < 55 else i - 55 + first_vertex for i in OPENPOSE_FROM_SMPLX]
    return model(betas=shape, **parts).joints[:, order].detach()


def test_72_values_give_the_joints_that_smplx_gives(model):
    family, path = model
    pose, shape = random(5, 72), random(5, 10)
    pose[0] = 0
    whole = torch.zeros(5, 3 * len(standins.TREES[family]))
    whole[:, :66] = pose[:, :66]
    if family == "smpl":
        whole = pose
    joints = load_body("smpl", path.parent)(pose, shape)
    torch.testing.assert_close(joints, smplx_joints(family, path, whole, shape), atol=1e-5, rtol=0)


def test_amass_files_use_their_whole_pose_and_translation(model, tmp_path):
    family, path = model
    motion = standins.write_amass(tmp_path / "walk.npz", family, np.array(b"male"), frames=4)
    arrays = {name: np.load(motion)[name] for name in ("poses", "betas", "trans")}
    arrays["betas"][10:] = 0  # smplx reads 10
    np.savez(motion, gender=b"male", mocap_framerate=120, **arrays)
    pose, shape, translation = (torch.tensor(array).float() for array in arrays.values())

    recording = read_amass(motion, str(path.parent))

    expected = smplx_joints(family, path, pose, shape[:10].expand(4, -1)) + translation[:, None]
    np.testing.assert_allclose(recording.positions, expected, atol=1e-5)
    np.testing.assert_array_equal(recording.pose[:, :66], pose[:, :66])
    assert (recording.fps, recording.pose.shape, recording.shape.shape) == (120, (4, 72), (16,))


@pytest.mark.parametrize("left_has_sign_error", [False, True])
def test_each_hand_goes_through_its_own_model(tmp_path, left_has_sign_error):
    left, right = standins.model_arrays("mano", 0), standins.model_arrays("mano", 1)
    left["shapedirs"] = right["shapedirs"] * np.float32([-1, 1, 1])[:, None]
    shipped = left | {"shapedirs": right["shapedirs"]} if left_has_sign_error else left
    standins.write_official(tmp_path / "official" / "MANO_LEFT.pkl", shipped)
    standins.write_official(tmp_path / "official" / "MANO_RIGHT.pkl", right)
    pose, shape = random(3, 102), random(3, 20)

    expected = []
    hands = zip((left, right), (445, 444), pose.split(51, 1), shape.split(10, 1), strict=True)
    for arrays, middle_tip, values, betas in hands:
        path = standins.write_plain(tmp_path / "plain.pkl", arrays)
        hand = smplx.MANO(str(path), use_pca=False, flat_hand_mean=True)(
            betas, values[:, 3:6], values[:, 6:], transl=values[:, :3]
        )
        points = torch.cat([hand.joints, hand.vertices[:, [745, 317, middle_tip, 556, 673]]], 1)
        order = [0, 13, 14, 15, 16, 1, 2, 3, 17, 4, 5, 6, 18, 10, 11, 12, 19, 7, 8, 9, 20]
        expected.append(points[:, order].detach())

    joints = load_body("mano", tmp_path / "official")(pose, shape)
    torch.testing.assert_close(joints, torch.cat(expected, 1), atol=1e-5, rtol=0)


@pytest.fixture(scope="module")
def official(tmp_path_factory):
    return standins.write_models(tmp_path_factory.mktemp("official"))


def test_a_chumpy_pickle_equals_its_plain_arrays(official, tmp_path):
    plain = load_smpl(standins.write_plain(tmp_path / "m.npz", standins.model_arrays("smpl")))
    pose, shape = random(2, 72), random(2, 10)
    assert torch.equal(load_body("smpl", official)(pose, shape), plain(pose, shape))


@pytest.mark.parametrize(
    ("kind", "angles", "joints"),
    [("smpl", range(3, 72), 25), ("mano", [*range(6, 51), *range(57, 102)], 42)],
)
def test_bodies_fit_in_a_training_step(official, kind, angles, joints):
    body = load_body(kind, official)
    assert body.angle_mask.nonzero().flatten().tolist() == list(angles)
    assert not body.state_dict()
    with FakeTensorMode(allow_non_fake_inputs=True):  # raises where a value is read back
        assert body(torch.empty(7, len(body.angle_mask)), torch.empty(7, 16)).shape == (
            7,
            joints,
            3,
        )


def test_a_missing_smplx_is_named_with_its_remedy(official, monkeypatch):
    monkeypatch.setitem(sys.modules, "smplx.lbs", None)
    with pytest.raises(InputError, match="pip install smplx"):
        load_body("smpl", official)


def test_the_trees_join_neighbours():
    def parent(names, parents, name):
        return names[parents[names.index(name)]]

    assert parent(layouts.BODY_JOINTS, layouts.BODY_PARENTS, "left_heel") == "left_ankle"
    for name, above in [("right_ring_mcp", "right_wrist"), ("left_thumb_tip", "left_thumb_ip")]:
        assert parent(layouts.HAND_JOINTS, layouts.HAND_PARENTS, name) == above


def test_rotations_match_scipy_from_zero_to_half_a_turn():
    vectors = Rotation.random(200, rng=0).as_rotvec()
    vectors[:5] = [[0, 0, 0], [1e-6, 0, 0], [3.1415, 0, 0], [0, -3.1415, 0], [0, 0, 3.1415]]
    matrices = (
        torch.tensor(Rotation.from_rotvec(vectors).as_matrix()).float().permute(1, 2, 0)[None]
    )
    np.testing.assert_allclose(rotations.to_vectors(matrices)[0].T, vectors, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "choice"),
    [
        ("models/smplx/SMPLX_NEUTRAL.npz", ("smplx", "neutral")),
        (
            "SMPL_python_v.1.1.0/smpl/models/basicmodel_f_lbs_10_207_0_v1.1.0.pkl",
            ("smpl", "female"),
        ),
        ("basicModel_neutral_lbs_10_207_0_v1.0.0.pkl", ("smpl", "neutral")),
        ("smplh/male/model.npz", ("smplh", "male")),
        ("mano_v1_2/models/MANO_LEFT.pkl", ("mano", "left")),
    ],
)
def test_files_are_found_as_they_were_unpacked(tmp_path, name, choice):
    path = tmp_path / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    assert files.find_model(tmp_path, [choice]) == path


def test_a_missing_file_is_named_with_its_source(tmp_path):
    with pytest.raises(SettingError, match=r"SMPLX_NEUTRAL.npz: set body.models.*smpl-x.is.tue"):
        load_body("smpl", None)
    (tmp_path / "MANO_LEFT.pkl").touch()
    with pytest.raises(SettingError, match=r"MANO_RIGHT.pkl is not in .*mano.is.tue"):
        load_body("mano", tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "cannot be read"),
        (pickle.dumps({"f": 1}), "v_template"),
        (b"<html>", "cannot be read"),
    ],
)
def test_a_damaged_model_file_is_named(tmp_path, content, message):
    (tmp_path / "SMPL_NEUTRAL.pkl").write_bytes(content)
    with pytest.raises(InputError, match=f"SMPL_NEUTRAL.pkl.*{message}"):
        load_body("smpl", tmp_path)


def test_the_digest_follows_content_not_place(tmp_path):
    def digest(folder, content):
        (tmp_path / folder).mkdir(exist_ok=True)
        path = tmp_path / folder / "SMPL_NEUTRAL.pkl"
        path.write_bytes(content)
        os.utime(path, (0, content[0]))
        return files.digest(SimpleNamespace(models=str(path.parent), vposer=None), "smpl")

    assert digest("a", b"one") == digest("b", b"one") != digest("b", b"two")
    assert files.digest(SimpleNamespace(models="absent", vposer="absent"), None) == {}
    assert files.digest(SimpleNamespace(models=None, vposer=None), "smpl") == {}
