import json
import os
from pathlib import Path

import pytest

from casa_tune.store import HISTORY, MODEL, RESUME, open_store, run_path
from casa_tune.store.claims import Claim
from casa_tune.store.ledger import Ledger, Version
from casa_tune.tally import tally
from casa_tune.tracking.client import artifact_root
from stores import ablation, command, save_run


@pytest.fixture
def store(tmp_path):
    return open_store(tmp_path / "store")


def holding(store, name):
    return {path.partition("/")[0] for path in store.sizes("runs") if path.endswith(name)}


def record_promotions(store, *keys):
    blank = dict.fromkeys(("sha256", "source", "arm", "digest", "objective"), "")
    versions = [
        Version(number=number, key=key, spec="study", config={}, val={}, test={}, **blank)
        for number, key in enumerate(keys, 1)
    ]
    Ledger(name="model", versions=versions, aliases={"champion": [len(keys)]}).write(store)


def test_list_shows_progress_and_models(store):
    assert "No spec" in command(store, "list").stdout
    done = ablation(store, {"base": [1.0, "diverged"]})
    begun = ablation(store, {"base": [1.0, None]}, name="begun")
    record_promotions(store, done.keys[0])

    def states():
        return {s["name"]: s["state"] for s in json.loads(command(store, "list", "--json").stdout)}

    assert states() == {"study": "finished", "begun": "unfinished"}
    with Claim(store, begun.keys):
        assert states()["begun"] == "running"
    line = command(store, "list").stdout.splitlines()[-1]
    assert "1/2, 1 diverged" in line
    assert "model@champion" in line


def test_clean_asks_first(store):
    ablation(store, {"base": [1.0, 2.0]})
    before = store.sizes("runs")
    assert MODEL in command(store, "clean", "--dry-run", "--yes").stdout
    for answer in ("", "n\n"):
        assert "Nothing was removed" in command(store, "clean", input=answer).stdout
    assert store.sizes("runs") == before
    assert "Freed" in command(store, "clean", input="y\n").stdout
    assert "Nothing to remove" in command(store, "clean").stdout


def test_clean_keeps_all_that_is_needed(store):
    plan = ablation(store, {"base": [3.0, 1.0, 2.0], "other": [5.0, None, "failed"]})
    promoted, best, outdone, alone, training, failed = plan.keys
    for key in ("orphan", "former champion", "claimed"):
        save_run(store, key, 1.0)
    for key in (training, failed, outdone, "abandoned"):
        store.write(run_path(key, RESUME), b"state")
        store.write_json(run_path(key, HISTORY), [])
    record_promotions(store, "former champion", promoted)
    before = tally(store, plan), casa_report(store)
    with Claim(store, ["claimed"]):
        command(store, "clean", "--yes")
    kept = {promoted, best, alone, "former champion", "claimed"}
    assert holding(store, MODEL) - {"clock", "pose"} == kept
    assert holding(store, RESUME) == {training, failed}
    assert len(holding(store, HISTORY)) == 4
    assert (tally(store, plan), casa_report(store)) == before


def casa_report(store):
    return command(store, "report", "study").stdout


def test_clean_frees_mlflows_copies_and_old_drafts(store):
    plan = ablation(store, {"base": [1.0, 2.0]})
    copies = [artifact_root(store) / "spec" / key / "artifacts" / MODEL for key in plan.keys]
    for key, copy in zip(plan.keys, copies, strict=True):
        copy.parent.mkdir(parents=True)
        copy.write_bytes(store.model(key))
    for name in ("old", "new"):
        store.write(f"tmp/{name}", b"draft")
    os.utime(Path(store.uri, "tmp", "old"), (0, 0))
    command(store, "clean", "--yes")
    assert [copy.exists() for copy in copies] == [True, False]
    assert list(store.sizes("tmp")) == ["new"]


@pytest.mark.parametrize("path", ["plans/study.json", "promotions/model.json"])
def test_clean_removes_nothing_while_a_record_is_unreadable(store, path):
    ablation(store, {"base": [1.0, 2.0]})
    store.write(path, b'{"cut')
    before = store.sizes("runs")
    assert "damaged" in command(store, "clean", "--yes", status=2).stderr
    assert store.sizes("runs") == before
