"""The shipped search beside a grid that is given at least as many training steps.

Both use one seed to explore, then train their best three by validation over three seeds and
choose on the mean. The grid covers heads and learning rate, and leaves the switches on: all
their combinations would cost 32 times as much.

Usage: python benchmarks/search.py [DATA, default demo] [TRIALS, 40] [STEPS, 600] [FIRST SEED, 0]
"""

import json
import math
import sys
import tempfile
from pathlib import Path
from statistics import fmean, stdev

import numpy as np

import casa_tune
from casa_tune.plan import describe
from casa_tune.spec import load_spec
from casa_tune.store import open_store

SEEDS, FINALISTS = 3, 3


def mean_score(store, cell):
    scores = [store.result(key).score for key in cell.keys]
    return math.inf if None in scores else fmean(scores)


def show(name, store, cells, tried, steps):
    best = min(cells, key=lambda cell: mean_score(store, cell))
    test = [store.result(key).test[best.objective] for key in best.keys]
    print(
        f"{name:7}{tried:4} settings, {steps:7,} steps; {best.objective}: validation "
        f"{mean_score(store, best):.2f}, test {fmean(test):.2f} (SD {stdev(test):.2f}); "
        f"{describe(best.changes)}"
    )


def main(folder, data="demo", trials=40, steps=600, first_seed=0):
    store, shipped = open_store(folder / "store"), load_spec("search")
    steps, seeds = int(steps), [int(first_seed) + n for n in range(SEEDS)]
    options = {"data": data, "quick": True, "store": store}
    settings = {"train.steps": steps, "seeds": seeds}

    def run(name, seeds, **sections):
        spec = folder / f"{name}.yaml"
        spec.write_text(json.dumps({"base": shipped.base, **sections}))
        casa_tune.run(spec, settings=settings | {"seeds": seeds}, **options)
        return store.plan(name).cells

    casa_tune.run("search", settings=settings | {"search.trials": trials}, **options)
    search = store.plan("search")
    cost = sum(trial["steps"] for trial in search.search["trials"])

    heads = shipped.space["model.heads"]["choice"]
    rates = np.geomspace(*shipped.space["train.lr"]["log"], math.ceil(cost / steps / len(heads)))
    rates = [float(f"{rate:.2g}") for rate in rates]
    grid = run("grid", seeds[:1], grid={"model.heads": heads, "train.lr": rates})
    best = sorted(grid, key=lambda cell: mean_score(store, cell))[:FINALISTS]
    finalists = run("finalists", seeds, arms={cell.arm: cell.changes for cell in best})

    show("search", store, search.cells[1:], len(search.search["trials"]), cost)
    show("grid", store, finalists[1:], len(grid), len(grid) * steps)
    show("base", store, search.cells[:1], 1, 0)
    print("importances:", {k: round(v, 2) for k, v in search.search["importances"].items()})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
