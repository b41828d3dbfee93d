"""The long and the step layouts of events.csv, and marks in the dataset format."""

import io
from dataclasses import replace

import numpy as np
import pytest

from casa.data import load_dataset
from casa.data.npz import read_npz, to_arrays
from casa.errors import InputError

LONG = "recording,event,frame\na,down,2\na,up,5\na,down,12\nb,up,3\n"
STEPS = "recording,step,start,end\n"


@pytest.fixture
def read(tmp_path):
    for name in "abc":
        np.save(tmp_path / f"{name}.npy", np.ones((20, 2, 2)))

    def with_sheet(text):
        (tmp_path / "events.csv").write_bytes(text.encode())
        return load_dataset(tmp_path)

    return with_sheet


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        "\ufeffFrame;Event;Recording\r\n3;UP;b.npy\r\n12;down;a\r\n2;down;a\r\n5;up;A\r\n2;down;a\r\n",
        LONG + "c,,\nb,down,\n",
        "recording,event,time,fps\na,down,0.2,\na,up,.51,10\na,down,1.2,\nb,up,0.03,100\n",
        "recording;event;Time (s);fps\na;down;0,2;10\na;up;0,5;10\na;down;1,2;10\nb;up;3;1\n",
        "recording,event,frame,time,fps\na,down,2,0.2,10\na,up,,0.5,\na,down,12,,\nb,up,3,0.1,\n",
    ],
)
def test_the_long_layout_gives_marks(read, text):
    dataset = read(text)
    assert ([name.lower() for name in dataset.mark_names], dataset.event_names) == (
        ["down", "up"],
        (),
    )
    marks = [r.marks for r in dataset.recordings]
    np.testing.assert_equal(marks, [[[2, 0], [5, 1], [12, 0]], [[3, 1]], None])
    assert [r.labelled for r in dataset.recordings] == [True, True, False]
    assert dataset.labelled_in_seconds == ("fps" in text)


def test_marks_that_come_once_and_in_order_are_events_too(read):
    dataset = read("recording,event,frame,foot\na,end,9,x\na,start,3,\nb,end,7,\n")
    assert dataset.event_names == dataset.mark_names == ("start", "end")
    np.testing.assert_equal([r.events for r in dataset.recordings], [[3, 9], [-1, 7], None])
    assert dataset.notes == ("events.csv: the column foot was passed over",)


def test_steps_become_phases(read):
    dataset = read(STEPS + "a,lift,10,19\na,walk,0,4\na,Lift,4,6\n")
    assert dataset.phase_names == ("walk", "lift")
    first, second, _ = dataset.recordings
    assert first.phases.tolist() == [0] * 4 + [1] * 3 + [-1] * 3 + [1] * 10
    assert second.phases is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LONG + "a,up,20", r"line 6: up \(frame 20\) is past the end"),
        (LONG + "a,up,0.5", "line 6: frame: '0.5' is not .* call the column time"),
        (LONG + "a,,4", "line 6: the row names no event"),
        ("recording,event,time\na,up,0.5", "line 2: a states no frame rate"),
        ("recording,event,time,fps\na,up,0:05,10", "not a number of seconds"),
        ("recording,event,frame,time,fps\na,up,9,0.5,10", "frame is 9, but 0.5 s is frame 5"),
        ("recording,event,frame,subject\na,up,1,Al\na,up,5,Bo", "subject Bo here, but Al on"),
        (STEPS + "a,walk,0,8\na,lift,5,12", r"line 3: lift .* overlaps walk \(0-8\) on line 2"),
        (STEPS + "a,walk,4,8\na,lift,0,12", "overlaps"),
        (STEPS + "a,walk,8,3", "ends at frame 3, before"),
        (STEPS + "a,walk,8,", "needs both"),
        ("recording,start,end\na,0.03,0.2", "For seconds"),
    ],
)
def test_bad_rows_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_marks_and_phase_names_are_stored(read):
    marked, stepped = read(LONG), read(STEPS + "b,walk,0,4")
    for dataset, version in ((marked, 2), (stepped, 1)):
        dataset.save(file := io.BytesIO())
        again = read_npz(io.BytesIO(file.getvalue()), "again")
        np.testing.assert_equal(to_arrays(again), to_arrays(dataset))
        assert (again.mark_names, again.phase_names) == (dataset.mark_names, dataset.phase_names)
        assert np.load(io.BytesIO(file.getvalue()))["format_version"] == version
    assert to_arrays(marked)["marks"].tolist() == [[0, 2, 0], [0, 5, 1], [0, 12, 0], [1, 3, 1]]
    assert read(LONG.replace("12", "13")).digest != marked.digest
    assert replace(stepped, phase_names=()).digest == stepped.digest


@pytest.mark.parametrize(
    ("row", "message"),
    [([3, 0, 0], "from 0 to 2"), ([0, 20, 0], "at frame 20"), ([0, 1, 2], "2 mark_names")],
)
def test_bad_marks_in_a_file_are_refused(read, row, message):
    np.savez(file := io.BytesIO(), **to_arrays(read(LONG)) | {"marks": [row]})
    with pytest.raises(InputError, match=message):
        read_npz(file, "bad")
