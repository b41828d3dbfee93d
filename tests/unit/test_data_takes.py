"""What else lies in a folder: one take twice, tables without motion, and sheets of events."""

import io
import sys

import numpy as np
import openpyxl
import pytest

import lab_files
import pose_files
from casa.data import load_dataset
from casa.errors import InputError
from casa.util import progress
from lab_files import MARKERS, walker

TAKE = walker(60)
NOISY = TAKE + np.random.default_rng(0).normal(0, 0.002, TAKE.shape)
EXPORTED = TAKE[10:50, :, [1, 2, 0]]  # a part, with y up


@pytest.fixture
def load(tmp_path):
    def load(files):
        for name, content in files.items():
            if isinstance(content, np.ndarray):
                write = lab_files.c3d if name.endswith("c3d") else lab_files.trc
                content = write(content)
            (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_dataset(tmp_path)

    return load


@pytest.mark.parametrize(
    ("files", "kept"),
    [
        ({"walk.trc": NOISY, "walk_filtered.trc": TAKE}, "walk_filtered"),
        ({"walk_raw.trc": NOISY, "walk.trc": TAKE}, "walk"),
        ({"w1.trc": NOISY, "w1_filt_butterworth.trc": TAKE}, "w1_filt_butterworth"),
        ({"w1DLC_a_50.trc": TAKE, "w1DLC_b_90.trc": NOISY}, "w1DLC_a_50"),
        ({"walk.trc": TAKE, "walk_v2.trc": NOISY}, "walk"),
        ({"walk.trc": EXPORTED, "walk.c3d": TAKE}, "walk"),
        ({"al/trc/walk.trc": EXPORTED, "al/c3d/walk.c3d": TAKE}, "al/c3d/walk"),
        ({"raw/walk.trc": NOISY, "Filtered/walk.trc": TAKE}, "Filtered/walk"),
    ],
)
def test_one_take_in_two_files(load, files, kept):
    dataset = load(files)
    assert [r.name for r in dataset.recordings] == [kept]
    np.testing.assert_allclose(dataset.recordings[0].positions, TAKE, atol=1e-6)
    assert "a take in several files" in dataset.notes[0]


@pytest.mark.parametrize(
    "files",
    [
        {"walk.trc": TAKE, "walk.c3d": walker(60, 1)},
        {"walk.trc": TAKE, "walk_smooth.trc": walker(60, 1)},
        {"walk.trc": TAKE, "walk_fast.trc": walker(60, 1)},
        {"walk1.trc": TAKE, "walk2.trc": NOISY},
        {"al/walk.trc": TAKE, "bo/walk.trc": NOISY},
        {"walk.trc": TAKE, "walk copy.trc": TAKE},
    ],
)
def test_other_takes_and_plain_copies_stay(load, files):
    assert len(load(files).recordings) == 2


@pytest.mark.parametrize(("row", "frames"), [("walk", 60), ("walk.c3d", 60), ("walk.trc", 40)])
def test_events_stay_with_the_frames_that_they_count(load, row, frames):
    sheet = f"recording,subject,up\n{row},Al,7\n"
    (one,) = load({"walk.trc": EXPORTED, "walk.c3d": TAKE, "events.csv": sheet}).recordings
    assert (len(one), one.subject, one.events.tolist()) == (frames, "Al", [7])


def test_a_row_for_the_raw_file_labels_the_filtered_one(load):
    files = {"a.trc": NOISY, "a_filt.trc": TAKE, "events.csv": "recording,up\na,7\na_filt,\n"}
    assert [(r.name, *r.events) for r in load(files).recordings] == [("a_filt", 7)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("participants.csv", "id,height,mass\nA,171,66\n"),
        ("forces.csv", "time,Fx,Fy,Fz,Mx,My,Mz,COPx,COPy\n0,1,2,3,4,5,6,7,8\n"),
        ("imu.csv", "t,acc_x,acc_y,acc_z,gyro_x,gyro_y,gyro_z\n0,1,2,3,4,5,6\n"),
        ("corners.csv", "name,x,y\na,0,0\nb,1,0\n"),
        ("bones.csv", "scorer,n,n\nbodyparts,a_b,a_b\ncoords,length,orientation\n0,1,2\n"),
        ("devices.csv", lab_files.nexus(TAKE).partition("Trajectories")[0]),
        ("angles.tsv", "NO_OF_FRAMES\t1\nDATA_INCLUDED\tAngle\nFrame\tTime\tq\n1\t0\t5\n"),
        ("session.json", '{"camera": 2}'),
    ],
)
def test_a_file_without_motion_is_passed_over(load, name, content):
    dataset = load({"walk.trc": TAKE, name: content})
    assert dataset.notes == (f"{name} holds no motion and was passed over",)


@pytest.mark.parametrize(
    "content",
    [
        pose_files.wide_csv(TAKE, MARKERS).partition("\n")[2],
        pose_files.wide_csv(TAKE, MARKERS)[:10],
        pose_files.wide_csv(TAKE, MARKERS).replace("_y", "_"),
        pose_files.long_csv(TAKE, MARKERS).replace("frame", "f"),
        lab_files.nexus(TAKE, others=False)[:40],
        lab_files.qualisys(TAKE)[:40],
        "\0" * 100 + "\n\0",
    ],
    ids=range(7),
)
def test_a_damaged_recording_is_an_error(load, content):
    with pytest.raises(InputError, match=r"bad\.csv"):
        load({"walk.trc": TAKE, "bad.csv": content})


def test_many_notes_of_one_kind_are_told_once(load, caplog):
    dataset = load({f"{n}.c3d": lab_files.c3d(walker(seed=n), first=20 + n) for n in range(9)})
    assert len(dataset.all_notes) == 9
    assert caplog.messages == [
        "Note: 0: its first frame, 20, counts as frame 0 (8 more are like it)"
    ]


def workbook(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "sheet",
    [
        "File name,Participant,start,end\nwalk.trc,7,3,20\n",
        "recording,subject,trial,Mass (kg),start,end\nwalk,7,1,70.5,3,20\n",
        "recording;subject;start (s);end_s\nwalk;7;0,03;0,2\n",
        workbook(
            [["Notes"]],
            [["May"], [], ["recording", "subject", "start", "end (s)"], ["walk", 7, 3, 0.2]],
        ),
    ],
    ids=range(4),
)
def test_the_ways_of_keeping_events(load, sheet):
    dataset = load(
        {"walk.trc": TAKE, "events.csv" if isinstance(sheet, str) else "Events.xlsx": sheet}
    )
    (one,) = dataset.recordings
    assert (dataset.event_names, one.subject, *one.events) == (("start", "end"), "7", 3, 20)


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("labels.csv", "recording,up\nwalk,3\n", "called events.csv"),
        ("labels.xlsx", workbook([["file", "up"], ["walk", 3]]), "called events.xlsx"),
        ("events.ods", "any", "save it as events.csv"),
    ],
    ids=range(3),
)
def test_a_sheet_that_is_not_read_gets_a_note(load, name, content, advice):
    assert advice in load({"walk.trc": TAKE, name: content}).notes[0]


def test_unclear_sheets_are_refused(load):
    with pytest.raises(InputError, match=r"events.xlsx: damaged"):
        load({"walk.trc": TAKE, "events.xlsx": workbook([["recording"]])[:-99]})
    with pytest.raises(InputError, match=r"'0.03'.*`start \(s\)`"):
        load({"events.csv": "recording,start\nwalk,0.03\n"})


@pytest.mark.parametrize("terminal", [True, False])
def test_only_a_terminal_gets_a_progress_bar(monkeypatch, terminal):
    stderr = io.StringIO()
    stderr.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stderr)
    monkeypatch.setenv("TERM", "xterm")
    assert list(progress.shown(range(300), "Reading")) == list(range(300))
    assert ("Reading" in stderr.getvalue()) == terminal
