"""The commands on a store that 0.2.0 wrote, with `casa run --data` and a promotion."""

import shutil
import socket
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

from casa.data.demo import demo_dataset
from casa_tune import tracking
from casa_tune.store import open_store
from casa_tune.store.ledger import Ledger
from casa_tune.store.promoted import load_model as load_promoted
from casa_tune.tracking import package, server
from stores import command, trained
from sweeps import assert_mirrored, planned, small_spec

RELEASED = Path(__file__).parents[1] / "released" / "0.2.0"


def test_run_report_promote_and_ui(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(package, "fault", lambda *_: None)  # It takes seconds, and has its tests.
    store = open_store(shutil.copytree(RELEASED, "store"))
    old, spec = store.plan("released"), tmp_path / "released.yaml"
    spec.write_text(old.source)
    store.dataset(old.cells[0].digest).save("tiny.npz")
    champion = load_promoted("models:/released@champion", store).info
    table = command(store, "report", spec).stdout
    assert "2 of 2 runs finished" in table
    assert "released@champion" in command(store, "list").stdout
    assert "is already version 1" in command(store, "promote", spec).stdout

    options = {"data": ["tiny.npz"], "settings": {"train.steps": 3}, "quick": True}
    trained(store, spec, **options)  # so that `run` starts no Ray
    look = command(store, "run", spec, "--data", "tiny.npz", "--set", "train.steps=3", "--quick")
    assert "--quick" in look.stdout
    command(store, "clean", "--yes")
    assert command(store, "report", spec).stdout == table
    assert all(store.model(key) for key in old.keys)

    command(store, "promote", spec, "--arm", "paper", "--force")
    Path("again.yaml").write_text(Ledger.read(store, "released").holder("champion").source)
    assert planned("again.yaml").cells[0].digest == old.cells[0].digest
    command(store, "promote", spec, "--rollback")
    assert load_promoted("models:/released@champion", store).info == champion

    # A spec with no test split, which once kept `ui` from starting.
    data = demo_dataset(recordings=6, frames=24)
    recordings = tuple(replace(each, split="train") for each in data.recordings)
    replace(data, recordings=recordings).save("small.npz")
    trained(store, small_spec(tmp_path, seeds=1))
    assert "<table" in command(store, "report", "small", "--format", "html").stdout

    interrupted = Mock(poll=Mock(side_effect=KeyboardInterrupt))
    monkeypatch.setattr(server, "serving", lambda *_: nullcontext(interrupted))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    ui = command(store, "ui", "--port", port, status=130)
    linked = [line.partition(": ")[0] for line in ui.stdout.splitlines()]
    assert linked == ["small", "released", "models:/released"]
    assert "not up to date" not in ui.stderr
    for name in ("small", "released"):
        assert_mirrored(store, name)
    assert (
        int(tracking.connect(store).get_model_version_by_alias("released", "champion").version) == 1
    )
