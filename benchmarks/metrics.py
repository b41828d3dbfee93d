"""The CPU time of every metric, how the total grows with the data, and what sampling changes.

python benchmarks/metrics.py [DATASET [CHECKPOINT]]     (default: generated data of golf_2d's size)
"""

import sys
import time
from collections.abc import Callable, Sequence
from itertools import permutations
from unittest.mock import patch

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import kendalltau

from casa import load_model
from casa.config import resolve
from casa.data import load_dataset
from casa.data.dataset import Dataset, Recording
from casa.data.demo import demo_dataset
from casa.data.splits import split
from casa.metrics import METRICS, sampling
from casa.metrics.embedded import Embedded
from casa.metrics.scoring import evaluate, score, score_splits
from casa.preprocess.normalize import Normalizer

WIDTH = 64
LIMITS = ("MAX_PAIRS", "MAX_QUERIES", "MAX_LOOKUPS", "EXACT_WARP_CELLS")


class RandomFeatures:
    """Embeddings that cost almost nothing, so that the time is the metrics' own."""

    def __init__(self, dataset: Dataset):
        self.config = resolve({"data.validation": 0})
        self.normalizer = Normalizer.for_dataset(dataset, self.config.data)
        inputs = len(dataset.joints) * dataset.dims
        self.weights = np.float32(np.random.default_rng(0).normal(size=(inputs, WIDTH)) / 4)

    def embed_all(self, recordings: Sequence[Recording], online: bool = False) -> list[np.ndarray]:
        return [
            3 * np.tanh(self.normalizer(r).reshape(len(r), -1) @ self.weights) for r in recordings
        ]


def plain_tau(embeddings: Sequence[np.ndarray]) -> float:
    """The definition, with scipy, one ordered pair at a time."""
    matches = (
        cdist(a[::2], b[::2], "sqeuclidean").argmin(axis=1) for a, b in permutations(embeddings, 2)
    )
    taus = [kendalltau(np.arange(len(match)), match).statistic for match in matches]
    return float(np.nan_to_num(taus).mean())


def seconds(function: Callable[..., object], *arguments: object, repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def sampling_errors(dataset: Dataset) -> dict[str, float]:
    """Each sampled score's distance from the exact one, over the width of its interval."""
    model = RandomFeatures(dataset)
    parts = split(dataset, model.config.data)
    [sampled] = score_splits(model, parts.train, [parts.test], model.config)
    with patch.multiple(sampling, **dict.fromkeys(LIMITS, 10**12)):
        [exact] = score_splits(model, parts.train, [parts.test], model.config)
    return {
        name: abs(sampled.scores[name] - exact.scores[name])
        / (4 * np.sqrt((len(own) - 1) * own.var()))
        for name, own in exact.left_out.items()
        if own.var() > 0
    }


def main() -> None:
    dataset = load_dataset(sys.argv[1]) if sys.argv[1:] else demo_dataset(recordings=96, frames=220)
    model = RandomFeatures(dataset)
    print(f"{dataset.name}, embeddings of width {WIDTH}")
    print(f"{'all metrics, first call':32}{seconds(evaluate, model, dataset, repeats=1):7.3f} s")
    print(f"{'all metrics':32}{seconds(evaluate, model, dataset):7.3f} s")
    for path in sys.argv[2:]:
        trained = load_model(path)
        train, *held_out = split(dataset, trained.config.data)
        taken = seconds(score_splits, trained, train, held_out, trained.config)
        print(f"{'all metrics, with the model':32}{taken:7.3f} s")
    for name in METRICS:
        print(f"  {name:30}{seconds(evaluate, model, dataset, None, 'test', [name]):7.3f} s")

    test = Embedded(model, split(dataset, model.config.data).test, model.config)
    plain = seconds(plain_tau, test.embeddings)
    ours = seconds(METRICS["kendall_tau"].measure, test, test)
    print(f"tau alone {ours:.3f} s; with scipy, pair by pair {plain:.3f} s: {plain / ours:.1f}x")

    print("all metrics on generated data (recordings x frames)")
    for recordings, frames in ((8, 20), (100, 80), (1000, 80), (100, 800)):
        generated = demo_dataset(recordings=recordings, frames=frames)
        taken = seconds(evaluate, RandomFeatures(generated), generated, repeats=1)
        print(f"  {f'{recordings} x {frames}':30}{taken:7.3f} s")

    print("one validation of 61 recordings x 2,400 frames")
    long = demo_dataset(recordings=61, frames=2400)
    model = RandomFeatures(long)
    for name in ("event_error", "phase_agreement", "cycle_error"):
        taken = seconds(score, model, [], long.recordings, model.config, [name], repeats=1)
        print(f"  {name:30}{taken:7.3f} s")

    print("the largest error of sampling, in widths of the interval")
    for each in (
        dataset,
        *(demo_dataset(recordings=n, frames=t) for n, t in ((500, 80), (60, 800))),
    ):
        name, error = max(sampling_errors(each).items(), key=lambda item: item[1])
        print(f"  {f'{len(each.recordings)} recordings':30}{error:7.3f}   {name}")


if __name__ == "__main__":
    main()
