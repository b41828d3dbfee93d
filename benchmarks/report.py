"""The CPU time of `casa report`, start-up included, over stores of 500 and 5,000 runs.

python benchmarks/report.py

One tiny run is trained for real; the others are copies of it with noise on the scores.
"""

import json
import resource
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from casa_tune.plan import prepare
from casa_tune.store import HISTORY, Store, open_store, run_path
from casa_tune.trial import train_jobs

FORMATS = ("table", "json", "csv", "markdown", "latex", "html")
SEEDS, RATES = 5, 10
TINY = {"recipe": "paper", "model.width": 16, "model.heads": 2, "model.depth": 1}


def filled_store(folder: Path, runs: int) -> Store:
    grid = {
        "train.lr": [float(f"{rate:.2g}") for rate in np.geomspace(1e-4, 1e-2, RATES)],
        "train.steps": list(range(2, 2 + runs // SEEDS // RATES)),
    }
    spec = folder / "large.yaml"
    spec.write_text(json.dumps({"data": "demo", "seeds": SEEDS, "base": TINY, "grid": grid}))
    store = open_store(folder / "store")
    plan = prepare(spec, store)
    real = [job for job in plan.jobs() if job.baseline or job.key == plan.keys[0]]
    model = next(result for result in list(train_jobs(store, real)) if result.key == plan.keys[0])
    files = {name: store.file(model.key, name) for name in model.files}
    history, random = store.history(model.key), np.random.default_rng(0)
    for key in plan.keys:
        val, test = (
            {name: score * random.lognormal(0, 0.1) for name, score in scores.items()}
            for scores in (model.val, model.test)
        )
        store.write_json(run_path(key, HISTORY), history)
        store.save_result(replace(model, key=key, val=val, test=test), files)
    return store


def children_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main() -> None:
    print("runs " + "".join(f"{format:>10}" for format in FORMATS))
    for runs in (500, 5000):
        with tempfile.TemporaryDirectory() as folder:
            store = filled_store(Path(folder), runs)
            command = [sys.executable, "-m", "casa_tune", "report", "large", "--store", store.uri]
            times = []
            for format in FORMATS:
                start = children_seconds()
                subprocess.run([*command, "--format", format], check=True, capture_output=True)
                times.append(children_seconds() - start)
        print(f"{runs:<5}" + "".join(f"{seconds:8.2f} s" for seconds in times))


if __name__ == "__main__":
    main()
