"""docs/tutorial.md, block by block, and then an encoder of one's own from the store to MLflow."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
from click.testing import CliRunner

import casa_tune
from casa.data.demo import demo_dataset
from casa_tune.cli import main
from casa_tune.plan import prepare
from casa_tune.store import open_store
from casa_tune.tally import missing
from casa_tune.trial import train_jobs

ROOT = Path(__file__).parents[2]


def test_the_tutorial(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CASA_STORE", raising=False)
    text, printed = (ROOT / "docs" / "tutorial.md").read_text(), ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if named := re.match(r"# (\S+\.(py|yaml))\n", block):
            Path(named[1]).write_text(block)
        elif language == "python":
            exec(block, {})
        for line in block.splitlines() if language == "sh" else ():
            words = shlex.split(line)[1:]
            if words == ["run", "hide.yaml"]:  # Ray gets a process of its own
                command = [sys.executable, "-m", "casa_tune", *words]
                ran = subprocess.run(command, capture_output=True, text=True, check=False)
                assert ran.returncode == 0, ran.stderr
            else:
                ran = CliRunner().invoke(main, words)
                assert ran.exit_code == 0, ran.output
            printed += ran.stdout
    assert "6 of 6 runs finished" in printed and "models:/hide@champion is now" in printed
    assert "many" in Path("hide.html").read_text() and "[[0 " in re.sub(
        r"\[ +", "[", capsys.readouterr().out
    )


def test_a_promoted_model_carries_its_encoder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ideas.py").write_text((ROOT / "ablations" / "ideas.py").read_text())
    settings = {
        "model.encoder": "transformer",
        "train.steps": 2,
        "model.timeline": False,
        "augment.vposer": False,
    }
    spec = {
        "data": "tiny.npz",
        "seeds": 1,
        "plugins": "ideas.py",
        "objective": "last_event_error",
        "base": settings,
    }
    Path("own.yaml").write_text(json.dumps(spec))
    dataset, store = demo_dataset(recordings=12, frames=16), open_store("store")
    dataset.save("tiny.npz")
    list(train_jobs(store, missing(store, prepare("own.yaml", store))))
    Path("ideas.py").unlink()

    promoted = CliRunner().invoke(main, ["promote", "own", "--force", "--store", "store"])
    assert "reproduced its validation score in a fresh process" in promoted.output, promoted.output
    words = [
        "embed",
        "models:/own@champion",
        "tiny.npz:synthetic_000",
        "--out",
        "e.npy",
        "--store",
        "store",
    ]
    assert CliRunner().invoke(main, words).exit_code == 0
    model = casa_tune.load_model("models:/own@champion", "store")
    np.testing.assert_allclose(np.load("e.npy"), model.embed(dataset.recordings[0]), atol=1e-6)
