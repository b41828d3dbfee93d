"""MLflow as a view of the store, on records that are written here rather than trained."""

import math
import os
import signal
import socket
import time
import urllib.request
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

import casa_tune.reporting
from casa_tune.plan import prepare
from casa_tune.store import HISTORY, MODEL, open_store, run_path
from casa_tune.store.claims import Claim
from casa_tune.store.records import Result
from casa_tune.tracking import mirror, sync
from casa_tune.tracking.client import database
from casa_tune.tracking.mirror import Mirror
from casa_tune.tracking.writer import Writer
from casa_tune.trial.events import Ended
from stores import command
from sweeps import Casa, assert_mirrored, casa, mlflow_runs, small_spec, wait_for


def record(store, key, steps=4, state="finished"):
    history = [
        {"step": step, "time": time.time(), "loss": 1 / step} for step in range(1, steps + 1)
    ]
    store.write_json(run_path(key, HISTORY), history)
    if state:
        scores = {"event_error": 5.0, "progress": None} if state == "finished" else {}
        result = Result(
            key=key, state=state, objective="event_error", steps=steps, ended=time.time()
        )
        error = "it broke" if state == "failed" else None
        store.save_result(
            replace(result, val=scores, test=scores, error=error), {MODEL: b"weights"}
        )


@pytest.fixture
def store(tmp_path, monkeypatch):
    nothing = SimpleNamespace(metrics={}, tags={}, html="", pictures={})
    monkeypatch.setattr(casa_tune.reporting, "publish", lambda *_: nothing)
    monkeypatch.setattr(mirror, "PAGE", 2)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    store = open_store(tmp_path / "a store é%20?")
    prepare(small_spec(tmp_path), store)
    return store


@pytest.fixture
def keys(store):
    return store.plan("small").keys


def test_whatever_is_deleted_comes_back(store, keys):
    for key in keys:
        record(store, key)
    sync(store, "small")
    client, _, children = mlflow_runs(store, "small")
    child = children[keys[0]].info
    for damage in (
        lambda: client.delete_run(child.run_id),
        lambda: client.delete_experiment(child.experiment_id),
        database(store).unlink,
    ):
        damage()
        sync(store, "small")
        assert_mirrored(store, "small")


def test_an_arm_has_its_mean_curve_its_training_time_and_its_dataset(store, keys):
    def arm_after(key, steps, loss):
        record(store, key, steps)
        history = [entry | {"loss": loss} for entry in store.history(key)]
        store.write_json(run_path(key, HISTORY), history)
        store.save_result(replace(store.result(key), seconds=10.0 * steps))
        sync(store, "small")
        client, parents, children = mlflow_runs(store, "small")
        run = parents["base"]
        assert {c.data.tags["mlflow.parentRunId"] for c in children.values()} == {run.info.run_id}
        curve = client.get_metric_history(run.info.run_id, "train/loss")
        return client, run, sorted((point.step, point.value) for point in curve)

    client, first, curve = arm_after(keys[0], 2, loss=1.0)
    assert curve == [(1, 1), (2, 1)]
    client.set_tag(first.info.run_id, "mlflow.note.content", "my note")
    store.save_plan(replace(store.plan("small"), description="Is *this* needed?"))
    client, second, curve = arm_after(keys[1], 3, loss=3.0)
    assert curve == [(1, 2), (2, 2), (3, 3)]
    assert second.info.end_time - second.info.start_time == pytest.approx(50_000, abs=2)
    assert second.data.tags["mlflow.note.content"] == "my note"
    assert [each.dataset.name for each in second.inputs.dataset_inputs] == ["small"]
    note = client.get_experiment_by_name("small").tags["mlflow.note.content"]
    assert note == r"Is \*this\* needed?"


def test_a_run_keeps_its_one_child_from_checkpoint_through_failure_to_the_end(store, keys):
    def child():
        sync(store, "small")
        return mlflow_runs(store, "small")[2][keys[0]]

    record(store, keys[0], steps=2, state=None)
    with Claim(store, keys):
        first = child()
    assert (first.info.status, child().info.status) == ("RUNNING", "KILLED")
    record(store, keys[0], steps=3, state="failed")
    assert (child().info.status, child().data.tags["casa.error"]) == ("FAILED", "it broke")
    for key in keys:
        record(store, key)  # It started over: the same steps, at later times.
    assert (child().info.run_id, child().info.status) == (first.info.run_id, "FINISHED")
    assert "casa.error" not in child().data.tags
    assert_mirrored(store, "small")


def test_a_sync_that_was_cut_short_or_raced_is_mended(store, keys, monkeypatch):
    for key in keys:
        record(store, key)
    with monkeypatch.context() as patch, pytest.raises(ConnectionError):
        patch.setattr(Mirror, "upload", Mock(side_effect=ConnectionError))
        sync(store, "small")
    client, _, children = mlflow_runs(store, "small")
    client.create_run(children[keys[0]].info.experiment_id, tags={"casa.key": keys[0]})
    sync(store, "small")
    assert_mirrored(store, "small")


def test_children_follow_their_arm_when_a_grid_renames_it(store, keys, tmp_path):
    for key in keys:
        record(store, key)
    sync(store, "small")
    prepare(small_spec(tmp_path, grid={"train.lr": [3e-4, 3e-3]}), store)
    sync(store, "small")
    _, parents, children = mlflow_runs(store, "small")
    assert parents.keys() == {"lr=0.0003", "lr=0.003"}
    assert children[keys[0]].info.run_name == "lr=0.0003, seed 0"
    assert children[keys[0]].data.tags["mlflow.parentRunId"] == parents["lr=0.0003"].info.run_id


def test_every_plan_of_a_name_is_shown_and_a_look_keeps_the_sweeps_figures(
    store, keys, tmp_path, monkeypatch
):
    def publish(_, plan):
        metrics = {("small", None, "base"): {"seeds": len(plan.seeds)}}
        return SimpleNamespace(metrics=metrics, tags={}, html="", pictures={})

    monkeypatch.setattr(casa_tune.reporting, "publish", publish)
    spec = tmp_path / "small.yaml"
    look = prepare(spec, store, settings={"seeds": 1})
    other = prepare(spec, store, settings={"seeds": 1, "train.lr": 0.1}, quick=True)
    for key in (*keys, *other.keys):
        record(store, key)
    sync(store, look)
    _, parents, children = mlflow_runs(store, "small")
    assert children.keys() == {*keys, *other.keys}
    seeds = {name: run.data.metrics["seeds"] for name, run in parents.items()}
    assert seeds == {"base": 2, "base (quick)": 1}


def test_one_bad_spec_does_not_block_the_others(store, keys, tmp_path, monkeypatch):
    usual = casa_tune.reporting.publish
    monkeypatch.setattr(
        casa_tune.reporting, "publish", lambda _, plan: 1 / 0 if plan.name == "bad" else usual()
    )
    prepare(small_spec(tmp_path, "bad"), store)
    for path in ("plans/cut.json", "promotions/cut.json"):
        store.write(path, b'{"cut')
    for key in keys:
        record(store, key)
    synced = command(store, "sync", status=1)
    assert (synced.stdout, "bad: not up" in synced.stderr) == ("small: up to date\n", True)
    assert_mirrored(store, "small")
    assert "small@" in command(store, "list").stdout


def test_the_writer_sends_runs_as_they_end_and_leaves_out_what_is_not_finite(store, keys):
    record(store, keys[0])
    history = [*store.history(keys[0]), {"step": 5, "time": time.time(), "loss": math.inf}]
    store.write_json(run_path(keys[0], HISTORY), history)
    writer = Writer(store, store.plan("small"))
    writer.note(Ended(keys[0], "finished"))
    writer.start()
    wait_for(lambda: writer.reachable)
    writer.stop()
    assert mlflow_runs(store, "small")[2][keys[0]].data.metrics["train/loss"] == 0.25


def test_sync_fails_without_showing_the_password(store):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        uri = f"http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}"
        failed = casa("sync", "--store", store.uri, status=1, env={"MLFLOW_TRACKING_URI": uri})
    assert "Cannot write to MLflow at http://127.0.0.1" in failed.err
    assert "hunter2" not in failed.err


def test_ui_serves_the_runs_on_loopback_and_ends_cleanly(store):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "--port" in casa("ui", "--store", store.uri, "--port", port, status=2).err
    with Casa("ui", "--store", store.uri, "--port", port) as ui:
        line = ui.process.stdout.readline().strip()
        assert line.startswith(f"small: http://127.0.0.1:{port}/casa#/experiments/")
        assert line.endswith("workflowType=machine_learning")
        api = f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get?experiment_id={line.split('/')[-2]}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(api) as answer:
            assert b'"small"' in answer.read()
        assert len(ui.family()) <= 5
        os.kill(ui.process.pid, signal.SIGTERM)
        ui.finish(status=130)
