"""The CPU time of the paper's step in this checkout and in another, on one thread.

    python benchmarks/against.py OTHER_CHECKOUT [--shapes penn h2o ikea] [--steps 30]

The two take the same steps in turn, each in a process of its own, so that noise hits both alike.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

WARM_UP = 5
STEPPER = """
import sys, time
from step import SHAPES, Run, random_walks, resolve
*size, batch, heads = SHAPES[sys.argv[1]]
settings = {"recipe": "paper", "data.validation": 0, "model.heads": heads, "train.device": "cpu",
    "train.batch_size": batch, "train.steps": 10**6}
settings |= {"augment.angle": False, "augment.vposer": False}
run = Run(random_walks(*size), resolve(settings))
for _ in sys.stdin:
    started = time.process_time()
    run.step()
    print(time.process_time() - started, flush=True)
"""


def stepper(checkout, shape):
    environment = os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", STEPPER, shape]
    return subprocess.Popen(command, cwd=checkout / "benchmarks", env=environment, **pipes)


def seconds(process):
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--shapes", nargs="+", default=["penn", "h2o", "ikea"])
    parser.add_argument("--steps", type=int, default=30)
    args = parser.parse_args()
    for shape in args.shapes:
        here = Path(__file__).resolve().parents[1]
        with stepper(here, shape) as ours, stepper(args.other.resolve(), shape) as theirs:
            turns = [(seconds(ours), seconds(theirs)) for _ in range(WARM_UP + args.steps)]
        new, old = (1000 * sum(each) / args.steps for each in zip(*turns[WARM_UP:], strict=True))
        print(f"{shape:5} here {new:.0f} ms, there {old:.0f} ms: {old / new:.2f}× as fast")
