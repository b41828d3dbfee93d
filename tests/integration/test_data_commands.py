"""From a folder of files to a labelled spreadsheet, through the command line."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import pose_files
from casa.data import load_dataset
from casa.data.demo import demo_dataset
from casa_tune.cli import main

DEMO = demo_dataset(8, frames=50)
TINY = ["model.width=16", "model.heads=2", "model.depth=1", "train.steps=3", "train.batch_size=4"]
ODD_NAME = "=1+$\\frac$ <img src=x> é"


def casa(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(autouse=True)
def takes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    *rest, last = DEMO.recordings
    dataset = replace(DEMO, recordings=(*rest, replace(last, name=ODD_NAME)))
    return pose_files.write_folder(Path("my takes"), dataset, labelled=2)


def test_info_and_convert(takes):
    summary = json.loads(casa("data", "info", takes, "--json", "--plot", "takes.svg").stdout)
    assert (summary["recordings"], summary["frames"]) == (8, sum(map(len, DEMO.recordings)))
    assert (summary["joints"], summary["dims"]) == (list(DEMO.joints), 3)
    assert (summary["fps"], summary["missing"], summary["labelled"]) == (None, 0, 2)
    assert "synthetic_003" in Path("takes.svg").read_text(encoding="utf-8")
    assert "4 train, 2 validation, 2 test" in casa("data", "info", takes).stdout
    casa("data", "convert", takes, "takes.npz")
    assert load_dataset("takes.npz").digest == load_dataset(takes).digest


def test_convert_names_the_joints_of_an_array():
    np.save("clip.npy", np.ones((4, 2, 3)))
    casa("data", "convert", "clip.npy", "clip.npz", "--joint-names", "nose, tail", "--fps", 50)
    dataset = load_dataset("clip.npz")
    assert (dataset.joints, dataset.fps) == (("nose", "tail"), 50)


def test_labels_open_as_text_and_can_become_the_events(takes):
    assert (
        "carried to 6 of 8" in casa("label", "pose", "--data", takes, "--out", "labels.csv").stdout
    )
    with Path("labels.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert rows[0]["recording"] == f"'{ODD_NAME}"
    assert 0 < float(rows[0]["confidence"]) < 1
    shutil.copy("labels.csv", takes / "events.csv")
    events = [r.events.tolist() for r in load_dataset(takes).recordings]
    assert events == [[int(row[name]) for name in DEMO.event_names] for row in rows]


def test_no_command_overwrites_its_input(takes):
    clip = takes / "synthetic_000.csv"
    before = load_dataset(takes).digest
    casa("label", "pose", "--data", takes, "--out", takes / "events.csv", status=2)
    casa("label", "pose", "--data", takes, "--out", clip, status=2)
    casa("align", "pose", clip, clip, "--out", clip, status=2)
    casa("align", "pose", f"{takes}:synthetic_000", "demo:synthetic_001", "--out", clip, status=2)
    casa("data", "convert", takes, takes / "all.npz", status=2)
    assert load_dataset(takes).digest == before


def test_align_finds_a_part_in_another_convention(takes):
    clip = DEMO.recordings[0]
    start, stop = clip.events[[1, 3]]
    names = [joint.replace("left_", "L").replace("right_", "R") for joint in clip.joints[2:]]
    Path("part.trc").write_text(
        pose_files.trc(1000 * clip.positions[start:stop, 2:], names, 30, "mm")
    )
    words = ["align", "pose", "part.trc", takes / "synthetic_000.csv", "--out", "path.csv"]
    assert "only part" in casa(*words, "--plot", "path.png").stderr
    assert Path("path.csv").read_text().startswith("frame_a,frame_b\n")
    assert Path("path.png").read_bytes().startswith(b"\x89PNG")
    path = np.loadtxt("path.csv", int, delimiter=",", skiprows=1)
    assert np.abs(path[:, 1] - path[:, 0] - start).max() <= 1
    assert f"match 0-{len(clip) - 1}" in casa(*words, "--whole").stdout


@pytest.mark.parametrize("joints", [slice(None), slice(-3, None)], ids=["body", "one leg"])
def test_a_model_trained_on_an_unlabelled_folder(joints):
    recordings = [
        replace(r, positions=r.positions[:, joints], joints=r.joints[joints])
        for r in DEMO.recordings
    ]
    folder = pose_files.write_folder(Path("plain"), replace(DEMO, recordings=tuple(recordings)))
    trained = casa("train", "--data", folder, "--out", "model", *(f"--set={pair}" for pair in TINY))
    assert "match_error" in trained.stdout
    casa("embed", "model", folder / "synthetic_000.csv", "--out", "clip.npy")
    assert len(np.load("clip.npy")) == len(recordings[0])
    Path("short.csv").write_text(pose_files.wide_csv(np.ones((5, 1, 3)), ["right_hip"]))
    assert "right_ankle" in casa("embed", "model", "short.csv", "--out", "x.npy", status=2).stderr


def test_a_trained_model_places_a_part(takes):
    settings = [f"--set={pair}" for pair in (*TINY, "train.steps=60")]
    casa("train", "--data", takes, "--out", "model", *settings)
    clip = DEMO.recordings[1]
    start, stop = clip.events[[1, 4]]
    Path("part.csv").write_text(pose_files.wide_csv(clip.positions[start:stop], clip.joints))
    casa("align", "model", "part.csv", takes / f"{clip.name}.csv", "--partial", "--out", "path.csv")
    path = np.loadtxt("path.csv", int, delimiter=",", skiprows=1)
    assert abs(np.median(path[:, 1] - path[:, 0]) - start) <= 3


def test_the_player_plays_in_a_browser(takes):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    clips = takes / f"{ODD_NAME}.csv", takes / "synthetic_000.csv"
    casa("align", "pose", *clips, "--whole", "--out", "path.csv", "--plot", "player.html")
    a, b = np.loadtxt("path.csv", int, delimiter=",", skiprows=1)[30]
    with playwright.sync_playwright() as driver:
        page, errors = driver.chromium.launch(executable_path=chromium).new_page(), []
        page.on("pageerror", errors.append)
        page.goto(Path("player.html").resolve().as_uri())
        page.locator("input.step").fill("30")
        captions = page.locator("figcaption").all_inner_texts()
        assert captions[:2] == [f"{ODD_NAME}\nframe {a}", f"synthetic_000\nframe {b}"]
        page.get_by_role("button", name="Play").click()
        page.wait_for_function("document.querySelector('input.step').value != 30")
        assert not page.locator("img").count()
        assert not errors
