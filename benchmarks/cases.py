"""The default recipe beside `pose` and `motion` on generated data unlike the real datasets.

    python benchmarks/cases.py [CASE...]

Prints the test split's event_error for each case, or phase_agreement where steps recur.
"""

import sys
from dataclasses import replace

import numpy as np

import casa
from casa.aligner.baselines import baseline
from casa.data.dataset import Dataset, unnamed
from casa.data.demo import demo_dataset
from casa.metrics.labels import phases_of
from casa.skeleton.structure import mirror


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


def as_routines(choose, seed, dims=3):
    """Each recording is the pieces that `choose(steps, mirrored steps, random)` takes from it.

    A step is (positions, phase). A mirrored step has a phase of its own.
    """
    dataset = demo_dataset(recordings=24, frames=60, idle=0.1, dims=dims, seed=seed)
    sides, flip = list(mirror(dataset.joints)), (1, -1, 1) if dims == 3 else 1

    def change(recording, random):
        phases = phases_of(recording)
        steps = [(recording.positions[phases == phase], phase) for phase in range(1, 6)]
        mirrored = [(positions[:, sides] * flip, phase + 5) for positions, phase in steps]
        pieces = choose(steps, mirrored, random)
        positions = np.concatenate([positions for positions, _ in pieces])
        return replace(
            recording,
            positions=positions + random.normal(0, 0.01, positions.shape),
            phases=np.concatenate([np.full(len(own), phase) for own, phase in pieces]),
            events=None,
        )

    return replace(with_recordings(dataset, change), event_names=())


def repetitions(steps, mirrored, random):
    return steps * random.integers(2, 9)


def alternating(steps, mirrored, random):
    return (steps + mirrored if random.random() < 0.5 else mirrored + steps) * random.integers(1, 4)


def reordered(steps, mirrored, random):
    return [steps[step] for step in random.permutation(5)[:4]]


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
    "2 to 8 repetitions, 2D": lambda: as_routines(repetitions, seed=11, dims=2),
    "left and right in turn": lambda: as_routines(alternating, seed=12),
    "steps in any order, one missing": lambda: as_routines(reordered, seed=13),
}


def main():
    for name in sys.argv[1:] or CASES:
        dataset = CASES[name]()
        model = casa.train(dataset)
        metric = model.info["objective"]
        ours, pose, motion = (
            casa.evaluate(m, dataset, metrics=[metric])[metric]
            for m in (model, *(baseline(own, dataset, model.config) for own in ("pose", "motion")))
        )
        figures = f"robust {ours:6.2f}   pose {pose:6.2f}   motion {motion:6.2f}"
        print(f"{name:32} {metric:16} {figures}   {model.info['found']}", flush=True)


if __name__ == "__main__":
    main()
