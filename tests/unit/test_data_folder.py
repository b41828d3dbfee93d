from dataclasses import replace

import numpy as np
import pytest

import pose_files
from casa.config import DataConfig
from casa.data import load_dataset, load_recording
from casa.data.demo import demo_dataset
from casa.data.splits import split
from casa.errors import InputError

CLEAN = "recording,subject,split,up,down\ntake 2,Zoë,test,1,5\ntake 10,Zoë,,,\n0007,Al,train,,9\n"


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate(("take 10", "take 2", "0007", "café")):
        np.save(tmp_path / f"{name}.npy", np.random.default_rng(seed).random((10, 2, 2)))
    return tmp_path


def with_events(folder, text):
    (folder / "events.csv").write_bytes(text.encode())
    return load_dataset(folder)


def test_events_reach_their_recordings(folder):
    (folder / "video.mp4").write_bytes(b"other files are passed over")
    (folder / "._take 2.npy").write_bytes(b"and hidden ones")
    (folder / "labels.csv").write_text("recording,up\n")
    dataset = with_events(folder, CLEAN)
    assert dataset.event_names == ("up", "down")
    np.testing.assert_equal(
        [(r.name, r.subject, r.split, r.events) for r in dataset.recordings],
        [
            ("0007", "Al", "train", [-1, 9]),
            ("café", None, None, None),
            ("take 2", "Zoë", "test", [1, 5]),
            ("take 10", "Zoë", None, None),
        ],
    )
    assert [r.name for r in split(dataset, DataConfig()).test] == ["take 2", "take 10"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(";5", ";5,0"),
        "Swings of May,,,,\n,,,,\n" + CLEAN.replace("\n", "\n\n,,,,\n"),
        CLEAN.replace("recording,subject", " Recording , SUBJECT").replace("test", "Test"),
        CLEAN.replace("take 2", "TAKE 2.npy").replace("0007", "7").replace("Zoë,,", "zoe\u0308,,"),
        CLEAN.replace("Zoë,,,", "Zoë").replace("down", "down,Notes").replace("5", "5.0,good"),
    ],
)
def test_the_sheet_as_people_save_it(folder, text):
    assert with_events(folder, text).digest == with_events(folder, CLEAN).digest


def test_all_problems_come_at_once(folder):
    (folder / "empty.trc").touch()
    (folder / "wrong.bvh").write_text("hello")
    rows = (
        "recording,up,down\ntake 2,5,1\ntake 10,1,10\nghost,1,2\n0007,1.000,\ncafé\nCAFÉ\nempty,1,2"
    )
    with pytest.raises(InputError) as error:
        with_events(folder, rows)
    expected = [
        "7 problems",
        "empty.trc: the file is empty",
        "wrong.bvh: not a BVH",
        "events.csv: line 2: events are out of order",
        "line 3: down (frame 10) is past the end",
        "line 4: there is no file for the recording 'ghost'",
        "line 5: up: '1.000'",
        "line 7: café has a row already, on line 6",
    ]
    for line, part in zip(str(error.value).splitlines(), expected, strict=True):
        assert part in line


def test_subfolders_and_names_that_need_them(folder):
    for person in ("al", "bo"):
        (folder / person).mkdir()
        np.save(folder / person / "jump.npy", np.ones((10, 2, 2)))
    with pytest.raises(InputError, match="could be al/jump or bo/jump"):
        with_events(folder, "recording,up\njump,1\n")
    dataset = with_events(folder, "recording,up,fps\nbo\\jump.npy,1,25\n")
    assert [(r.name, r.fps) for r in dataset.recordings if r.labelled] == [("bo/jump", 25)]
    assert load_recording(f"{folder}:al/jump").name == "al/jump"
    with pytest.raises(InputError, match="holds 6 recordings: name one"):
        load_recording(folder)


def test_openpose_videos_in_folders_or_side_by_side(tmp_path):
    frames = [[np.ones((25, 2))]] * 3
    pose_files.write_openpose(tmp_path / "first", frames)
    for video in ("cam1", "cam2"):
        pose_files.write_openpose(tmp_path, frames, video)
    found = {r.name: len(r) for r in load_dataset(tmp_path).recordings}
    assert found == {"cam1": 3, "cam2": 3, "first": 3}


def test_conventions_and_rates_meet_on_the_shared_joints(tmp_path):
    clip = demo_dataset(1).recordings[0]
    other = [f"{j[0].upper()}_{j.partition('_')[2].upper()}" for j in clip.joints[3:]]
    for name in "ab":
        (tmp_path / f"{name}.trc").write_text(pose_files.trc(clip.positions, clip.joints, 30))
    (tmp_path / "c.trc").write_text(pose_files.trc(clip.positions[:, :2:-1], other[::-1], 120))
    dataset = load_dataset(tmp_path)
    assert dataset.joints == clip.joints[3:]
    assert "pelvis, chest, head" in dataset.notes[0]
    assert [r.fps for r in dataset.recordings] == [30, 30, 120]
    np.testing.assert_array_equal(dataset.recordings[2].positions, clip.positions[:, 3:])


def test_a_lost_marker_is_a_gap_and_a_stranger_is_refused(tmp_path):
    clip = demo_dataset(1).recordings[0]
    (tmp_path / "a.trc").write_text(pose_files.trc(clip.positions, clip.joints))
    (tmp_path / "b.trc").write_text(pose_files.trc(clip.positions[:, :-1], clip.joints[:-1]))
    dataset = load_dataset(tmp_path)
    assert dataset.joints == clip.joints
    assert np.isnan(dataset.recordings[1].positions[:, -1]).all()
    (tmp_path / "mouse.trc").write_text(pose_files.trc(clip.positions[:, :2], ["head", "tail"]))
    with pytest.raises(InputError, match="mouse shares 1"):
        load_dataset(tmp_path)
    np.save(tmp_path / "flat.npy", np.ones((3, 15, 2)))
    with pytest.raises(InputError, match=r"mixes 2D recordings \(flat\)"):
        load_dataset(tmp_path)


def test_the_digest_follows_the_content():
    dataset = demo_dataset(2)
    first, second = dataset.recordings
    changes = [{"positions": first.positions + 1}, {"fps": 60}, {"events": None}, {"split": "test"}]
    changed = [replace(dataset, recordings=(replace(first, **c), second)) for c in changes]
    assert len({d.digest for d in [dataset, *changed]}) == 5
    assert replace(demo_dataset(2), name="other").digest == dataset.digest
