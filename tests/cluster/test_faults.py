"""Faults on one machine. After each, the same command must finish the sweep as if undisturbed."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack

import pytest

from casa_tune.plan import prepare
from casa_tune.store import RESUME, open_store, run_path
from casa_tune.tally import missing, tally
from casa_tune.tracking import connect
from casa_tune.tracking.server import serving
from casa_tune.trial import train_jobs
from sweeps import Casa, assert_mirrored, casa, mlflow_runs, small_data, small_spec, wait_for

ARMS = {"long": {"train.steps": 1000}}
# A checkpoint at every chance, so that a kill often lands in the middle of a write.
ALWAYS_WRITING = {"CASA_CHECKPOINT_SECONDS": "0"}


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    return small_spec(tmp_path_factory.mktemp("faults"), arms=ARMS)


@pytest.fixture(scope="module")
def undisturbed(spec):
    store = open_store(spec.parent / "undisturbed")
    list(train_jobs(store, prepare(spec, store).jobs()))
    return store


@pytest.fixture
def store(tmp_path):
    return open_store(tmp_path / "store")


class Midway:
    """What the store held when a short run had finished and a long one was under way."""

    def __init__(self, run, store, plan):
        short, long = plan.cells
        run.until(lambda: store.result(short.keys[0]) and len(store.history(long.keys[0])) > 2)
        assert store.result(long.keys[0]) is None
        self.store, self.key = store, long.keys[0]
        self.results, self.history = store.results(plan.keys), store.history(self.key)

    def assert_kept(self):
        """The times in a history would differ had its run started over."""
        assert self.store.results(self.results) == self.results
        assert self.store.history(self.key)[: len(self.history)] == self.history


def assert_whole(store, undisturbed, name="small"):
    for key in store.plan(name).keys:
        assert store.model(key) == undisturbed.model(key)
        assert store.result(key).test == undisturbed.result(key).test
    assert_mirrored(store, name)


def workers(run):
    return [each for each in run.family() if "ray::Trial" in " ".join(each.cmdline())]


def test_killed_workers_are_replaced(spec, store, undisturbed):
    with Casa("run", spec, "--store", store.uri, env=ALWAYS_WRITING) as run:
        midway = Midway(run, store, undisturbed.plan("small"))
        for worker in workers(run):
            worker.kill()
        assert "Lost the worker" in run.finish().err
    midway.assert_kept()
    assert_whole(store, undisturbed)


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [
        (os.kill, signal.SIGKILL, -9),
        (os.kill, signal.SIGTERM, 130),
        (os.killpg, signal.SIGINT, 130),
    ],
    ids=["kill -9", "SIGTERM", "Ctrl-C"],
)
def test_a_stopped_driver_is_continued(spec, store, undisturbed, send, number, status):
    with Casa("run", spec, "--store", store.uri, env=ALWAYS_WRITING) as run:
        midway = Midway(run, store, undisturbed.plan("small"))
        send(run.process.pid, number)
        run.finish(status)
    assert tally(store, store.plan("small")).left
    casa("run", spec, "--store", store.uri)
    midway.assert_kept()
    assert_whole(store, undisturbed)


def test_a_hang_up_saves_a_checkpoint_though_none_was_due(tmp_path, store, request):
    usual = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests may run under nohup.
    request.addfinalizer(lambda: signal.signal(signal.SIGHUP, usual))
    spec = small_spec(tmp_path, seeds=1, base={"train.steps": 10**6})
    with Casa("run", spec, "--store", store.uri, env={"CASA_CHECKPOINT_SECONDS": "9999"}) as run:
        while "left" not in (line := run.process.stderr.readline()):
            assert line
        os.killpg(run.process.pid, signal.SIGHUP)  # as a closing terminal does: Ray gets it too
        assert "Run the same command again" in run.finish(130).err
    assert store.size(run_path(store.plan("small").keys[0], RESUME))


def test_truncated_files_are_made_again(spec, tmp_path, undisturbed):
    store = open_store(shutil.copytree(undisturbed.uri, tmp_path / "store"))
    first, second = store.plan("small").cells[0].keys
    for path in (run_path(first, "model.safetensors"), f"results/{second}.json"):
        store.write(path, store.read(path)[:100])
    store.write(run_path(second, RESUME), b"\x10\x00")
    assert "training 2 of 4" in casa("run", spec, "--store", store.uri).err
    assert_whole(store, undisturbed)


def test_two_drivers_on_a_fresh_store_share_the_work(spec, store, undisturbed):
    twin = small_spec(spec.parent, "twin", arms=ARMS, seeds=1)
    with ExitStack() as stack:
        runs = [
            stack.enter_context(Casa("run", s, "--store", store.uri)) for s in (spec, twin, spec)
        ]
        lines = [line for run in runs for line in run.finish().err.splitlines()]
    begun, left = (
        sum(int(line.split()[2]) for line in lines if word in line)
        for word in (": training ", ": left ")
    )
    assert begun - left == 4
    assert not [line for line in lines if "MLflow" in line]
    for name in ("small", "twin"):
        assert_whole(store, undisturbed, name)


def test_a_changed_data_file_is_new_work_and_the_old_results_stay(tmp_path, undisturbed):
    store = open_store(shutil.copytree(undisturbed.uri, tmp_path / "store"))
    old = store.plan("small").cells[0].keys
    spec = small_spec(tmp_path)
    small_data(tmp_path, seed=1)
    assert "training 2 of 2" in casa("run", spec, "--store", store.uri).err
    assert not set(old) & set(store.plan("small").keys)
    small_data(tmp_path)
    assert not missing(store, prepare(spec, store))


def test_a_full_disk_stops_the_sweep_and_loses_nothing(spec, tmp_path, store, undisturbed):
    disk, kept = tmp_path / "store", tmp_path / "kept"
    disk.mkdir()
    mount = ["unshare", "-rm", "sh", "-c", f"mount -t tmpfs -o size=220k tmpfs '{disk}'"]
    if not shutil.which("unshare") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs to mount a small disk in a namespace of its own")
    mount[-1] += f" && \"$@\"; status=$?; cp -a '{disk}' '{kept}'; exit $status"
    with Casa("run", spec, "--store", disk, prefix=[*mount, "sh"]) as run:
        assert "disk is full" in run.finish(status=1).err.splitlines()[-1]
    kept.replace(disk)
    before = store.results(store.plan("small").keys)
    assert all(result.state == "finished" for result in before.values())
    casa("run", spec, "--store", disk)
    assert store.results(before) == before
    assert_whole(store, undisturbed)


@pytest.fixture
def team(tmp_path, monkeypatch):
    """Starts a team's MLflow server, at whose address MLFLOW_TRACKING_URI already points."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    backend, stack = open_store(tmp_path / "server"), ExitStack()
    connect(backend)

    def start():
        with monkeypatch.context() as patch:
            patch.delenv("MLFLOW_TRACKING_URI")
            stack.enter_context(serving(backend, port))

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
    with stack:
        yield start


def test_training_does_not_wait_for_mlflow_and_sync_catches_up(spec, store, undisturbed, team):
    assert "`casa sync` catches up" in casa("run", spec, "--store", store.uri).err
    team()
    casa("sync", "--store", store.uri)
    assert_whole(store, undisturbed)
    assert store.size("mlflow.db") is None


def test_curves_reach_a_server_that_comes_up_late_and_end_when_the_run_does(tmp_path, store, team):
    spec = small_spec(tmp_path, seeds=1, base={"train.steps": 100_000})

    def statuses():
        found = connect(store).get_experiment_by_name("small")
        return found and [run.info.status for run in mlflow_runs(store, "small")[2].values()]

    with Casa("run", spec, "--store", store.uri, env={"CASA_CHECKPOINT_SECONDS": "1"}) as run:
        while "Training goes on" not in (line := run.process.stderr.readline()):
            assert line
        team()
        wait_for(lambda: statuses() == ["RUNNING"], pause=2)
        run.process.terminate()
        run.finish(130)
    assert statuses() == ["KILLED"]


def test_a_trial_that_fits_no_node_is_refused(tmp_path, store):
    spec = small_spec(tmp_path, resources={"cpu": 4096})
    assert "fits no node" in casa("run", spec, "--store", store.uri, status=2).err


def test_a_killed_search_goes_on_where_it_was(tmp_path, store):
    search = {"trials": 8, "finalists": 1, "train.lr": {"log": [1e-5, 1e-2]}}
    spec = small_spec(tmp_path, base={"train.steps": 100}, seeds=1, search=search)
    path = f"searches/{prepare(spec, store).search['id']}.json"

    def ended():
        trials = (store.read_json(path) or {}).get("trials", [])
        return [trial for trial in trials if trial["state"] != "running"]

    with Casa("run", spec, "--store", store.uri) as run:
        run.until(lambda: len(ended()) >= 3)
        run.process.kill()
        run.finish(-9)
    before = ended()
    assert len(before) < 8
    casa("run", spec, "--store", store.uri)
    assert len({trial["key"] for trial in ended()}) == 8
    assert all(trial in ended() for trial in before)
    assert_mirrored(store, "small")
