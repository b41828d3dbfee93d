import csv

import ezc3d
import numpy as np
import pytest
from click.testing import CliRunner

import lab_files
from casa.data import load_dataset, load_recording
from casa.errors import InputError
from casa_tune.cli import main
from lab_files import MARKERS, c3d, c3d_events, walker

STRIKE, OFF = ("Left", "Foot Strike"), ("Left", "Foot Off")


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "take.c3d").write_bytes(content)
        return load_dataset(tmp_path / "take.c3d")

    return load


@pytest.mark.parametrize("name", ["vicon", "qualisys", "optitrack"])
def test_real_files_agree_with_ezc3d(shared, name):
    path = shared / "samples" / f"{name}.c3d"
    expected = ezc3d.c3d(str(path))["data"]["points"][:3].T / 1000
    np.testing.assert_allclose(load_recording(path).positions, expected, atol=1e-6)


@pytest.mark.parametrize("processor", ["intel", "dec", "mips"])
@pytest.mark.parametrize("scale", [-1, 0.1])
def test_every_way_of_storing_numbers(load, processor, scale):
    positions = walker()
    positions[4, 2] = np.nan
    dataset = load(c3d(positions, processor=processor, scale=scale))
    assert (dataset.joints, dataset.fps) == (MARKERS, 100)
    np.testing.assert_allclose(dataset.recordings[0].positions, positions, atol=1e-6)


@pytest.mark.parametrize(
    "stated",
    [
        {"last": 65_535},
        {"last": 66_001 - 65_536},
        {"last": 65_535, "POINT_LONG_FRAMES": [66_001.0]},
        {"last": 65_535, "POINT_FRAMES": [66_001.0]},
        {"last": 65_535, "TRIAL_ACTUAL_START_FIELD": [1, 0], "TRIAL_ACTUAL_END_FIELD": [465, 1]},
    ],
)
def test_more_frames_than_the_header_can_count(load, stated):
    positions = np.linspace((1, 2, 3), (2, 3, 4), 66_001)[:, None]
    content = c3d(positions, ["a"], **stated)
    np.testing.assert_allclose(load(content).recordings[0].positions, positions, atol=1e-6)
    if len(stated) > 1:
        with pytest.raises(InputError, match="declares 66001 frames"):
            load(content[:-2048])


def test_unlabelled_markers_are_left_out(load):
    dataset = load(c3d(walker(), ["LSHO", "*1", "RSHO", "Unlabeled 1204", "", "Al:*5"]))
    assert dataset.joints == ("LSHO", "RSHO")
    assert "4 unlabelled" in dataset.all_notes[0]
    assert len(load(c3d(walker(), [f"*{n}" for n in range(6)])).joints) == 6


def test_theia_gives_the_origins_of_its_segments(tmp_path):
    names = ["worldbody", "pelvis", "torso", "l_thigh", "r_thigh", "l_shank", "r_shank"]
    matrices = np.tile(np.eye(4)[:, :, None, None], (1, 1, len(names), 12))
    matrices[:3, 3, 1:] = 1000 * walker().T
    content = ezc3d.c3d()
    content["parameters"]["POINT"]["RATE"]["value"] = [100]
    content.add_parameter("ROTATION", "RATE", [100])
    content.add_parameter("ROTATION", "LABELS", [f"{name}_4X4" for name in names])
    content["data"]["points"], content["data"]["rotations"] = np.zeros((4, 0, 12)), matrices
    content.write(str(tmp_path / "pose.c3d"))
    recording = load_recording(tmp_path / "pose.c3d")
    assert recording.joints == tuple(names[1:])
    np.testing.assert_allclose(recording.positions, walker(), atol=1e-6)


def test_events_count_from_the_start_of_the_capture(load):
    events = c3d_events((*OFF, 61.07), (*STRIKE, 61.02), ("General", "Event", 2))
    dataset = load(c3d(walker(), first=6101, **events))
    assert dataset.event_names == dataset.mark_names == ("Left Foot Strike", "Left Foot Off")
    assert dataset.recordings[0].events.tolist() == [2, 7]
    assert "6101, counts as frame 0" in dataset.all_notes[0]


def test_the_other_persons_events_are_left_out(load):
    names = [f"{person}:{marker}" for person in ("Al", "Bo") for marker in MARKERS[:3]]
    positions = walker()
    positions[0, 0] = np.nan
    events = c3d_events((*STRIKE, 0.02), (*STRIKE, 0.05)) | {"EVENT_SUBJECTS": ["Al", "Bo"]}
    assert load(c3d(positions, names, **events)).recordings[0].events.tolist() == [5]


def test_a_folder_numbers_its_files_events_as_one(tmp_path):
    events = [[(*OFF, 0.02), (*STRIKE, 0.05), (*OFF, 0.09)], [(*STRIKE, 0.01)], [], []]
    for number, own in enumerate(events):
        parameters = c3d_events(*own) if own else {}
        (tmp_path / f"{number}.c3d").write_bytes(c3d(walker(seed=number), **parameters))
    (tmp_path / "1.trc").write_text(lab_files.trc(walker(seed=1)))
    expected = [[[2, 0], [5, 1], [9, 0]], [[1, 1]], None, None]
    dataset = load_dataset(tmp_path)
    assert (dataset.mark_names, dataset.event_names) == (("Left Foot Off", "Left Foot Strike"), ())
    np.testing.assert_equal([r.marks for r in dataset.recordings], expected)

    rows = "recording,event,frame\n2,Left Foot Off,4\n2,left foot strike,8\n"
    (tmp_path / "events.csv").write_text(rows)
    expected[2] = [[4, 0], [8, 1]]
    np.testing.assert_equal([r.marks for r in load_dataset(tmp_path).recordings], expected)
    (tmp_path / "events.csv").write_text("recording,turn\n2,4\n")
    assert "takes the place of the events in the files of 0, 1" in load_dataset(tmp_path).notes[0]


def test_label_marks_real_gait_from_the_events_of_three_files(shared, tmp_path):
    walking, folder = load_dataset(shared / "data" / "walking.npz"), tmp_path / "gait"
    folder.mkdir()
    truth = {}
    for number, r in enumerate(walking.recordings[::5]):
        truth[r.name] = [(at, walking.mark_names[kind]) for at, kind in r.marks.tolist()]
        events = [("", name, (200 + at) / 100) for at, name in truth[r.name]]
        parameters = c3d_events(*events) if number < 3 else {}
        (folder / f"{r.name}.c3d").write_bytes(c3d(r.positions, r.joints, 201, **parameters))
    out = tmp_path / "labels.csv"
    CliRunner().invoke(main, ["label", "pose", "--data", str(folder), "--out", str(out)])
    rows = [row for row in csv.DictReader(out.read_text().splitlines()) if row["source"] == "model"]
    assert {row["recording"] for row in rows} == set(list(truth)[3:])
    errors = [
        min(
            abs(int(row["frame"]) - at)
            for at, name in truth[row["recording"]]
            if name == row["event"]
        )
        for row in rows
    ]
    assert np.median(errors) <= 3
