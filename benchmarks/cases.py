"""The default recipe beside `pose` on generated data unlike the real datasets.

    python benchmarks/cases.py [CASE...]

Prints the test split's event_error for each case.
"""

import sys
from dataclasses import replace

import numpy as np

import casa
from casa.aligner.baselines import baseline
from casa.data.dataset import Dataset, unnamed
from casa.data.demo import demo_dataset


def with_recordings(dataset, change):
    random = np.random.default_rng(0)
    return replace(dataset, recordings=tuple(change(r, random) for r in dataset.recordings))


def with_pauses(dataset):
    """Each recording holds still after its second and fourth event, for up to 900 frames."""

    def change(recording, random):
        repeats = np.ones(len(recording), int)
        middles = (recording.events[[1, 3]] + recording.events[[2, 4]]) // 2
        repeats[middles] += random.integers(0, 900, 2)
        positions = np.repeat(recording.positions, repeats, 0)
        positions = positions + random.normal(0, 0.01, positions.shape)
        return replace(
            recording, positions=positions, events=repeats.cumsum()[recording.events] - 1
        )

    return with_recordings(dataset, change)


def with_mixed_rates(dataset):
    """Keeps every first, second or fourth frame."""

    def change(recording, random):
        step = random.choice([1, 2, 4])
        kept = {"positions": recording.positions[::step], "events": recording.events // step}
        return replace(recording, **kept, fps=recording.fps / step)

    return with_recordings(dataset, change)


def as_markers(dataset, joints):
    """A few unnamed points in millimetres: no torso, no sides and no tree."""
    names = unnamed(len(joints))
    kept = [dataset.joints.index(joint) for joint in joints]
    recordings = tuple(
        replace(r, positions=1000 * r.positions[:, kept], joints=names, parents=None)
        for r in dataset.recordings
    )
    return Dataset("markers", recordings, names, event_names=dataset.event_names)


CASES = {
    "20 recordings, 2D": lambda: demo_dataset(recordings=20, dims=2, seed=3),
    "1,200 frames, 90% waiting": lambda: demo_dataset(
        recordings=24, frames=1200, idle=0.9, seed=10
    ),
    "4,000 frames, 97% waiting, 2D": lambda: demo_dataset(
        recordings=20, frames=4000, idle=0.97, dims=2, seed=20
    ),
    "long pauses between steps": lambda: with_pauses(
        demo_dataset(recordings=32, frames=240, idle=0.2, seed=5)
    ),
    "30, 60 and 120 fps": lambda: with_mixed_rates(demo_dataset(frames=320, fps=120, seed=6)),
    "10 fps": lambda: demo_dataset(frames=30, fps=10, seed=7),
    "one leg": lambda: as_markers(demo_dataset(seed=8), ["left_hip", "left_knee", "left_ankle"]),
    "5 cm of noise": lambda: demo_dataset(noise=0.05, seed=9),
}


def main():
    for name in sys.argv[1:] or CASES:
        dataset = CASES[name]()
        model = casa.train(dataset)
        ours, pose = (
            casa.evaluate(m, dataset, metrics=["event_error"])["event_error"]
            for m in (model, baseline("pose", dataset, model.config))
        )
        print(f"{name:30} robust {ours:6.2f}   pose {pose:7.2f}", flush=True)


if __name__ == "__main__":
    main()
