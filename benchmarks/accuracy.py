"""The default recipe beside the baselines, on the test split of each dataset.

    python benchmarks/accuracy.py DATA... [--seeds N] [--store DIR]

It is the sweep that `casa run` would make of the default recipe alone, in this one process. It
prints the CPU seconds of a run with all its scores, and then the sweep's report.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import casa_tune
from casa_tune.plan import prepare
from casa_tune.store import open_store
from casa_tune.tally import missing
from casa_tune.trial import train_jobs


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--store", default=folder / "store")
    options = parser.parse_args()
    store = open_store(options.store)
    for path in options.data:
        spec = folder / f"{path.stem}.yaml"
        spec.write_text(f"data: {path.resolve()}\nseeds: {options.seeds}\n")
        seconds = []
        for job in missing(store, prepare(spec, store)):
            started = time.process_time()
            list(train_jobs(store, [job]))
            seconds += [] if job.baseline else [time.process_time() - started]
        if seconds:
            print(f"{path.stem}: {statistics.median(seconds):.1f} CPU seconds a run")
        print(casa_tune.report(path.stem, store=options.store), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
