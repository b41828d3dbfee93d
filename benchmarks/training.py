"""What surrounds the step. It needs only what `casa` itself needs.

    python benchmarks/training.py online      frames a second, after 500 frames of history
    python benchmarks/training.py scaling     a short run on ten times the recordings or frames
    python benchmarks/training.py precision   validation error in float32 and bfloat16, 3 seeds

Settings follow as KEY=VALUE, such as train.device=cpu. `precision` also takes data=PATH.
"""

import statistics
import sys
import time

import casa
from casa.data.demo import demo_dataset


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


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (online, scaling, precision)}
    if len(sys.argv) < 2 or sys.argv[1] not in measures:
        sys.exit(__doc__)
    measures[sys.argv[1]](dict(pair.split("=", 1) for pair in sys.argv[2:]))
