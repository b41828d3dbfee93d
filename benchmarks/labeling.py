"""How well `casa label` carries events, and whether its confidence finds the bad results.

    python benchmarks/labeling.py DATA [CHECKPOINT] [--split test|train]

Each draw keeps the events of a few training recordings and hides the rest. Errors are those of
the scored split's other recordings: mean distance from the true events, in % of their span.
With `--split train`, test recordings take no part.
"""

import argparse
import dataclasses
from functools import cache

import numpy as np
from scipy.stats import spearmanr

import casa
from casa.aligner.labeling import label
from casa.config import resolve
from casa.data.splits import split


class Remembering:
    """Embeds the recordings once: hiding events does not change an embedding."""

    def __init__(self, model, recordings):
        self._embeddings = cache(lambda: model.embed_all(recordings))

    def embed_all(self, _recordings):
        return self._embeddings()


def measure(model, dataset, train, scored, count, draw):
    kept = {train[i] for i in np.random.default_rng(draw).permutation(len(train))[:count]}
    hidden = [r if r in kept else dataclasses.replace(r, events=None) for r in dataset.recordings]
    labels = label(model, dataclasses.replace(dataset, recordings=tuple(hidden)))
    pairs = [
        (100 * np.abs(one.events - truth.events).mean() / np.ptp(truth.events), one.confidence)
        for one, truth in zip(labels, dataset.recordings, strict=True)
        if truth in scored and truth not in kept
    ]
    errors, confidence = np.array(pairs).T
    ranked, quarter = errors[confidence.argsort()], len(errors) // 4
    correlation = spearmanr(confidence, errors).statistic
    return errors.mean(), ranked[:quarter].mean(), ranked[-quarter:].mean(), correlation


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("checkpoint", nargs="?")
    parser.add_argument("--split", choices=("test", "train"), default="test")
    parser.add_argument("--draws", type=int, default=20)
    options = parser.parse_args()
    dataset = casa.load_dataset(options.data)
    train, _, scored = split(dataset, resolve({"data.validation": 0}).data)
    if options.split == "train":
        dataset, scored = dataclasses.replace(dataset, recordings=train), train
    print("| model | labelled | error | least sure quarter | surest quarter | rank correlation |")
    print("|---|---|---|---|---|---|")
    for name, source in {"pose": "pose", "trained": options.checkpoint}.items():
        model = source and Remembering(casa.load_model(source), dataset.recordings)
        for count in (1, 3, 10) if model else ():
            draws = [measure(model, dataset, train, scored, count, d) for d in range(options.draws)]
            error, unsure, sure, rho = np.mean(draws, axis=0)
            print(f"| {name} | {count} | {error:.1f} | {unsure:.1f} | {sure:.1f} | {rho:.2f} |")


if __name__ == "__main__":
    main()
