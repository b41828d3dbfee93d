import json
import zipfile

import numpy as np
import pytest

import pose_files
from casa.data import load_dataset, load_recording
from casa.data.demo import demo_dataset
from casa.errors import InputError
from casa.util import limits

SAMPLES = {
    "cmu.bvh": (1096, 31, 3, 120),
    "bandai_namco.bvh": (224, 22, 3, 30),
    "vicon.c3d": (580, 51, 3, 100),
    "qualisys.c3d": (340, 55, 3, 200),
    "optitrack.c3d": (3361, 12, 3, 160),
    "opensim.trc": (151, 41, 3, 60),
    "pose2sim.trc": (100, 21, 3, 60),
    "opencap.trc": (832, 63, 3, 60),
    "mediapipe.csv": (138, 33, 3, None),
    "deeplabcut.csv": (430, 15, 2, None),
    "openpose": (90, 25, 2, None),
    "alphapose.json": (809, 26, 2, None),
    "penn_action/0001.mat": (151, 13, 2, 30),
}
NAN = np.nan


@pytest.fixture
def read(tmp_path):
    def read(text, suffix="csv", **options):
        path = tmp_path / f"clip.{suffix}"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_dataset(path, **options).recordings[0]

    return read


@pytest.mark.parametrize("name", SAMPLES)
def test_real_files(shared, name):
    recording = load_recording(shared / "samples" / name)
    assert (*recording.positions.shape, recording.fps) == SAMPLES[name]


@pytest.mark.parametrize("name", ["cmu.bvh", "bandai_namco.bvh"])
def test_real_bvh_agrees_with_bvhio(shared, name):
    bvhio = pytest.importorskip("bvhio")
    root = bvhio.readAsHierarchy(str(shared / "samples" / name)).loadPose(100)
    expected = [list(joint.PositionWorld) for joint, *_ in root.layout()]
    positions = load_recording(shared / "samples" / name).positions
    np.testing.assert_allclose(positions[100], expected, atol=0.01)


@pytest.mark.parametrize("suffix", ["trc", "c3d"])
def test_markers_keep_gaps_and_come_in_metres(tmp_path, suffix):
    clip = demo_dataset(1).recordings[0]
    metres = clip.positions.astype(float)
    metres[3, 2] = metres[5, -1] = NAN
    for unit, scale in (("m", 1), ("mm", 1000)):
        path = tmp_path / f"é {unit}.{suffix}"
        if suffix == "trc":
            path.write_text(pose_files.trc(metres * scale, clip.joints, unit=unit))
        else:
            pose_files.write_c3d(path, metres * scale, clip.joints, unit=unit)
        np.testing.assert_allclose(load_recording(path).positions, metres, atol=1e-6)


def test_short_files_give_both_counts(read, tmp_path):
    positions = np.ones((100, 2, 3))
    with pytest.raises(InputError, match=r"clip.trc.*declares 100 frames, it holds 98"):
        read("".join(pose_files.trc(positions, "ab").splitlines(True)[:-2]), "trc")
    with pytest.raises(InputError, match="declares 100 frames, it holds 99"):
        read(pose_files.trc(positions, "ab")[:-9], "trc")
    text = pose_files.bvh("a", [-1], np.eye(3), [["Xposition", "Zrotation"]], np.ones((5, 2)))
    with pytest.raises(InputError, match="declares 5 frames, it holds 4"):
        read(text[:-5], "bvh")
    whole = pose_files.write_c3d(tmp_path / "whole.c3d", positions, "ab").read_bytes()
    with pytest.raises(InputError, match="declares 100 frames, it holds 40"):
        read(whole[: 512 * (whole[16] - 1) + 40 * 32], "c3d")


def test_c3d_follows_one_person_and_drops_model_outputs(tmp_path):
    positions = np.ones((4, 6, 3))
    positions[:2, :2] = NAN
    labels = ["Al:LASI", "Al:RASI", "Bo:LASI", "Bo:RASI", "box:top", "Bo:LHipAngles"]
    path = pose_files.write_c3d(tmp_path / "two.c3d", positions, labels, ANGLES=labels[-1:])
    recording = load_recording(path)
    assert recording.joints == ("Bo:LASI", "Bo:RASI", "box:top")
    assert "followed Bo" in recording.notes[0]


@pytest.mark.parametrize(
    "header", ["nose_x,nose_y", "NOSE.X,NOSE.Y", "x_nose,y_nose", "noseX,noseY", " nose x , nose y"]
)
def test_column_spellings(read, header):
    recording = read(f"index,{header},label\n0,1,2,a\n1,3,4,b\n")
    assert recording.joints[0].lower() == "nose"
    assert recording.positions.tolist() == [[[1, 2]], [[3, 4]]]


def test_units_times_and_left_out_frames(read):
    recording = read("Frame,Time (s),a_x (mm),a_y (mm)\n1,0,100,0\n2,,200,0\n5,0.08,500,0\n")
    np.testing.assert_allclose(recording.positions[:, 0, 0], [0.1, 0.2, NAN, NAN, 0.5])
    assert recording.fps == 50


def test_image_names_for_frames_and_a_time_of_day(read):
    recording = read("frame,timestamp,a_x,a_y\nimg0.png,9:30:00,1,1\nimg2.png,9:30:01,2,2\n")
    np.testing.assert_equal(recording.positions[:, 0, 0], [1, NAN, 2])


def test_low_confidence_is_a_gap(read):
    text = "a_x,a_y,a_score\n1,1,0.9\n2,2,0.1\n3,3,0.4\n"
    np.testing.assert_equal(read(text).positions[:, 0, 0], [1, NAN, 3])
    np.testing.assert_equal(read(text, min_confidence=0.5).positions[:, 0, 0], [1, NAN, NAN])


def test_numbered_mediapipe_landmarks_get_their_names(read):
    header = ",".join(f"{axis}{number}" for number in range(33) for axis in "xy")
    assert read(f"{header}\n{','.join('1' * 66)}\n").joints[15] == "left_wrist"


def test_one_joint_spelled_with_odd_spaces_is_one_joint(read):
    recording = read("frame,joint,x,y\n0,Left Hip,1,1\n1,left\u00a0hip\u200b,2,2\n")
    assert recording.positions.shape == (2, 1, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a_x,a_y\n1,2\n3,four\n", "line 3, a_y: 'four'"),
        ("a_x,a_y\n1,5,2,5\n", "line 2: 4 cells.*semicolons"),
        ("a_x;a_y\n1,5;2\n1.250;2\n", "line 2 has 1,5 but line 3 has 1.250"),
        ('a_x,a_y\n"1,250",2\n', "decimals or thousands"),
        ("a_x,a_y\n1,2\n,\n3,4\n", "empty row before line 4"),
        ("frame,a_x,a_y\n0,1,2\n1,3", "line 3.*cut short"),
        ("frame,a_x,a_y\n0,1,2\n0,3,4\n", "line 3 repeats frame 0 of line 2"),
        ("a_x,a_y,b_x\n1,2,3\n", "b lacks its x or y"),
        ("a_x,a_y,a_z,b_x,b_y\n1,2,3,4,5\n", "b has no z"),
        ("a_x,a_y\nnan,nan\n", "every point is missing"),
        pytest.param("a" + " " * 100_000 + "b\n", "no pose columns", id="one long line"),
        ("name,age\nAl,3\n", "no pose columns"),
        ("é_x,é_y\n1,2\n".encode("cp1252"), "not UTF-8"),
        ("", "empty"),
    ],
)
def test_bad_tables_name_file_and_cause(read, text, message):
    with pytest.raises(InputError, match=f"clip.csv: .*{message}"):
        read(text)


@pytest.mark.parametrize("suffix", ["bvh", "c3d", "trc", "json", "npy", "npz", "mat", "csv", "mp4"])
@pytest.mark.parametrize("content", [b"hello\n", b"\x89PNG\r\n\x1a\n" + bytes(600)])
def test_a_file_of_another_type_is_named(read, suffix, content):
    with pytest.raises(InputError, match=f"clip.{suffix}"):
        read(content, suffix)


def two_people(frames=30):
    """A large person who walks past a smaller one."""
    body = np.random.default_rng(0).normal(size=(25, 2))
    walker = 40 * body + np.linspace((200, 300), (600, 300), frames)[:, None]
    return walker, np.tile(25 * body + (450, 280), (frames, 1, 1))


def test_one_person_is_followed_whatever_the_order(tmp_path, caplog):
    walker, bystander = two_people()
    frames = [
        [a, b][:: (-1) ** (t // 3)] for t, (a, b) in enumerate(zip(walker, bystander, strict=True))
    ]
    frames[0], frames[17], frames[25] = [], [bystander[17]], [walker[25]]
    walker = walker.copy()
    walker[[0, 17]] = NAN
    recording = load_recording(pose_files.write_openpose(tmp_path / "video", frames))
    np.testing.assert_allclose(recording.positions, walker, rtol=1e-6)
    assert recording.name == "video"
    assert "up to 2 people" in caplog.text


def test_alphapose_frames_go_by_number(read):
    walker, _ = two_people(12)
    results = [
        {"image_id": f"{t}.jpg", "keypoints": pose_files.keypoints(walker[t, :17])}
        for t in sorted(range(12), key=str)
    ]
    recording = read(json.dumps(results), "json")
    np.testing.assert_allclose(recording.positions, walker[:, :17], rtol=1e-6)
    assert recording.joints[5] == "left_shoulder"


def test_deeplabcut_with_several_animals(read):
    recording = read(
        "scorer" + ",n" * 8 + "\nindividuals" + ",pup" * 4 + ",adult" * 4 + "\n"
        "bodyparts" + ",nose,nose,tail,tail" * 2 + "\ncoords" + ",x,y" * 4 + "\n"
        "0,0,0,1,0,50,0,60,0\n1,0,0,1,0,51,0,61,0\n"
    )
    assert recording.joints == ("nose", "tail")
    assert recording.positions[:, :, 0].tolist() == [[50, 60], [51, 61]]


def test_limits_are_met_before_memory_is_taken(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="frames is more than the limit"):
        read("frame,a_x,a_y\n0,1,1\n1,1,1\n99999999999,1,1\n")
    with pytest.raises(InputError, match="200,001 frames is more than the limit"):
        read("a_x,a_y\n" + "1,unread\n" * 200_001)
    text = pose_files.bvh("a", [-1], np.eye(3), [["Zrotation"]], [[0]])
    with pytest.raises(InputError, match="frames is more than the limit"):
        read(text.replace("Frames: 1", "Frames: 9999999999"), "bvh")
    with pytest.raises(InputError, match="joints is more than the limit"):
        read(pose_files.wide_csv(np.ones((1, 1001, 2)), [f"j{n}" for n in range(1001)]))
    with pytest.raises(InputError, match="nested too deeply"):
        read("[" * 100_000, "json")

    path = tmp_path / "claims.npz"
    np.savez(path, lengths=[1], joints=["a"])
    with zipfile.ZipFile(path, "a") as archive, archive.open("positions.npy", "w") as member:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**13, 1, 3)}
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(InputError, match=r"positions.*cut short"):
        load_dataset(path)
    np.savez_compressed(path, positions=np.zeros((9000, 1, 3)), lengths=[9000], joints=["a"])
    monkeypatch.setattr(limits, "MAX_ARRAY_BYTES", 100_000)
    with pytest.raises(InputError, match="decompressed bytes"):
        load_dataset(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lengths": [2, 3]}, "positions has 4 rows for the 5 frames"),
        ({"joints": ["a"]}, "1 joint names for 2 joints"),
        ({"events": [[0], [2]]}, "recording 0001: .*past the end"),
        ({"split": ["train", "dev"]}, "train or test"),
        ({"parents": [1, 0]}, "must form a tree"),
        ({"names": np.array([{}, {}])}, "pickle"),
        ({"format_version": 99}, "newer"),
    ],
)
def test_bad_dataset_files(tmp_path, change, message):
    good = {"positions": np.ones((4, 2, 3)), "lengths": [2, 2], "joints": ["a", "b"]}
    np.savez(tmp_path / "bad.npz", **good | change)
    with pytest.raises(InputError, match=f"bad.npz: .*{message}"):
        load_dataset(tmp_path / "bad.npz")
