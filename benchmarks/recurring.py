"""How well `casa label` carries events that recur, or steps.

    python benchmarks/recurring.py DATA [MODEL...] [--split test|train] [--labelled N]

Each draw keeps the labels of a few training recordings, and the scored split's other recordings
are labelled. A mark is found if one of its kind lies within 50 ms; the error is that of the found
ones, and extra marks are those that found none. A dataset of events is scored on clips that join
three recordings, where a mark must lie within 10% of the action's span. A dataset of phases alone
is scored on its frames, and on the number of steps for each true one.
"""

import argparse
from dataclasses import replace

import numpy as np
from labeling import open_model, parts

import casa
from casa.aligner.labeling import label, layout_for


def joined(recordings):
    """One clip of several recordings, with their events as marks."""
    starts = np.cumsum([0, *map(len, recordings)])
    marks = [
        (start + frame, kind)
        for start, recording in zip(starts, recordings, strict=False)
        for kind, frame in enumerate(recording.events)
    ]
    positions = np.concatenate([recording.positions for recording in recordings])
    name = "+".join(recording.name for recording in recordings)
    return replace(recordings[0], name=name, positions=positions, events=None, marks=marks)


def thrice(recordings):
    """Each recording three times over, at its own tempo and at two others."""
    for recording in recordings:
        copies = []
        for speed in (1, 0.8, 1.25):
            frames = np.arange(0, len(recording), speed).astype(int)
            events = np.searchsorted(frames, recording.events).clip(max=len(frames) - 1)
            copies.append(replace(recording, positions=recording.positions[frames], events=events))
        yield joined(copies), 0.1 * np.ptp(recording.events)


def mark_scores(labels, truths, names):
    errors, extra, total = [], 0, 0
    for one, (truth, tolerance) in zip(labels, truths, strict=True):
        left = list(one.findings)
        total += len(truth.marks)
        for frame, kind in truth.marks:
            near = [(abs(f.start - frame), f) for f in left if f.name == names[kind]]
            if near and min(near)[0] <= tolerance:
                errors.append(1000 * min(near)[0] / truth.fps)
                left.remove(min(near)[1])
        extra += len(left)
    count = sum(len(one.findings) for one in labels)
    return {
        "found, %": 100 * len(errors) / total,
        "error, ms": np.mean(errors),
        "extra, %": 100 * extra / total,
        "marks for each true one": count / total,
    }


def step_scores(labels, truths, names):
    right, steps = [], []
    for one, (truth, _) in zip(labels, truths, strict=True):
        phases = np.full(len(truth), -1)
        for step in one.findings:
            phases[step.start : step.end + 1] = names.index(step.name)
        right.append(np.mean(phases == truth.phases))
        steps.append(len(one.findings) / (1 + np.count_nonzero(np.diff(truth.phases))))
    return {"frames right, %": 100 * np.mean(right), "steps for each true one": np.mean(steps)}


def measure(model, dataset, train, scored, count, draw):
    kept = [train[i] for i in np.random.default_rng(draw).permutation(len(train))[:count]]
    subjects = {recording.subject for recording in kept} - {None}
    scored = [r for r in scored if r not in kept and r.subject not in subjects]
    kind, names = layout_for(dataset)
    if kind == "events":
        kept, truths = [joined([r]) for r in kept], list(thrice(scored))
        dataset = replace(dataset, mark_names=names, event_names=())
    else:
        truths = [(recording, 0.05 * recording.fps) for recording in scored]
    hidden = [replace(truth, marks=None, phases=None) for truth, _ in truths]
    labels = label(model, replace(dataset, recordings=(*kept, *hidden)))[count:]
    return (step_scores if kind == "phases" else mark_scores)(labels, truths, names)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("models", nargs="*", default=["motion"])
    parser.add_argument("--split", choices=("test", "train"), default="test")
    parser.add_argument("--labelled", type=int, nargs="+", default=[1, 3])
    parser.add_argument("--draws", type=int, default=10)
    options = parser.parse_args()
    dataset = casa.load_dataset(options.data)
    train, scored = parts(dataset, options.split)
    for source in options.models:
        model = open_model(source, dataset)
        for count in options.labelled:
            draws = [measure(model, dataset, train, scored, count, d) for d in range(options.draws)]
            means = (f"{key} {np.mean([draw[key] for draw in draws]):.2f}" for key in draws[0])
            print(f"{source}, {count} labelled:", "; ".join(means), flush=True)


if __name__ == "__main__":
    main()
