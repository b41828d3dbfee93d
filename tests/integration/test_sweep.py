"""`casa run` through a real Ray and MLflow. The slower faults are in tests/cluster."""

import ipaddress
import os
import shutil
import time
from contextlib import suppress

import psutil
import pytest

from casa_tune.store import open_store
from sweeps import Casa, assert_mirrored, casa, mlflow_runs, small_spec

ARMS = {"wild": {"train.lr": 1e12}, "same": {"model.heads": 2}}
# What a user's shell would not have, though a sandbox may.
UNSET = dict.fromkeys(name for name in os.environ if name.startswith(("RAY_", "MLFLOW_")))


def addresses(command):
    found = set()
    for process in command.family():
        with suppress(psutil.Error):
            for each in process.net_connections("inet"):
                found |= {end.ip for end in (each.laddr, each.raddr) if end}
    return found


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A first sweep, one arm of which diverges, and the addresses that its sockets had."""
    folder = tmp_path_factory.mktemp("sweep")
    (folder / "home").mkdir()
    spec = small_spec(folder, arms=ARMS)
    with Casa(
        "run", spec, "--store", folder / "store", env=UNSET | {"HOME": folder / "home"}
    ) as run:
        run.folder, run.addresses = folder, set()
        while run.process.poll() is None:
            run.addresses |= addresses(run)
            time.sleep(0.5)
        yield run.finish(status=1)


@pytest.fixture
def store(first):
    return open_store(first.folder / "store")


def test_a_diverged_run_is_told_and_the_others_finish(first, store):
    assert "diverged: wild, seed 0" in first.err
    assert first.err.splitlines()[-1] == "small: 2 finished, 2 diverged."
    assert "\x1b" not in first.err
    assert len(first.err.splitlines()) < 8
    assert all(row in first.out for row in ("base", "wild", "same", "clock", "pose"))


def test_ray_stays_on_loopback_and_out_of_the_home_folder(first):
    assert first.addresses
    for text in first.addresses:
        address = ipaddress.ip_address(text)
        assert (getattr(address, "ipv4_mapped", None) or address).is_loopback
    assert not [path for path in (first.folder / "home").iterdir() if "ray" in path.name]


def test_mlflow_has_a_parent_for_each_arm_and_a_child_for_each_key(store):
    assert_mirrored(store, "small")
    client, parents, children = mlflow_runs(store, "small")
    base, wild, _ = store.plan("small").cells
    assert parents.keys() == {"base", "wild", "same"}
    assert len(children) == 4
    child, result = children[base.keys[1]], store.result(base.keys[1])
    assert (child.info.run_name, child.info.status) == ("base, seed 1", "FINISHED")
    assert child.data.tags["mlflow.parentRunId"] == parents["base"].info.run_id
    assert child.data.tags["casa.data_hash"] == base.digest
    assert child.data.tags["casa.code_version"] == result.code != ""
    assert (child.data.params["seed"], child.data.params["train.lr"]) == ("1", "0.0003")
    assert child.data.metrics["val/event_error"] == result.score
    assert "val_curve/event_error" in child.data.metrics
    files = {each.path for each in client.list_artifacts(child.info.run_id)}
    assert files >= {"model.safetensors", "embeddings.npz"}
    scores = [store.result(key).test["event_error"] for key in base.keys]
    assert parents["base"].data.metrics["test/event_error"] == pytest.approx(sum(scores) / 2)
    assert [each.path for each in client.list_artifacts(parents["base"].info.run_id)] == [
        "report.html"
    ]
    assert children[wild.keys[0]].info.status == "FAILED"


def test_a_finished_spec_starts_neither_ray_nor_mlflow(first, store):
    spec = small_spec(first.folder, arms=ARMS)
    again = casa("run", spec, "--store", store.uri, status=1, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in again.err.splitlines()}
    assert "casa_tune.sweep" in imported
    assert not imported & {"ray", "mlflow", "torch"}
    assert again.out == first.out


def test_one_more_seed_trains_only_that_and_a_moved_store_still_works(first, store, tmp_path):
    moved = open_store(shutil.copytree(store.uri, tmp_path / "moved"))
    before = moved.results(moved.plan("small").keys)
    spec = small_spec(tmp_path, seeds=3)
    listed = casa("run", spec, "--store", moved.uri, "--dry-run").out.splitlines()
    assert [" done " in line for line in listed[:3]] == [True, True, False]
    assert listed[3] == "small: 3 runs, 2 done, 1 to train"
    assert moved.plan("small").seeds == [0, 1]

    assert "training 1 of 3 runs" in casa("run", spec, "--store", moved.uri).err
    assert moved.results(before) == before
    assert_mirrored(moved, "small")
    assert all("moved" in run.info.artifact_uri for run in mlflow_runs(moved, "small")[2].values())


def test_bad_input_gets_one_line_and_leaves_no_store(tmp_path):
    spec = small_spec(tmp_path, base={"model.heads": 5})
    refused = casa("run", spec, "--store", tmp_path / "store", status=2)
    assert refused.err.startswith(f"Error: {spec}, line ")
    assert len(refused.err.splitlines()) == 1
    assert not (tmp_path / "store").exists()
