"""What the platform costs around training: start-up, and the overhead and memory of many runs.

Usage: python benchmarks/sweep.py [RUNS, default 500]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from casa.data.demo import demo_dataset
from casa_tune.store import open_store
from casa_tune.tracking import connect

ONE_STEP = {
    "recipe": "paper",
    "model.width": 16,
    "model.heads": 2,
    "model.depth": 1,
    "train.batch_size": 4,
    "train.steps": 1,
}
SEEDS = 10


def casa(*arguments, env=()):
    """The command's seconds, and the most memory of its own process in MB."""
    began, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "casa_tune", *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | dict(env))
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        with suppress(psutil.TimeoutExpired):
            process.wait(0.2)
    if process.returncode:
        sys.exit(f"casa {arguments[0]} ended with status {process.returncode}")
    return time.perf_counter() - began, peak / 1e6


def best_of_three(name, *arguments):
    print(f"{name:52}{min(casa(*arguments)[0] for _ in range(3)):7.2f} s", flush=True)


def sweep(name, spec, store, runs, env=()):
    seconds, memory = casa("run", spec, "--store", store, env=env)
    client = connect(open_store(store))
    experiment = client.get_experiment_by_name("overhead").experiment_id
    query = "tags.`casa.state` = 'finished'"
    logged = len(client.search_runs([experiment], query, max_results=50_000))
    print(
        f"{name:52}{seconds:7.2f} s, {seconds / runs:.3f} s a run, "
        f"driver {memory:.0f} MB, {logged} runs in MLflow",
        flush=True,
    )


def main(folder, runs):
    demo_dataset(recordings=16, frames=24).save(folder / "tiny.npz")
    rates = [(n + 1) / 10_000 for n in range(runs // SEEDS)]
    runs, spec, store = len(rates) * SEEDS, folder / "overhead.yaml", folder / "store"
    sections = {"data": "tiny.npz", "seeds": SEEDS, "base": ONE_STEP, "grid": {"train.lr": rates}}
    spec.write_text(json.dumps(sections))
    # The first run after an install compiles the kernels, which is no cost of a sweep.
    settings = [f"--set={key}={value}" for key, value in ONE_STEP.items()]
    casa("train", "--data", folder / "tiny.npz", "--out", folder / "model", *settings)

    best_of_three("casa --help", "--help")
    best_of_three(f"--dry-run, {runs} runs", "run", spec, "--store", store, "--dry-run")
    sweep(f"{runs} one-step runs", spec, store, runs)
    best_of_three("the finished spec again", "run", spec, "--store", store)
    on_cpu = {"base": ONE_STEP | {"train.device": "cpu"}, "resources": {"gpu": 1}}
    spec.write_text(json.dumps(sections | on_cpu))
    fake = {"RAY_OVERRIDE_RESOURCES": '{"GPU": 2}'}
    sweep("the same runs, 8 to a trial on two fake GPUs", spec, folder / "packed", runs, fake)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if len(sys.argv) > 1 else 500)
