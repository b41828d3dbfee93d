"""From a laptop to a Ray cluster of a head and two workers, S3, and MLflow on PostgreSQL."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import servers

import casa as method
from casa_tune.plan import prepare
from casa_tune.store import RESUME, open_store, run_path
from casa_tune.tally import missing
from casa_tune.trial import train_jobs
from sweeps import Casa, assert_mirrored, casa, mlflow_runs, small_spec, wait_for

LONG = {"train.steps": 2000}


@pytest.fixture(scope="module")
def nodes(s3, team_mlflow):
    env = s3.env | team_mlflow.login | {"CASA_CHECKPOINT_SECONDS": "0"}
    with servers.RayCluster(env) as cluster:
        cluster.add_node(num_cpus=1)
        cluster.add_node(num_cpus=1, num_gpus=1)
        yield cluster


@pytest.fixture
def cluster(nodes, laptop, team_mlflow):
    laptop({"RAY_AUTH_TOKEN": nodes.token, "MLFLOW_TRACKING_URI": team_mlflow.url})
    laptop(team_mlflow.login)
    return nodes


def on_cpu(folder, name, **options):
    return small_spec(folder, name, resources={"cpu": 1, "gpu": 0}, **options)


def submit(cluster, spec, storage, *options, **expected):
    return casa(
        "submit", spec, "--address", cluster.url, "--storage", storage, *options, **expected
    )


def status(*arguments, **expected):
    return json.loads(casa("status", "--json", *arguments, **expected).out)


def contents(storage):
    bucket, _, folder = storage.rpartition("/")
    return [open_store(storage).read(path) for path in open_store(bucket).sizes(folder)]


def checkpointed(store, keys):
    return [key for key in keys if store.history(key) and store.size(run_path(key, RESUME))]


def assert_as_undisturbed(store, spec, tmp_path):
    """The same models and curves as training on this machine, with nothing in the way."""
    local = open_store(tmp_path / "undisturbed")
    plan = prepare(spec, local)
    list(train_jobs(local, missing(local, plan)))
    for key in plan.keys:
        assert store.model(key) == local.model(key)
        curves = [[(e["step"], e["loss"]) for e in each.history(key)] for each in (store, local)]
        assert curves[0] == curves[1]
    assert_mirrored(store, plan.name)


def test_from_a_spec_to_a_promoted_model(cluster, storage, tmp_path, laptop, s3, team_mlflow):
    spec = on_cpu(tmp_path, "grid", grid={"model.heads": [2, 4]})
    (tmp_path / ".gitignore").write_text("*.npz\n")
    laptop({"RAY_ADDRESS": f"http://{servers.HOST}:{servers.free_port()}"})  # Must not override.

    job = submit(cluster, spec, storage).out.strip()
    (tmp_path / "small.npz").rename(tmp_path / "away.npz")  # The job needs nothing from here.
    log = casa("logs", "--follow").out
    assert "4 finished" in log and "heads=4" in log and casa("logs", job).out == log
    found = status()
    assert (found["job"], found["state"], found["done"], found["left"]) == (job, "finished", 4, 0)
    assert status("--address", cluster.url, "--store", "a-colleague") == found

    store = open_store(storage)
    assert_mirrored(store, "grid")
    rows = json.loads(casa("report", "grid", "--format", "json").out)["rows"]
    assert [row["seeds"] for row in rows] == [2, 2]
    casa("promote", "grid", "--force")
    np.save(
        tmp_path / "clip.npy", method.load_dataset(tmp_path / "away.npz").recordings[0].positions
    )
    casa("embed", "models:/grid@champion", "clip.npy", "--out", "e.npy")
    assert np.isfinite(np.load(tmp_path / "e.npy")).all()
    assert team_mlflow.url in casa("ui", "grid").out

    (tmp_path / "away.npz").rename(tmp_path / "small.npz")
    again = submit(cluster, spec, storage)
    assert again.out.strip() == job and "already finished" in again.err

    _, parents, children = mlflow_runs(store, "grid")
    visible = [
        log.encode(),
        json.dumps(cluster.get("/api/jobs/")).encode(),
        repr([parents, children]).encode(),
    ]
    visible += contents(storage)
    folders = [
        tmp_path,
        team_mlflow.folder / "artifacts",
        cluster.folder / "ray/session_latest/logs",
    ]
    visible += [p.read_bytes() for each in folders for p in each.rglob("*") if p.is_file()]
    assert len(contents(storage)) > 20 and len(visible) > 50
    for secret in (s3.secret, team_mlflow.password, cluster.token):
        assert not any(secret.encode() in content for content in visible)


def test_the_laptops_code_runs_and_a_failed_run_fails_the_job(cluster, storage, tmp_path):
    edited = shutil.copytree(Path(method.__file__).parent, tmp_path / "code" / "casa")
    with (edited / "metrics" / "scoring.py").open("a") as source:
        source.write("\n\ndef score_splits(*_):\n    raise RuntimeError('edited on the laptop')\n")
    spec = on_cpu(tmp_path, "broken", seeds=1)
    submit(
        cluster, spec, storage, env={"PYTHONPATH": os.pathsep.join([str(edited.parent), *sys.path])}
    )
    assert "edited on the laptop" in casa("logs", "--follow", status=1).out
    found = status(status=1)
    assert found["state"] == "failed" and found["failed"] and not found["done"]


def test_a_cancelled_job_and_a_lost_node_lose_nothing(cluster, storage, tmp_path):
    spec = on_cpu(tmp_path, "faults", seeds=3, base=LONG)
    first = submit(cluster, spec, storage).out.strip()
    store = open_store(storage)
    keys = store.plan("faults").keys
    assert submit(cluster, spec, storage).out.strip() == first
    wait_for(lambda: checkpointed(store, keys))

    assert casa("cancel").out == f"{first}: cancelled\n"
    wait_for(lambda: not cluster.trials(), 60)
    found = status()
    assert found["state"] == "cancelled" and found["left"] and not found["failed"]
    begun = {key: store.history(key)[0] for key in checkpointed(store, keys)}
    _, parents, children = mlflow_runs(store, "faults")
    assert begun and "RUNNING" not in {run.info.status for run in (parents | children).values()}

    before = {node["node_id"] for node in cluster.listed("nodes")}
    lose_node = cluster.add_node(num_cpus=1)
    assert submit(cluster, spec, storage).out.strip() != first
    wait_for(lambda: {trial["node_id"] for trial in cluster.trials()} - before)
    wait_for(lambda: len(checkpointed(store, keys)) + len(store.results(keys)) >= 3)
    lose_node()

    assert "Lost the worker" in casa("logs", "--follow").out
    # An entry holds the time at which it was made, so a run that started over would differ.
    assert {key: store.history(key)[0] for key in begun} == begun
    assert_as_undisturbed(store, spec, tmp_path)


def test_run_attaches_to_the_cluster_and_takes_its_gpu(cluster, tmp_path):
    base = {"train.steps": 300, "train.device": "cpu"}
    spec = small_spec(tmp_path, "attached", base=base, resources={"gpu": 1})
    (with_gpu,) = (n["node_id"] for n in cluster.listed("nodes") if "GPU" in n["resources_total"])
    with Casa("run", spec, "--address", cluster.address, "--store", tmp_path / "shared") as command:
        trials = command.until(cluster.trials)
        command.finish()
    assert [trial["node_id"] for trial in trials] == [with_gpu]
    assert_mirrored(open_store(tmp_path / "shared"), "attached")


@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="the fake GPU would be real")
def test_a_gpu_that_torch_cannot_use_stops_the_sweep(cluster, tmp_path):
    store = open_store(tmp_path / "shared")
    spec = small_spec(tmp_path, "driverless")
    stopped = casa("run", spec, "--address", cluster.address, "--store", store.uri, status=1)
    assert "was granted a GPU, but torch" in stopped.err and "No NVIDIA driver" in stopped.err
    assert not store.results(store.plan("driverless").keys)


def test_a_search_reports_its_trials(cluster, storage, tmp_path):
    search = {"train.lr": {"log": [1e-4, 1e-2]}, "trials": 3, "finalists": 1}
    submit(cluster, on_cpu(tmp_path, "search", search=search), storage)
    assert "Winner" in casa("logs", "--follow").out
    found = status("search")
    assert (sum(found["trials"].values()), found["done"], found["left"]) == (3, 4, 0)


def test_a_wrong_token_is_refused_before_anything_is_written(cluster, storage, tmp_path):
    spec = on_cpu(tmp_path, "token")
    for token in ("0" * 64, None):
        refused = submit(cluster, spec, storage, status=2, env={"RAY_AUTH_TOKEN": token})
        assert "refused this machine's token" in refused.err and len(refused.err.splitlines()) == 1
    assert not contents(storage)


def test_resources_that_fit_no_node_are_refused_at_submission(cluster, storage, tmp_path):
    refused = submit(cluster, small_spec(tmp_path, "big", resources={"cpu": 64}), storage, status=2)
    assert "64 CPU, 1 GPU, which fits no node" in refused.err

    # The counts come from the storage, so they outlive the cluster.
    gone = f"http://{servers.HOST}:{servers.free_port()}"
    record = tmp_path / "casa-store" / "jobs" / f"{refused.out.strip()}.json"
    record.write_text(record.read_text().replace(cluster.url, gone))
    found = status()
    assert (found["state"], found["left"]) == ("unknown", 2)
    assert "ray dashboard" in casa("logs", status=2).err


def test_storage_that_a_node_does_not_see_is_refused_at_submission(cluster, storage, tmp_path):
    spec = on_cpu(tmp_path, "unshared")
    with servers.S3() as other:
        assert "head does not see" in submit(cluster, spec, storage, status=2, env=other.env).err
        lose_node = cluster.add_node(num_cpus=1, env=other.env)
        try:
            assert "does not see the store" in submit(cluster, spec, storage, status=2).err
        finally:
            lose_node()
