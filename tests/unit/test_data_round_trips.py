"""What is written in each format is read back exactly."""

import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.transform import Rotation

import pose_files
from casa.data import Dataset, Recording, load_dataset, load_recording
from casa.data.npz import read_npz
from casa.data.table import to_csv
from casa.errors import InputError
from casa.skeleton.joint_names import fold

quick = settings(max_examples=30, derandomize=True, deadline=None, database=None)
# 0 and -1 would be placeholders.
numbers = st.floats(-900, 900, width=32).filter(lambda number: number not in (0, -1))
names = st.from_regex(r"[A-Wéñ][a-wüß]{2,6}([ _.][a-w]{5,6})?", fullmatch=True)
dialects = st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ".")])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("é round trips")


@st.composite
def clips(draw, dims=(2, 3), joints=None):
    joints = joints or draw(st.lists(names, min_size=1, max_size=4, unique_by=fold))
    shape = (draw(st.integers(1, 5)), len(joints), draw(st.sampled_from(dims)))
    positions, gaps = draw(arrays("f4", shape, elements=numbers)), draw(arrays(bool, shape[:2]))
    gaps[0, 0] = False
    positions[gaps] = np.nan
    return positions, tuple(joints)


def assert_reads(path, positions, joints):
    recording = load_recording(path)
    assert recording.joints == joints
    np.testing.assert_array_equal(recording.positions, positions)


@pytest.mark.parametrize(
    "write", [pose_files.wide_csv, pose_files.long_csv, pose_files.deeplabcut_csv]
)
@quick
@given(
    clips(),
    dialects,
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.sampled_from(["", "\ufeff", "My take, 2\n\n"]),
)
def test_pose_tables(folder, write, clip, dialect, newline, top):
    path = folder / "clip.csv"
    path.write_bytes((top + write(*clip, *dialect)).replace("\n", newline).encode())
    assert_reads(path, *clip)


@quick
@given(clips(dims=[3]))
def test_trc(folder, clip):
    (folder / "clip.trc").write_text(pose_files.trc(*clip), encoding="utf-8")
    assert_reads(folder / "clip.trc", *clip)


@quick
@given(clips(dims=[2], joints=("nose", "paw", "tail")), st.randoms())
def test_coco_annotations(folder, clip, random):
    positions, joints = clip
    annotations = [
        {"image_id": 900 - t, "keypoints": pose_files.keypoints(frame)}
        for t, frame in enumerate(positions)
        if np.isfinite(frame).any()
    ]
    random.shuffle(annotations)
    images = [{"id": 900 - t, "file_name": f"cam2_{t:04d}.jpg"} for t in range(len(positions))]
    content = {"images": images, "annotations": annotations, "categories": [{"keypoints": joints}]}
    (folder / "clip.json").write_text(json.dumps(content))
    assert_reads(folder / "clip.json", *clip)


@quick
@given(
    st.lists(st.tuples(st.permutations("XYZ"), st.booleans()), min_size=4, max_size=4),
    st.integers(0, 99),
)
def test_bvh_against_plain_forward_kinematics(folder, layout, seed):
    rng = np.random.default_rng(seed)
    joints, parents = ("rig:Hips", "rig:Left Leg", "rig:Foot", "rig:Spine"), (-1, 0, 1, 0)
    offsets, shifts = rng.normal(size=(2, 4, 3))
    angles = rng.uniform(-180, 180, (4, 3))
    channels, row, places, turns = [], [], {-1: np.zeros(3)}, {-1: Rotation.identity()}
    for joint, ((order, moves), parent) in enumerate(zip(layout, parents, strict=True)):
        channels.append([f"{a}position" for a in "XYZ" * moves] + [f"{a}rotation" for a in order])
        row += [*(shifts[joint] if moves else ()), *angles[joint]]
        places[joint] = places[parent] + turns[parent].apply((shifts if moves else offsets)[joint])
        turns[joint] = turns[parent] * Rotation.from_euler("".join(order), angles[joint], True)
    (folder / "clip.bvh").write_text(pose_files.bvh(joints, parents, offsets, channels, [row]))
    recording = load_recording(folder / "clip.bvh")
    assert (recording.joints, recording.parents, recording.fps) == (joints, parents, 30)
    np.testing.assert_allclose(recording.positions[0], [places[j] for j in range(4)], atol=1e-5)


@quick
@given(clips(), st.none() | st.floats(1, 500), st.none() | names, st.booleans())
def test_dataset_file(clip, fps, subject, labelled):
    positions, joints = clip
    events = np.array([-1, len(positions) - 1]) if labelled else None
    first = Recording("a", positions, joints, fps, subject, "throw", "test", events)
    second = Recording("b", positions[:1], joints, 25.0, phases=np.array([2]))
    dataset, file = Dataset("two", (first, second), joints, None, ("up", "down")), io.BytesIO()
    dataset.save(file)
    again = read_npz(file, "renamed")
    assert again.digest == dataset.digest
    for before, after in zip(dataset.recordings, again.recordings, strict=True):
        np.testing.assert_equal(vars(after), vars(before))


@quick
@given(
    st.from_regex(r"[=+@a-zé][a-zé0-9,;' -]{0,8}[a-z]", fullmatch=True),
    st.lists(st.integers(-1, 1999), min_size=3, max_size=3).map(sorted),
)
def test_events_sheet(tmp_path_factory, name, events):
    folder = tmp_path_factory.mktemp("events")
    np.save(folder / f"{name}.npy", np.ones((2000, 1, 2)))
    rows = [["recording", "=a", "b", "c"], [name, *(None if e < 0 else e for e in events)]]
    (folder / "events.csv").write_text(to_csv(rows), encoding="utf-8")
    dataset = load_dataset(folder)
    assert dataset.event_names == ("=a", "b", "c")
    np.testing.assert_equal(dataset.recordings[0].events, events if max(events) >= 0 else None)


@pytest.mark.parametrize("suffix", ["csv", "trc", "bvh", "json", "npy", "npz", "c3d"])
def test_a_file_cut_anywhere_loads_or_is_named(folder, suffix):
    positions, joints, path = np.ones((4, 2, 3)), ("a", "b"), folder / f"cut.{suffix}"
    turns = [["Zrotation"]] * 2
    {
        "csv": lambda: path.write_text(pose_files.deeplabcut_csv(positions, joints)),
        "trc": lambda: path.write_text(pose_files.trc(positions, joints)),
        "bvh": lambda: path.write_text(
            pose_files.bvh(joints, (-1, 0), np.eye(3), turns, np.eye(2))
        ),
        "json": lambda: path.write_text('[{"image_id": "0.jpg", "keypoints": [1, 2, 1]}]'),
        "npy": lambda: np.save(path, positions),
        "npz": lambda: np.savez(path, positions=positions, lengths=[4], joints=joints),
        "c3d": lambda: pose_files.write_c3d(path, positions, joints),
    }[suffix]()
    whole, refused = path.read_bytes(), 0
    cuts = range(0, len(whole), 1 + len(whole) // 200)
    for size in cuts:
        path.write_bytes(whole[:size])
        try:
            load_dataset(path)
        except InputError as error:
            assert path.name in str(error)
            refused += 1
    assert refused > len(cuts) / 2
