"""Tiny specs, `casa` in a process of its own, and checks on what a sweep leaves behind."""

import json
import os
import subprocess
import sys
import time
import uuid
from collections import Counter
from contextlib import suppress

import psutil

from casa.data.demo import demo_dataset
from casa_tune.plan import make_plan
from casa_tune.spec import load_spec
from casa_tune.tracking import connect

SMALL = {
    "recipe": "paper",
    "model.width": 16,
    "model.heads": 2,
    "model.depth": 1,
    "augment.angle": False,
    "augment.vposer": False,
    "train.steps": 5,
    "train.batch_size": 4,
}


def small_data(folder, seed=0):
    path = folder / "small.npz"
    demo_dataset(recordings=16, frames=24, seed=seed).save(path)
    return path


def small_spec(folder, name="small", base=(), **sections):
    """A spec file, on the data of `small_data`. JSON is YAML too."""
    if not (folder / "small.npz").exists():
        small_data(folder)
    spec = {"name": name, "data": "small.npz", "seeds": 2, "base": SMALL | dict(base)} | sections
    path = folder / f"{name}.yaml"
    path.write_text(json.dumps(spec, indent=1))
    return path


def planned(spec, quick=False, **options):
    return make_plan(load_spec(spec, **options), quick)[0]


class Casa:
    """A running `casa` command. A mark in the environment finds all that it has started."""

    def __init__(self, *arguments, env=(), prefix=()):
        self.mark = uuid.uuid4().hex
        # Without SPT_NOENV, Ray's workers write their titles over their environment.
        marks = {"CASA_TEST_MARK": self.mark, "SPT_NOENV": "1"}
        env = {k: v for k, v in (os.environ | marks | dict(env)).items() if v is not None}
        self.process = subprocess.Popen(
            [*prefix, sys.executable, "-m", "casa_tune", *map(str, arguments)],
            env={name: str(value) for name, value in env.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.family():
            with suppress(psutil.Error):
                process.kill()
        self.process.wait()

    def family(self):
        return [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get("CASA_TEST_MARK") == self.mark
        ]

    def until(self, condition):
        """Wait for something that must happen while the command runs."""

        def happened():
            assert self.process.poll() is None, self.process.communicate()
            return condition()

        return wait_for(happened)

    def finish(self, status=0):
        """Wait for the end, which must have this status and leave no process behind."""
        self.out, self.err = self.process.communicate(timeout=600)
        assert self.process.returncode == status, self.err
        assert "Traceback" not in self.err, self.err
        wait_for(lambda: not self.family(), seconds=90)
        return self


def casa(*arguments, status=0, env=()):
    with Casa(*arguments, env=env) as command:
        return command.finish(status)


def wait_for(condition, seconds=400, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return outcome


def mlflow_runs(store, name):
    """The client, and the experiment's parents by name and children by key."""
    client = connect(store)
    runs = client.search_runs([client.get_experiment_by_name(name).experiment_id])
    keys = Counter(run.data.tags["casa.key"] for run in runs if "casa.key" in run.data.tags)
    assert set(keys.values()) <= {1}, "a key has several MLflow runs"
    parents = {run.info.run_name: run for run in runs if "casa.key" not in run.data.tags}
    return (
        client,
        parents,
        {run.data.tags["casa.key"]: run for run in runs if run.info.run_name not in parents},
    )


def assert_mirrored(store, name):
    """One MLflow run for each key, each step once, and nothing RUNNING."""
    client, parents, children = mlflow_runs(store, name)
    assert children.keys() >= set(store.plan(name).keys)
    assert all(run.info.status != "RUNNING" for run in (*parents.values(), *children.values()))
    for key in store.plan(name).keys:
        logged = client.get_metric_history(children[key].info.run_id, "train/loss")
        assert sorted(point.step for point in logged) == [e["step"] for e in store.history(key)]
        for metric, score in store.result(key).test.items():
            assert children[key].data.metrics.get(f"test/{metric}") == score
