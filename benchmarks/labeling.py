"""How well `casa label` carries events, and whether it knows when they are not there.

    python benchmarks/labeling.py DATA [MODEL...] [--split test|train]

Each draw keeps the events of a few training recordings and hides the rest. Errors are those of
the scored split's other recordings: mean distance from the true events, in % of their span, over
the events that are filled in. With `--split train`, test recordings take no part.

The second table labels spoiled copies of the scored recordings, with no whole one beside them. It
gives the share of the events that a copy lacks which stay empty, and in brackets the share of
those that it has which are filled in.
"""

import argparse
from dataclasses import replace

import numpy as np
from scipy.stats import spearmanr

import casa
from casa.aligner.baselines import BASELINES, baseline
from casa.aligner.labeling import label
from casa.config import resolve
from casa.data.splits import split

COUNTS = (1, 3, 10)


class Remembering:
    """Embeds each recording once: hiding labels does not change an embedding."""

    def __init__(self, model):
        self._model, self._known = model, {}
        self.normalizer = model.normalizer
        self.unplaced, self.normalizer_for = model.unplaced, model.normalizer_for

    def embed_all(self, recordings):
        keys = [hash(recording.positions.tobytes()) for recording in recordings]
        for key, recording in zip(keys, recordings, strict=True):
            if key not in self._known:
                self._known[key] = self._model.embed(recording)
        return [self._known[key] for key in keys]


def open_model(source, dataset):
    own = baseline(source, dataset, resolve()) if source in BASELINES else casa.load_model(source)
    return Remembering(own)


def parts(dataset, scored):
    train, _, test = split(dataset, resolve({"data.validation": 0}).data)
    return train, test if scored == "test" else train


def cut(recording, start, stop):
    events = recording.events - start
    events = np.where((events >= 0) & (events < stop - start), events, -1)
    return replace(recording, positions=recording.positions[start:stop], events=events)


def somewhere(recording, random):
    return random.integers(recording.events[1], recording.events[-2] + 1)


def motionless(recording, random):
    """One pose, with a tracker's jitter."""
    pose = recording.positions[random.integers(len(recording))]
    jitter = random.normal(0, 0.005 * np.nanstd(pose), (90, *pose.shape))
    return replace(recording, positions=pose + jitter, events=None)


def noise(recording, random):
    positions = random.normal(size=recording.positions.shape)
    return replace(recording, positions=positions, events=None)


SPOILED = {
    "cut at the middle event": lambda r, _: cut(r, 0, r.events[len(r.events) // 2 - 1] + 1),
    "end cut off": lambda r, random: cut(r, 0, somewhere(r, random)),
    "start cut off": lambda r, random: cut(r, somewhere(r, random), len(r)),
    "motionless": motionless,
    "noise": noise,
}


def labelled(model, dataset, kept, others):
    hidden = [replace(r, events=None) for r in others]
    return label(model, replace(dataset, recordings=(*kept, *hidden)))[len(kept) :]


def draw_of(train, count, draw):
    return [train[i] for i in np.random.default_rng(draw).permutation(len(train))[:count]]


def accuracy(model, dataset, kept, everyone, scored):
    others = [r for r in everyone if r not in kept]
    pairs = zip(labelled(model, dataset, kept, others), others, strict=True)
    pairs = [(one, truth) for one, truth in pairs if truth in scored]
    filled = 100 * np.mean([one.events >= 0 for one, _ in pairs])
    errors, confidence = np.array(
        [
            (100 * np.abs(one.events - r.events)[found].mean() / np.ptp(r.events), one.confidence)
            for one, r in pairs
            if (found := one.events >= 0).any()
        ]
    ).T
    ranked, quarter = errors[confidence.argsort()], len(errors) // 4
    correlation = spearmanr(confidence, errors).statistic
    return filled, errors.mean(), ranked[:quarter].mean(), ranked[-quarter:].mean(), correlation


def absence(model, dataset, kept, scored, spoil):
    copies = [spoil(r, np.random.default_rng(n)) for n, r in enumerate(scored) if r not in kept]
    found = np.array([one.events >= 0 for one in labelled(model, dataset, kept, copies)])
    has = np.array(
        [
            own & False if r.events is None else r.events >= 0
            for own, r in zip(found, copies, strict=True)
        ]
    )
    return 100 * np.mean(~found[~has]), 100 * np.mean(found[has]) if has.any() else np.nan


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("models", nargs="*", default=["pose"])
    parser.add_argument("--split", choices=("test", "train"), default="test")
    parser.add_argument("--draws", type=int, default=20)
    options = parser.parse_args()
    dataset = casa.load_dataset(options.data)
    train, scored = parts(dataset, options.split)
    everyone = dataset.recordings if options.split == "test" else train
    models = {source: open_model(source, dataset) for source in options.models}
    rows = [
        (f"| {name} | {count} |", model, [draw_of(train, count, d) for d in range(options.draws)])
        for name, model in models.items()
        for count in COUNTS
    ]
    print("| model | labelled | filled in | error | least sure quarter | surest | correlation |")
    for title, model, draws in rows:
        means = np.mean([accuracy(model, dataset, kept, everyone, scored) for kept in draws], 0)
        print(title, "{:.1f} | {:.1f} | {:.1f} | {:.1f} | {:.2f} |".format(*means), flush=True)
    print("\n| model | labelled |", *(f"{name} |" for name in SPOILED))
    for title, model, draws in rows:
        cells = [
            np.mean([absence(model, dataset, kept, scored, spoil) for kept in draws], 0)
            for spoil in SPOILED.values()
        ]
        texts = (f"{empty:.0f}" + f" ({filled:.0f})" * bool(filled >= 0) for empty, filled in cells)
        print(title, *(f"{text} |" for text in texts), flush=True)


if __name__ == "__main__":
    main()
