"""What labs and pose estimators export, and what spreadsheets make of it."""

import json

import numpy as np
import pytest

import lab_files
from casa.body.layouts import COCO_JOINTS
from casa.data import load_dataset
from casa.errors import InputError
from lab_files import MARKERS, walker

NAN = np.nan
WALK = walker()
WALK[3, 1] = WALK[0, -1] = WALK[-1, -1] = NAN
EXPORTS = {
    "opensim.trc": (lab_files.trc(WALK), "\t"),
    "commas.trc": (lab_files.trc(WALK, delimiter=","), ","),
    "trc.csv": (lab_files.trc(WALK, delimiter=","), ","),
    "nexus.csv": (lab_files.nexus(WALK), ","),
    "nexus alone.csv": ("\n\n" + lab_files.nexus(WALK, others=False), ","),
    "motive.csv": (lab_files.motive(WALK), ","),
    "motive bones.csv": (lab_files.motive(WALK, kind="Bone"), ","),
    "qualisys.tsv": (lab_files.qualisys(WALK), "\t"),
    "qualisys times.tsv": (lab_files.qualisys(WALK, times=True, gap="NULL"), "\t"),
    "qualisys titles.tsv": (lab_files.qualisys(WALK, titles=True), "\t"),
    "qualisys all.tsv": (lab_files.qualisys(WALK, titles=True, times=True), "\t"),
}


@pytest.fixture
def load(tmp_path):
    def load(text, name="take.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return load_dataset(tmp_path / name)

    return load


def assert_walks(dataset, positions=WALK):
    assert (dataset.joints, dataset.fps) == (MARKERS, 100)
    np.testing.assert_allclose(dataset.recordings[0].positions, positions, atol=1e-6)


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_and_its_copy_from_a_spreadsheet(load, name):
    text, delimiter = EXPORTS[name]
    assert_walks(load(text, name))
    assert_walks(load(lab_files.as_a_spreadsheet_saves(text, delimiter), name))


@pytest.mark.parametrize("name", ["opensim.trc", "nexus alone.csv", "motive.csv", "qualisys.tsv"])
def test_an_export_that_is_cut_inside_a_row_is_refused(load, name):
    with pytest.raises(InputError, match="cut short"):
        load(EXPORTS[name][0].rstrip()[:-50], name)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("100\t100\t12\t6\tmm", "  100.0\t\t  100.0\t\t   12\t\t   6\t\t mm"),
        ("100\t100\t12\t6\tmm", "100\t\t12\t6\tmm"),
        ("100\t100\t12\t6\tmm", "100 100 12 6 mm"),
        ("\t\t\t", "\t"),
        ("LSHO\t\t\t", "LSHO\tLSHO\tLSHO\t"),
        ("Z6\n\n", "Z6\n"),
        ("\t6\tmm", "\t8\tmm"),  # Cortex counts the markers that have no name
        ("\n3\t", "\t1.5\t2.5\t3.5\n3\t"),  # and adds them to a row
    ],
)
def test_the_ways_of_writing_trc(load, old, new):
    text = lab_files.trc(walker())
    assert old in text
    assert_walks(load(text.replace(old, new), "take.trc"), walker())


def test_trc_with_spaces_must_have_whole_rows(load):
    assert_walks(load(lab_files.trc(walker(), delimiter=" "), "take.trc"), walker())
    with pytest.raises(InputError, match="line 7"):
        load(lab_files.trc(WALK, delimiter=" "), "take.trc")


def test_skipped_frames_are_gaps(load):
    kept, expected = np.r_[0:4, 7:12], walker()
    expected[4:7] = NAN
    text = lab_files.trc(walker()[kept], numbers=kept + 1)
    assert_walks(load(text, "take.trc"), expected)
    assert_walks(load(text.replace("\t9\t6\t", "\t12\t6\t"), "take.trc"), expected)
    renumbered = text
    for new, old in enumerate(kept + 1, 1):
        renumbered = renumbered.replace(f"\n{old}\t", f"\n{new}\t")
    assert_walks(load(renumbered, "take.trc"), expected)


@pytest.mark.parametrize(
    ("title", "times", "frames", "fps"),
    [
        ("time", [0, 0.02, 0.04, 0.1, 0.12], [0, 1, 2, 5, 6], 50),
        ("time", [0, 20, 40, 60, 80], range(5), 50),
        ("timestamp_us", [0, 20_000, 40_000, 60_000, 80_000], range(5), 50),
        ("time", [0, 0.02, 0.055, 0.06, 0.08], range(5), 50),
        ("time", [0, 0.01, 0.02, 0.04, 0.05], range(5), 80),
        ("time", ["9:59:59.96", "9:59:59.98", "10:00:00", "10:00:00.02"], range(4), 50),
        ("time", [0, 1, 2, 3, 4], range(5), None),
    ],
)
def test_times_give_frames_and_rate(load, title, times, frames, fps):
    dataset = load(f"{title},a_x,a_y\n" + "".join(f"{time},1,2\n" for time in times))
    assert np.flatnonzero(dataset.recordings[0].positions[:, 0, 0] == 1).tolist() == list(frames)
    assert dataset.fps == fps
    assert fps or "time_ms" in dataset.all_notes[0]


def test_events_in_the_header(load):
    events = [("Left", "Foot Strike", 0.22), ("General", "Go", 0.25), ("Left", "Foot Off", 3)]
    dataset = load(lab_files.nexus(WALK, first=21, events=events))
    assert dataset.mark_names == ("Left Foot Strike", "Go")
    assert dataset.recordings[0].marks.tolist() == [[2, 0], [5, 1]]
    assert ["21" in dataset.all_notes[0], "outside" in dataset.all_notes[1]] == [True, True]
    dataset = load(lab_files.qualisys(WALK, events=[("LHS", 3), ("LTO", 6), ("LHS", 10)] * 20))
    assert dataset.recordings[0].marks.tolist() == [[2, 0], [5, 1], [9, 0]]


def test_bones_in_local_coordinates_are_refused(load):
    with pytest.raises(InputError, match="export them in global"):
        load(lab_files.motive(WALK, kind="Bone", space="Local"))


def test_deeplabcut_labels_with_three_index_columns(load):
    dataset = load(
        "scorer,,,A,A,A,A\nbodyparts,,,nose,nose,tail,tail\ncoords,,,x,y,x,y\n"
        "labeled-data,clip2,img000.png,1,2,3,4\nlabeled-data,clip2,img002.png,5,6,,\n"
    )
    np.testing.assert_equal(dataset.recordings[0].positions[..., 0], [[1, 3], [NAN] * 2, [5, NAN]])


def test_a_repeated_name_is_numbered_and_angles_are_no_joints(load):
    dataset = load("a_x,a_y,a_x,a_y,KneeAngles_x,KneeAngles_y,x1,y1,x2,y2\n1,2,3,4,5,6,7,8,9,9\n")
    assert dataset.joints == ("a", "a (2)")
    assert "two joints are called a" in dataset.all_notes[0]


@pytest.mark.parametrize("demo", [True, False])
def test_mmpose(load, demo):
    points = np.random.default_rng(0).uniform(100, 200, (17, 2)) + np.arange(4)[:, None, None]
    scores = np.where(np.arange(17) == 3, 0.1, 0.9).tolist()
    frames = [
        {"frame_id": t + demo, "instances": [{"keypoints": p.tolist(), "keypoint_scores": scores}]}
        for t, p in enumerate(points)
    ]
    frames[2]["instances"] = []
    names = {str(at): name.upper() for at, name in enumerate(COCO_JOINTS)}
    content = {"meta_info": {"keypoint_id2name": names}, "instance_info": frames}
    dataset = load(json.dumps(content if demo else frames), "take.json")
    assert dataset.joints == (tuple(names.values()) if demo else COCO_JOINTS)
    points[2] = points[:, 3] = NAN
    np.testing.assert_allclose(dataset.recordings[0].positions, points, rtol=1e-6)
