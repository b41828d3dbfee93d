"""No command loses a user's file, and none leaves a data folder unreadable."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import casa
import pose_files
from casa.data.demo import demo_dataset
from casa.data.outputs import Output
from casa.errors import InputError
from casa.util import file_kinds
from casa_tune.cli import main
from casa_tune.store import open_store
from stores import ablation

DEMO = demo_dataset(4, frames=24)
OLD_MODEL = next(Path(__file__).parents[1].glob("released/0.1.0/runs/*/model.safetensors"))
A, B = "d/synthetic_000.csv", "d/synthetic_001.csv"
ALIGN = f"align pose {A} {B} --out"
WRITERS = {
    "train --data d --set train.steps=1 --out": [".safetensors"],
    f"embed pose {A} --out": [".npy"],
    ALIGN: [".csv"],
    f"{ALIGN} path.csv --plot": [".html"],
    "label pose --data d --out": [".csv"],
    "data info d --plot": [".png"],
    "data convert d": [".npz"],
    "report study --out": [".txt", ".json", ".csv", ".md", ".tex", ".html", ""],
}


def run(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, (line, result.output)
    return result.output


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CASA_STORE", raising=False)
    ablation(open_store("casa-store"), {"base": [1.0, 2.0]})
    return pose_files.write_folder(Path("d"), DEMO, labelled=2)


@pytest.mark.parametrize("command", WRITERS)
def test_no_command_replaces_a_file_of_another_kind(command):
    own = [Path(f"mine{suffix}") for suffix in WRITERS[command]]
    for path in own:
        path.write_text("recording,top\nmy only copy,3\n")
    np.save("clip.npy", DEMO.recordings[0].positions)
    np.savez("arrays.npz", poses=np.ones(3))
    Path("link.csv").symlink_to("d/events.csv")
    before = files()
    for out in [*own, "d/events.csv", A, "link.csv", "clip.npy", "arrays.npz"]:
        assert str(out) in run(f"{command} {out}", status=2)
    assert files() == before


def test_outputs_in_a_data_folder_replace_themselves_and_leave_the_data_as_it_was(folder):
    before = casa.load_dataset(folder).digest
    lines = [f"embed pose {A} --out d/synthetic_000.npy", "label pose --data d --out d/labels.csv"]
    lines += [f"{ALIGN} d/path.csv --plot d/pair.html"]
    lines += [f"report study --out d/r{suffix}" for suffix in WRITERS["report study --out"]]
    for line in lines * 2:
        run(line)
    assert casa.load_dataset(folder).digest == before
    assert "path.csv looks like an alignment" in run("data info d")


@pytest.mark.parametrize("suffix", file_kinds.PICTURE.suffixes)
def test_a_plot_replaces_a_plot(suffix):
    from matplotlib.figure import Figure

    with Output(f"plot{suffix}", file_kinds.PICTURE).draft() as draft:
        Figure(figsize=(1, 1)).savefig(draft)
    assert file_kinds.kind_of(Path(f"plot{suffix}")) is file_kinds.PICTURE


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_labels_that_serve_as_the_events_are_not_replaced(folder, link):
    run("label pose --data d --out checked.csv")
    (folder / "events.csv").unlink()
    link(Path("checked.csv").resolve(), folder / "events.csv")
    assert "the input d/events.csv" in run("label pose --data d --out checked.csv", status=2)
    run("data convert d all.npz")
    assert "your own labels" in run("label pose --data all.npz --out d/events.csv", status=2)


def test_what_would_change_a_data_folder_is_refused(folder):
    (folder / "more").mkdir()
    run("data convert d all.npz")
    before = files()
    run(f"{ALIGN} events.csv", status=2)
    run("label pose --data all.npz --out d/more/Events.csv", status=2)
    run(f"data convert {A} d/synthetic_000.npz", status=2)
    run("data convert all.npz all.npz", status=2)
    with pytest.raises(InputError, match="would change the data"):
        DEMO.save(folder / "more" / "all.npz")
    assert files() == before


def test_a_suffix_tells_the_truth():
    before = files()
    assert "must end in .txt or" in run("report study --out fig.pdf", status=2)
    assert "says csv" in run("report study --format json --out table.csv", status=2)
    assert "must end in .safetensors" in run("train --data d --out model.npz", status=2)
    assert files() == before


def test_python_saves_through_the_same_guard():
    shutil.copy(OLD_MODEL, "model.pt")
    model = casa.load_model("model.pt")
    Path("notes").write_text("mine")
    np.savez("arrays.npz", poses=np.ones(3))
    before = files()
    for saved, path in [(model, "notes"), (model, A), (DEMO, "arrays.npz"), (DEMO, "model.pt")]:
        with pytest.raises(InputError, match=path):
            saved.save(path)
    assert files() == before
    model.save("model.pt")
    DEMO.save("demo.npz")
    demo_dataset(2, frames=24).save("demo.npz")
    assert len(casa.load_dataset("demo.npz").recordings) == 2


def test_a_write_that_fails_leaves_the_old_file(monkeypatch):
    def fill_the_disk(file, **arrays):
        file.write(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    DEMO.save("demo.npz")
    before = files()
    monkeypatch.setattr(np, "savez", fill_the_disk)
    assert "No space left on device: 'demo.npz'" in run("data convert d demo.npz", status=1)
    assert files() == before


def test_a_link_stays_a_link_and_a_private_file_private():
    Path("kept.csv").touch(0o600)
    Path("latest.csv").symlink_to("kept.csv")
    run(f"{ALIGN} latest.csv")
    assert Path("kept.csv").read_text().startswith("frame_a,frame_b\n")
    assert Path("kept.csv").stat().st_mode & 0o777 == 0o600


def test_a_file_that_appears_during_the_work_is_kept():
    output = Output("model", file_kinds.CHECKPOINT)
    Path("model").write_text("mine")
    with pytest.raises(InputError, match="not a checkpoint"):
        output.write(b"weights")
