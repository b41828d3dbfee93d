"""Logging a run of 200 steps × 10 metrics: casa's writer beside Ray's MLflowLoggerCallback.

Both write to the same SQLite database, which exists beforehand. casa's time covers writing the
records to the store, reading them back and sending them. Usage: python benchmarks/tracking.py
"""

import random
import statistics
import tempfile
import time

from casa_tune.store import HISTORY, open_store, run_path
from casa_tune.store.records import Cell, Result
from casa_tune.tracking.client import tracking_uri
from casa_tune.tracking.layout import Child, Parent
from casa_tune.tracking.mirror import Mirror

STEPS, METRICS, REPEATS = 200, 10, 5


class StandInTrial:
    """What the callback reads of a Tune trial."""

    def __init__(self):
        self.config = {"seed": 0}


def readings():
    return [{f"metric_{n}": random.random() for n in range(METRICS)} for _ in range(STEPS)]


def time_casa(mirror, key):
    store, cell = mirror.store, Cell(dataset="d", digest="0", arm="base", objective="", keys=[])
    history = [{"step": n, "time": time.time(), **each} for n, each in enumerate(readings(), 1)]
    began = time.perf_counter()
    store.write_json(run_path(key, HISTORY), history)
    store.save_result(Result(key=key, state="finished", objective="", ended=time.time()))
    child = Child(key, Parent("base", "base", cell), {"seed": 0})
    mirror.child(key, child, store.result(key), training=False)
    seconds = time.perf_counter() - began
    assert len(mirror.client.get_metric_history(mirror.children[key].id, "train/metric_0")) == STEPS
    return seconds


def time_callback(store):
    from ray.air.integrations.mlflow import MLflowLoggerCallback

    callback, trial = (
        MLflowLoggerCallback(tracking_uri(store), experiment_name="ray"),
        StandInTrial(),
    )
    callback.setup()
    results = [{"training_iteration": n, **each} for n, each in enumerate(readings(), 1)]
    began = time.perf_counter()
    callback.log_trial_start(trial)
    for result in results:
        callback.log_trial_result(result["training_iteration"], trial, result)
    callback.log_trial_end(trial)
    return time.perf_counter() - began


def main(folder):
    store = open_store(folder)
    mirror = Mirror(store, "casa")
    ours = statistics.median(time_casa(mirror, str(repeat)) for repeat in range(REPEATS))
    theirs = time_callback(store)
    print(f"MLflowLoggerCallback, inside Tune's loop {theirs:8.3f} s")
    print(
        f"casa, beside it (median of {REPEATS})            {ours:8.3f} s, {theirs / ours:.0f}× less"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
