"""Several people in one file, and what only looks like several."""

import numpy as np
import pytest

import lab_files
import pose_files
from casa.data import load_recording
from lab_files import MARKERS, walker

SMALL, LARGE = 0.8 * walker(seed=1) + 2, walker()


@pytest.fixture
def read(tmp_path):
    def read(text, name="take.csv"):
        (tmp_path / name).write_text(text)
        return load_recording(tmp_path / name)

    return read


@pytest.mark.parametrize(
    "owners", [("Al:", "Bo:"), ("P1_", "P2_"), ("Body_1_", "Body_2_"), ("", "")]
)
def test_of_two_people_the_one_seen_most_is_kept(read, owners):
    both = np.concatenate([SMALL, LARGE], 1)
    both[:3, 0] = np.nan
    names = [owner + marker for owner in owners for marker in MARKERS]
    recording = read(lab_files.trc(both, names), "take.trc")
    assert recording.joints == tuple(names[6:])
    np.testing.assert_allclose(recording.positions, LARGE, atol=1e-6)
    assert "2 people" in recording.notes[0]


@pytest.mark.parametrize(
    "names",
    [
        [f"{body}:Marker{n}" for body in ("ArmR", "Probe") for n in (1, 2, 3)],
        [f"{body}:{at}" for body in ("LFoot", "RFoot") for at in ("Heel", "Toe", "Ankle")],
        [f"{side}_{part}" for side in "LR" for part in ("hip", "knee", "ankle")],
        ["Upper:LSHO", "Upper:RSHO", "Lower:LASI", "Lower:RASI", "Lower:LKNE", "Lower:RKNE"],
    ],
)
def test_parts_of_one_person_are_all_kept(read, names):
    recording = read(lab_files.trc(LARGE, names), "take.trc")
    assert (recording.joints, recording.notes) == (tuple(names), ())


@pytest.mark.parametrize(
    "columns",
    ["frame,person", "clock,index,BodyID", "index,TrackingId", "time,id", "user_id", "time"],
)
def test_people_who_take_turns_in_a_table(read, columns):
    header, *rows = pose_files.wide_csv(
        np.stack([SMALL, LARGE], 1).reshape(24, 6, 3), MARKERS
    ).split()
    lines = [header.replace("frame", columns.replace("clock", "Timestamp"))]
    for at, row in enumerate(rows):
        frame = at // 2
        cells = {"frame": frame, "index": at, "time": frame / 50, "clock": f"9:00:00.{frame:02}"}
        own = [cells.get(name, 72057594037930001 + at % 2) for name in columns.split(",")]
        lines.append(",".join([*map(str, own), row.partition(",")[2]]))
    recording = read("\n".join(lines))
    np.testing.assert_allclose(recording.positions, LARGE, atol=1e-6)
    assert "2 people" in recording.notes[0]


def test_a_coarse_clock_or_a_new_track_is_no_second_person(read):
    header, *rows = pose_files.wide_csv(LARGE, MARKERS).split()
    for title, step in (("time", 3), ("track_id", 6)):
        lines = [f"{at // step},{row.partition(',')[2]}" for at, row in enumerate(rows)]
        recording = read("\n".join([header.replace("frame", title), *lines]))
        np.testing.assert_allclose(recording.positions, LARGE, atol=1e-6)


def test_a_bystanders_placeholders_and_wild_values_do_not_make_them_large(tmp_path):
    body = np.random.default_rng(0).normal(size=(25, 2))
    large, small = 40 * body + 300, np.tile(20 * body + 800, (12, 1, 1))
    small[:, :8], small[5, 9, 0] = 0, 1e6
    folder = pose_files.write_openpose(tmp_path / "video", [[other, large] for other in small])
    np.testing.assert_allclose(load_recording(folder).positions, [large] * 12, rtol=1e-6)
