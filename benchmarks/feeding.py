"""What the thread that feeds a GPU spends on a run. It needs no GPU, and measures none.

    python benchmarks/feeding.py DATA [--runs 8]

A GPU trial's own code trains default runs into a store, with CUDA replaced by the tests'
stand-ins: replaying a graph does nothing. The two steps that each capture takes are computed on
this thread, which costs more than queueing them would. Times are CPU seconds.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest
import torch
from step import SHAPES, paper_settings, random_walks

from casa.config import resolve
from casa.devices.helpers import Helpers
from casa.training.run import Run
from casa_tune.plan import prepare
from casa_tune.store import open_store
from casa_tune.store.records import Result
from casa_tune.trial.group import work

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import fake_cuda


def clocks():
    """Of this thread, of its process, and of the helpers."""
    helpers = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
    replaced = sum(psutil.Process().cpu_times()[2:4])
    return time.thread_time(), time.process_time(), helpers + replaced


def default_runs(data, runs, folder, gpu):
    spec = folder / "feeding.yaml"
    settings = {"data": str(data.resolve()), "seeds": runs + 1, "base": {"train.device": "cpu"}}
    spec.write_text(json.dumps(settings))
    store = open_store(folder / "store")
    first, *jobs = (job for job in prepare(spec, store).jobs() if not job.baseline)
    with closing(Helpers(1)) as helpers:
        list(work(store, [first], 1, helpers=helpers))  # imports, compiles and reads the data
        before, captures = clocks(), gpu.captures
        events = list(work(store, jobs, 16, helpers=helpers))
        thread, process, helped = ((b - a) / runs for a, b in zip(before, clocks(), strict=True))
    assert [each.state for each in events if isinstance(each, Result)] == ["finished"] * runs
    print(
        f"a default run: stepping thread {thread:.2f} s, other threads {process - thread:.2f} s, "
        f"helpers {helped:.1f} s, {(gpu.captures - captures) / runs:.1f} captures"
    )


def penn_step(gpu):
    settings = paper_settings("penn") | {"train.device": "cpu"}
    run, seconds = Run(random_walks(*SHAPES["penn"][:4]), resolve(settings)), []
    for _ in range(1000):
        started, captures = time.thread_time(), gpu.captures
        run.step()
        if gpu.captures == captures:
            seconds.append(time.thread_time() - started)
    print(f"the paper's penn step: stepping thread {1000 * sum(seconds) / len(seconds):.2f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=8)
    args = parser.parse_args()
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as scratch:
        fake = fake_cuda.install(patch, lag=0, computes=False)
        default_runs(args.data, args.runs, Path(scratch), fake)
        penn_step(fake)
