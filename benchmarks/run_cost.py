"""The CPU seconds of a whole default run on one thread, and of one validation of long recordings.

    python benchmarks/run_cost.py DATA

It also runs on casa 0.2.0: put that checkout's packages on PYTHONPATH.
"""

import json
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import torch

import casa
from casa.config import resolve
from casa.data.demo import demo_dataset
from casa.training.run import Run
from casa_tune.plan import prepare
from casa_tune.store import open_store
from casa_tune.trial import train_jobs


def default_runs(data, folder):
    spec, store = folder / "cost.yaml", open_store(folder / "store")
    spec.write_text(json.dumps({"data": str(Path(data).resolve()), "seeds": 3}))
    times = []  # the first also pays for imports
    for job in (job for job in prepare(spec, store).jobs() if not job.baseline):
        started = time.process_time()
        list(train_jobs(store, [job]))
        times.append(time.process_time() - started)
    return statistics.mean(times[1:])


def steps_alone(data):
    """The same run's steps, with the usual time for those that validate."""
    run, times = Run(casa.load_dataset(data), resolve({"seed": 1})), []
    while not run.done:
        started = time.process_time()
        run.step()
        times.append(time.process_time() - started)
    validated = [entry["step"] - 1 for entry in run.history if f"val/{run.objective}" in entry]
    return sum(times) - sum(times[step] - statistics.median(times) for step in validated)


def long_validation():
    """IKEA ASM's size, with the paper's model."""
    dataset = demo_dataset(recordings=61, frames=2400)
    recordings = tuple(replace(each, split="train") for each in dataset.recordings)
    settings = {"recipe": "paper", "data.validation": 0, "train.steps": 1, "train.batch_size": 1}
    run = Run(replace(dataset, recordings=recordings), resolve(settings))
    started = time.process_time()
    run.step()
    print(f"one validation of 61 × 2,400 frames: {time.process_time() - started:.1f} s")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        whole = default_runs(sys.argv[1], Path(scratch))
    rest = whole - steps_alone(sys.argv[1])
    print(f"a default run: {whole:.1f} s, of which validating and scoring take {rest:.1f} s")
    long_validation()
