"""How often an interval from 10 subjects holds the value over 28, on real runs.

python benchmarks/intervals.py DATASET [SEEDS]     (about two minutes on golf_2d)

The dataset needs events and more than 30 subjects. All but 28 of them are trained on.
"""

import sys
from dataclasses import replace

import numpy as np

import casa
from casa.data.dataset import Dataset
from casa.metrics import METRICS
from casa.metrics.embedded import Embedded
from casa_tune.reporting.stats import Samples, estimate, freedom_of, jackknife

ARMS = {"base": {}, "no-timeline": {"model.timeline": False}, "no-flip": {"augment.flip": False}}
TESTED, DRAWN, DRAWS = 28, 10, 300


def with_many_tested(dataset: Dataset, random: np.random.Generator) -> Dataset:
    tested = random.choice(sorted({r.subject for r in dataset.recordings}), TESTED, replace=False)
    marked = (
        replace(r, split="test" if r.subject in tested else "train") for r in dataset.recordings
    )
    return replace(dataset, recordings=tuple(marked))


def main(path: str, seeds: str = "5") -> None:
    random = np.random.default_rng(0)
    dataset = with_many_tested(casa.load_dataset(path), random)
    test = [r for r in dataset.recordings if r.split == "test"]
    owners = np.unique([r.subject for r in test], return_inverse=True)[1]
    drawn = np.array([random.permutation(TESTED)[:DRAWN] for _ in range(DRAWS)])
    members = drawn[:, :, None] == owners  # [draw, subject, recording]
    whole = members.any(axis=1)

    def scores(settings: dict, seed: int) -> list[np.ndarray]:
        """On all subjects, on each draw, and on each draw without each of its subjects."""
        model = casa.train(dataset, settings | {"seed": seed})
        embedded = Embedded(model, test, model.config)
        errors = METRICS["event_error"].measure(embedded, embedded)
        without = [errors.over(kept & ~own) for kept, own in zip(whole, members, strict=True)]
        return [errors.over(np.ones((1, len(test)), bool)), errors.over(whole), np.array(without)]

    arms = {
        name: [
            np.array(part)
            for part in zip(*(scores(own, s) for s in range(int(seeds))), strict=True)
        ]
        for name, own in ARMS.items()
    }
    freedom = freedom_of(members.sum(axis=2), DRAWN - 1)
    # A draw is part of the 28, so it lies nearer to them than new people would.
    as_if_new = np.sqrt(TESTED / (TESTED - DRAWN))
    print(f"{'':26}{'over seeds':>16}{'and subjects':>16}{'as if new':>12}")
    for name, parts in arms.items():
        if name != "base":
            parts = [own - base for own, base in zip(parts, arms["base"], strict=True)]
        truth, values, without = parts
        miss = np.abs(values.mean(axis=0) - truth.mean())
        both = Samples.over_seeds(values), Samples(values, jackknife(without), freedom)
        halves = [estimate(samples).half_width() for samples in both]
        cells = "".join(f"{f'{np.mean(miss <= h):.0%}, ± {np.median(h):.2f}':>16}" for h in halves)
        label = "the base score" if name == "base" else f"{name} against base"
        print(f"{label:26}{cells}{np.mean(as_if_new * miss <= halves[1]):12.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
