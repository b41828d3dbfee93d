"""The CPU seconds of the commands that read a store, on a small plan and a large one.

    python benchmarks/commands.py DATA [RUNS ...]

One short run is trained, and its result is stored again for every run of ten arms.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import casa_tune
from casa_tune.plan import prepare
from casa_tune.store import open_store
from casa_tune.store.breakdown import RECORDINGS
from casa_tune.trial import train_jobs

ARMS = 10
COMMANDS = (
    "run SPEC --dry-run",
    "run SPEC --dry-run --reuse",
    "list",
    "show SPEC --seed 1",
    "report SPEC",
    "results SPEC",
    "results SPEC --by recording",
    "clean --dry-run",
)
CALLS = {
    "casa_tune.report": lambda spec, store: str(casa_tune.report(spec, store)),
    "casa_tune.results": lambda spec, store: casa_tune.results(spec, store=store),
}


def filled(folder, data, runs):
    spec, store = folder / f"runs-{runs}.yaml", open_store(folder / f"store-{runs}")
    grid = {"train.lr": [0.001 * (1 + arm) for arm in range(ARMS)]}
    base = {"train.steps": 4, "train.validations": 1}
    spec.write_text(json.dumps({"data": data, "seeds": runs // ARMS, "base": base, "grid": grid}))
    jobs = [job for job in prepare(spec, store).jobs() if not job.baseline]
    [first] = train_jobs(store, jobs[:1])
    files = {RECORDINGS: store.file(first.key, RECORDINGS)}
    for number, job in enumerate(jobs[1:]):
        test = {name: value and value + number % 7 / 100 for name, value in first.test.items()}
        store.save_result(replace(first, key=job.key, test=test), files)
    return spec, store


def of_children():
    return sum(os.times()[2:4])


def main(data, sizes):
    rows = {name: [] for name in (*COMMANDS, *CALLS)}
    with tempfile.TemporaryDirectory() as scratch:
        for runs in sizes:
            spec, store = filled(Path(scratch), data, runs)
            for command in COMMANDS:
                words = [str(spec) if word == "SPEC" else word for word in command.split()]
                line = [sys.executable, "-m", "casa_tune", *words, "--store", store.uri]
                before = of_children()
                subprocess.run(line, check=True, capture_output=True)
                rows[command].append(of_children() - before)
            for name, call in CALLS.items():
                call(spec, store)  # imports
                before = time.process_time()
                call(spec, store)
                rows[name].append(time.process_time() - before)
    print(f"{'runs':30}", *(f"{runs:7}" for runs in sizes))
    for name, seconds in rows.items():
        print(f"{name:30}", *(f"{each:7.2f}" for each in seconds))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(str(Path(sys.argv[1]).resolve()), [int(n) for n in sys.argv[2:]] or [20, 2000])
