"""The gate, the registry and the packaged model, on tiny runs trained without Ray."""

import errno
import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

import numpy as np
import psutil
import pytest

import casa_tune.reporting
from casa.data.demo import demo_dataset
from casa.errors import InputError
from casa_tune import tracking
from casa_tune.store import MODEL, claims, open_store, result_path, run_path
from casa_tune.store.claims import Claim
from casa_tune.store.ledger import Ledger
from casa_tune.store.promoted import load_model as load_promoted
from casa_tune.tally import ranked_runs
from casa_tune.tracking import package
from casa_tune.tracking.client import DEFAULTS, artifact_root, database, tracking_uri
from stores import command, trained
from sweeps import planned, small_spec, wait_for

CHAMPION = "models:/small@champion"
NOTHING = SimpleNamespace(metrics={}, tags={}, html="", pictures={})


def set_score(store, key, score):
    result = store.result(key)
    changed = replace(result, val=result.val | {result.objective: score})
    store.write_json(result_path(key), changed.to_json())


def prepared(folder, **sections):
    """A finished sweep. Five steps beat no baseline, so the baselines are made hopeless."""
    store = open_store(folder / "store")
    base = {"model.positional_encoding": False}  # with it, every model is a clock and they tie
    spec = small_spec(folder, base=base, arms={"wide": {"model.width": 32}}, **sections)
    plan = trained(store, spec)
    for key in plan.baseline_keys:
        set_score(store, key, 1000.0)
    return store, plan


def by_rank(store, plan):
    """(arm, its best run) for each arm, by that run's score."""
    results = store.results(plan.keys)
    bests = [(cell.arm, ranked_runs(cell, results)[0]) for cell in plan.cells]
    return sorted(bests, key=lambda best: best[1].score)


def registered(store, name="small"):
    client = tracking.connect(store)
    count = len(client.search_model_versions(f"name = '{name}'"))
    return count, client.get_model_version_by_alias(name, "champion")


@pytest.fixture
def unverified(monkeypatch):
    """The check in a fresh process takes seconds, and has its own tests."""
    monkeypatch.setattr(package, "fault", lambda *_: None)


def test_a_promoted_model_is_recorded_and_served(tmp_path):
    store, plan = prepared(tmp_path)
    results = store.results(plan.keys)
    best = min(plan.cells, key=lambda cell: np.mean([results[key].score for key in cell.keys]))
    winner = min((results[key] for key in best.keys), key=lambda result: result.score)
    assert "is now version 1" in command(store, "promote", "small").stdout
    assert "is already version 1" in command(store, "promote", tmp_path / "small.yaml").stdout
    count, version = registered(store)
    assert count == 1
    assert (version.tags["casa.key"], version.tags["casa.data_hash"]) == (winner.key, best.digest)
    assert float(version.tags["val/event_error"]) == winner.score
    files = Path(version.source.removeprefix("file://")).rglob("*")
    assert not {".pkl", ".pt", ".pyc", ".nbc", ".nbi"} & {file.suffix for file in files}

    model = load_promoted(CHAMPION, store)
    recording = demo_dataset(recordings=1, frames=150, seed=5).recordings[0]
    gapped = recording.positions.copy()
    gapped[3, 2] = np.nan
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def post(positions, **params):
        body = json.dumps({"inputs": positions.tolist(), "params": params}).replace("NaN", "null")
        headers = {"Content-Type": "application/json"}
        request = Request(f"http://127.0.0.1:{port}/invocations", body.encode(), headers)
        with urlopen(request, timeout=300) as answer:
            return np.array(json.load(answer)["predictions"])

    def answers():
        assert server.poll() is None
        with suppress(URLError), urlopen(f"http://127.0.0.1:{port}/ping", timeout=300):
            return True

    env = os.environ | DEFAULTS | {"MLFLOW_TRACKING_URI": tracking.connect(store).tracking_uri}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    serve = f"-m mlflow models serve -m {CHAMPION} --env-manager local --port {port}".split()
    server = psutil.Popen(
        [sys.executable, *serve], env=env, cwd=tmp_path, stdout=subprocess.DEVNULL
    )
    try:
        wait_for(answers, pause=0.3)
        np.testing.assert_allclose(post(gapped), model.embed(gapped), atol=1e-4)
        reordered = post(gapped[:7, ::-1], joints=recording.joints[::-1])
        np.testing.assert_allclose(reordered, model.embed(gapped[:7]), atol=1e-4)
        with pytest.raises(HTTPError) as refusal:
            post(gapped[:, :4])
        assert refusal.value.code == 400
        assert "left_wrist" in refusal.value.read().decode()
    finally:
        for process in (*server.children(recursive=True), server):
            process.kill()
        server.wait()


def test_a_score_that_does_not_reproduce_is_refused_even_with_force(tmp_path):
    store, plan = prepared(tmp_path)
    set_score(store, plan.keys[0], 0.01)
    refusal = command(store, "promote", "small", "--arm", "base", "--force", status=1).stderr
    assert "does not reproduce" in refusal
    assert "0.010 in the store" in refusal
    assert not store.sizes("promotions")
    assert not tracking.connect(store).search_registered_models()


def test_an_unfinished_sweep_and_a_lost_baseline_are_refused_until_forced(tmp_path, unverified):
    store, plan = prepared(tmp_path)
    store.delete(result_path(plan.keys[-1]))
    set_score(store, plan.cells[0].baselines["pose"], 0.125)
    refusal = command(store, "promote", "small", status=1).stderr
    assert "1 missing of 4 runs" in refusal
    assert "against 0.125 for pose" in refusal
    assert "clock" not in refusal
    with pytest.raises(InputError, match="casa promote"):
        load_promoted(CHAMPION, store)
    command(store, "promote", "small", "--force")
    assert "pose baseline" in registered(store)[1].tags["casa.forced"]


def test_succession_rollback_and_a_rebuilt_registry(tmp_path, unverified):
    store, plan = prepared(tmp_path)
    (better, good), (worse, bad) = by_rank(store, plan)
    command(store, "promote", "small", "--rollback", status=1)
    command(store, "promote", "small", "--arm", worse)
    command(store, "promote", "small", "--arm", better)
    refusal = command(store, "promote", "small", "--arm", worse, status=1).stderr
    assert f"{bad.score:.3f}, against {good.score:.3f} for the champion (version 2)" in refusal

    command(store, "clean", "--yes")
    command(store, "promote", "small", "--rollback")
    assert registered(store)[1].tags["casa.key"] == bad.key
    assert load_promoted(CHAMPION, store).info | {"notes": []} == bad.info
    assert load_promoted("models:/small/2", store).info | {"notes": []} == good.info
    command(store, "promote", "small", "--rollback", status=1)

    command(store, "promote", "small", "--arm", better)
    database(store).unlink()
    tracking.sync(store, "small")
    count, version = registered(store)
    assert (count, int(version.version), version.tags["casa.key"]) == (2, 2, good.key)


def test_a_champion_that_cannot_be_compared_is_named_as_such(tmp_path, unverified):
    store, plan = prepared(tmp_path)
    trained(store, small_spec(tmp_path, "all", base={"data.validation": 0}, seeds=1))
    command(store, "promote", "all", "--model", "small", "--force")
    for key in plan.keys:
        set_score(store, key, 900.0)
    assert "(version 1) trained on" in command(store, "promote", "small", status=1).stderr

    demo_dataset(recordings=16, frames=24, dims=2).save(tmp_path / "flat.npz")
    trained(store, small_spec(tmp_path, "flat", data="flat.npz", seeds=1))
    assert "takes 3D" in command(store, "promote", "flat", "--model", "small", status=1).stderr


def test_an_alias_held_by_a_model_from_elsewhere_is_not_taken_silently(tmp_path, unverified):
    store, _ = prepared(tmp_path)
    client = tracking.connect(store)
    client.create_registered_model("small")
    client.create_model_version("small", tmp_path.as_uri())
    client.set_registered_model_alias("small", "champion", "1")
    assert "not promoted from this store" in command(store, "promote", "small", status=1).stderr
    command(store, "promote", "small", "--force")
    assert int(registered(store)[1].version) == 2


def test_a_champion_of_another_dataset_or_action_is_not_replaced(tmp_path, unverified):
    def of(action, seed=0):
        dataset = demo_dataset(recordings=16, frames=24, seed=seed)
        return replace(
            dataset, recordings=tuple(replace(r, action=action) for r in dataset.recordings)
        )

    of("swing").save(tmp_path / "small.npz")
    store, _ = prepared(tmp_path, seeds=1)
    command(store, "promote", "small")
    others = {"shares no recording": of("swing", seed=9), "this is one of kick": of("kick")}
    for reason, dataset in others.items():
        dataset.save(tmp_path / "other.npz")
        plan = trained(store, tmp_path / "small.yaml", data=[tmp_path / "other.npz"])
        for key in plan.keys:
            set_score(store, key, 0.0)
        refusal = command(store, "promote", plan.handle, status=1).stderr
        assert reason in refusal
        assert "no worse" not in refusal
    assert Ledger.read(store, "small").aliases == {"champion": [1]}


def test_a_promotion_that_fails_moves_no_alias(tmp_path, unverified, monkeypatch):
    from mlflow import MlflowClient

    store, plan = prepared(tmp_path, seeds=1)
    (better, good), (worse, bad) = by_rank(store, plan)
    command(store, "promote", "small", "--arm", worse)

    def holders():
        version = Ledger.read(store, "small").holder("champion")
        return {version.key, registered(store)[1].tags["casa.key"]}

    def fails(step, *options):
        with monkeypatch.context() as patch:
            patch.setattr(MlflowClient, step, Mock(side_effect=OSError(errno.ENOSPC, "No space")))
            assert "No space" in command(store, "promote", "small", *options, status=1).stderr

    for step in ("log_model_artifacts", "set_registered_model_alias"):
        fails(step, "--arm", better)
        assert holders() == {bad.key}
    assert "is now version 2" in command(store, "promote", "small", "--arm", better).stdout
    fails("set_registered_model_alias", "--rollback")
    assert (holders(), registered(store)[0]) == ({good.key}, 2)


def test_a_promotion_waits_for_another_machines_and_loses_no_version(
    tmp_path, unverified, monkeypatch
):
    store, _ = prepared(tmp_path, seeds=1)
    theirs = Ledger(name="small", aliases={"theirs": []})
    with Claim(store, ["promotion of small"]) as other:
        other.take(["promotion of small"])

        def finish_theirs(_message):
            theirs.write(store)
            other.release(["promotion of small"])

        monkeypatch.setattr(claims, "say", finish_theirs)
        assert "came first" in command(store, "promote", "small", status=1).stderr
    assert Ledger.read(store, "small") == theirs


def test_mlflow_loads_the_champion_wherever_the_store_goes(tmp_path, unverified, monkeypatch):
    import mlflow

    monkeypatch.setattr(casa_tune.reporting, "publish", lambda *_: NOTHING)
    store, _ = prepared(tmp_path, seeds=1)
    command(store, "promote", "small")
    positions = demo_dataset(recordings=1, frames=30).recordings[0].positions
    expected = load_promoted(CHAMPION, store).embed(positions)
    for place, with_files in (("moved", True), ("my%20store é", True), ("copied", False)):
        command(store, "sync")
        store = open_store(Path(store.uri).rename(tmp_path / place))
        if not with_files:
            shutil.rmtree(artifact_root(store))
        assert "up to date" in command(store, "sync").stdout
        monkeypatch.setattr(sys, "path", list(sys.path))  # MLflow adds the model's code.
        mlflow.set_tracking_uri(tracking_uri(store))
        try:
            model = mlflow.pyfunc.load_model(CHAMPION)
        finally:
            mlflow.set_tracking_uri(None)
        np.testing.assert_allclose(model.predict(positions), expected, atol=1e-4)
        assert registered(store)[0] == 1
    spec = Path(registered(store)[1].source.removeprefix("file://"), "spec.yaml")
    assert planned(spec).keys == store.plan("small").keys


def test_each_action_gets_a_model(tmp_path, unverified):
    dataset = demo_dataset(recordings=24, frames=24)
    named = [replace(r, action="ab"[i % 2] + " side") for i, r in enumerate(dataset.recordings)]
    replace(dataset, recordings=tuple(named)).save(tmp_path / "small.npz")
    store, _ = prepared(tmp_path, seeds=1)
    command(store, "promote", "small", "--alias", "staging")
    assert load_promoted("models:/small-b-side@staging", store).config.data.action == "b side"
    assert Ledger.read(store, "small-a-side").aliases == {"staging": [1]}


def test_bad_input_changes_nothing(tmp_path):
    store, plan = prepared(tmp_path, seeds=1)
    for option, value, hint in [
        ("--arm", "wid", "wide"),
        ("--model", "a/b", "letters"),
        ("--alias", "latest", "MLflow keeps"),
    ]:
        assert hint in command(store, "promote", "small", option, value, status=2).stderr
    store.write(run_path(plan.keys[0], MODEL), store.model(plan.keys[0])[:-1])
    assert "damaged" in command(store, "promote", "small", "--arm", "base", status=2).stderr
    assert not store.sizes("promotions")
    store.write_json("promotions/small.json", {"format": 2})
    with pytest.raises(InputError, match="upgrade"):
        load_promoted(CHAMPION, store)
