"""What surrounds the step. It needs only what `casa` itself needs.

    python benchmarks/training.py online      frames a second, after 500 frames of history
    python benchmarks/training.py scaling     a short run on ten times the recordings or frames
    python benchmarks/training.py precision   validation error in float32 and bfloat16, 3 seeds
    python benchmarks/training.py sweep       share of time in steps, 8 runs that share the device
    python benchmarks/training.py host        the CPU's share of a GPU run; needs no GPU

Settings follow as KEY=VALUE, such as train.gpu_kernels=on. `precision` also takes data=PATH.
"""

import statistics
import sys
import time

import casa
from casa.batches.batch import pack
from casa.config import resolve
from casa.data.demo import demo_dataset
from casa.training.loop import drive
from casa.training.run import Run
from casa.training.shapes import Ladder

PENN = {"recipe": "paper", "model.width": 75, "train.steps": 3000}


def online(settings):
    dataset = demo_dataset(recordings=8, frames=100)
    frames = demo_dataset(recordings=1, frames=1200).recordings[0].positions
    for recipe, width in (("paper", 75), ("robust", 60)):
        tiny = {"recipe": recipe, "model.width": width, "train.steps": 20, "train.batch_size": 2}
        stream = casa.train(dataset, tiny | settings).stream(dataset.recordings[0])
        seconds = []
        for frame in frames[:550]:
            started = time.perf_counter()
            stream.push(frame)
            seconds.append(time.perf_counter() - started)
        print(f"{recipe}: {1 / statistics.mean(seconds[500:]):.0f} frames a second")


def scaling(settings):
    casa.train("demo", {"train.steps": 2})  # imports and compiles
    for recordings, frames in ((100, 150), (1000, 150), (100, 1500)):
        dataset = demo_dataset(recordings=recordings, frames=frames)
        started = time.perf_counter()
        casa.train(dataset, {"train.steps": 200, "train.validations": 2} | settings)
        print(f"{recordings} recordings of {frames} frames: {time.perf_counter() - started:.1f} s")


def precision(settings):
    data = settings.pop("data", "demo")
    for name in ("float32", "bfloat16"):
        each = [{"seed": seed, "train.precision": name} | settings for seed in range(3)]
        scores = [casa.train(data, own).info["score"] for own in each]
        print(name, *(f"{score:.2f}" for score in scores), flush=True)


def sweep(settings):
    dataset, started = demo_dataset(recordings=160), time.perf_counter()
    runs = [Run(dataset, resolve(PENN | settings | {"seed": seed})) for seed in range(8)]
    for run, error in drive(runs):
        if error:
            raise error
        if run.done:
            model = run.best()
            casa.evaluate(model, dataset)
            model.to_bytes()
    # Runs step in turn, so one run's time for a step covers a step of each.
    stepping = statistics.median(run.step_seconds * run.steps_done for run in runs)
    seconds = time.perf_counter() - started
    print(f"{seconds:.1f} s, {stepping / seconds:.0%} of it in steps")


def host(settings):
    """The same runs as `sweep`. On a GPU the steps overlap the first figure, but not the second."""
    dataset = demo_dataset(recordings=160)
    run = Run(dataset, resolve(PENN | settings))
    ladder, started = Ladder(run.sampler, tight=False), time.perf_counter()
    for step in range(1000):
        views = run.sampler.draw(step)
        pack(views, ladder.shape(views))
    print(f"drawing and packing a batch: {time.perf_counter() - started:.2f} ms")

    model, made = run.best(), {}

    class Embedded:
        """Each embedding is made once, so that the second pass leaves the network out."""

        config = run.config

        def embed_all(self, recordings, online=False):
            key = tuple((r.name, len(r)) for r in recordings)
            if key not in made:
                made[key] = model.embed_all(recordings)
            return made[key]

    for _ in range(2):
        started = time.perf_counter()
        for _ in range(run.config.train.validations):
            casa.evaluate(Embedded(), dataset, split="validation", metrics=[run.objective])
        casa.evaluate(Embedded(), dataset)
    print(
        f"validating and scoring a run, without the network: {time.perf_counter() - started:.2f} s"
    )


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (online, scaling, precision, sweep, host)}
    if len(sys.argv) < 2 or sys.argv[1] not in measures:
        sys.exit(__doc__)
    measures[sys.argv[1]](dict(pair.split("=", 1) for pair in sys.argv[2:]))
