"""From stored results to samples: each seed's scores, as the mean over actions and folds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from casa.metrics.groups import FEWEST_SUBJECTS
from casa_tune.reporting.stats import Samples, freedom_of, jackknife, mean_of_known
from casa_tune.store.breakdown import changes_in
from casa_tune.store.records import Result

SPLITS = ("test", "val")
Results = Mapping[str, Result]
Keys = Sequence[Sequence[Sequence[str]]]
"""[row][seed][part]. A part is an action or a fold; the folds of one action stand together."""


@dataclass(frozen=True)
class Coverage:
    """What a table's intervals cover on the test split."""

    unit: Literal["subjects", "recordings", "seeds"] = "seeds"
    """Besides the seeds; or the seeds alone."""
    count: int = 0
    by_fold: bool = False
    """A fold has too few to leave them out one by one, so whole folds are left out."""
    outdated: bool = False
    """Seeds alone, since a result was stored without the scores that subjects need."""


def state_of(keys: Sequence[str], results: Results) -> str:
    """A seed has finished when it has in every action and fold."""
    states = (results[key].state if key in results else "missing" for key in keys)
    return next((state for state in states if state != "finished"), "finished")


def coverage_of(keys: Keys, results: Results, folds: int) -> Coverage:
    whole = [seed for row in keys for seed in row if state_of(seed, results) == "finished"]
    if not whole:
        return Coverage("subjects")
    if not all(results[key].left_out for seed in whole for key in seed):
        return Coverage(outdated=True)
    tested = max(whole, key=lambda seed: results[seed[0]].left_out["test"]["count"])
    parts = [results[key].left_out["test"] for key in tested]
    actions = [parts[start : start + folds] for start in range(0, len(parts), folds)]
    named = [sum(part["subjects"] for part in action) for action in actions]
    few = any(part["unit"] != "subjects" for part in parts)
    if min(named) < FEWEST_SUBJECTS:
        tiny = folds > 1 and any(len(part["groups"]) < 3 for part in parts)
        return Coverage("recordings", sum(sum(part["sizes"]) for part in parts), tiny)
    people = {name for part in parts for name in part["groups"] if not few}
    return Coverage("subjects", max(*named, len(people)), by_fold=few)


def pooled(
    keys: Keys, results: Results, names: Sequence[str], folds: int, coverage: Coverage
) -> Samples:
    """Samples of the shape [row, test or validation, metric]."""
    scores = np.full((len(keys[0]), len(keys), len(keys[0][0]), 2, len(names)), np.nan)
    alike: dict[tuple[Any, ...], list[tuple[int, int, dict[str, Any]]]] = defaultdict(list)
    for row, seeds in enumerate(keys):
        for seed, own in enumerate(seeds):
            if state_of(own, results) != "finished":
                continue
            for part, result in enumerate(results[key] for key in own):
                both = (result.test, result.val)
                scores[seed, row, part] = [[*map(split.get, names)] for split in both]
                for split, entry in enumerate(map(result.left_out.get, SPLITS)):
                    if entry and entry["metrics"] and not (coverage.by_fold and split == 0):
                        form = (*entry["groups"], *entry["sizes"], *entry["metrics"])
                        alike[part, split, *form].append((seed, row, entry))
    scores[np.isinf(scores)] = np.nan
    values = mean_of_known(scores, axis=2)
    if coverage.unit == "seeds":
        return Samples.over_seeds(values)

    labels = dict.fromkeys(name for runs in alike.values() for name in runs[0][2]["groups"])
    sums = _Sums(values.shape, list(labels), max(folds, 1))
    known = np.isfinite(scores)
    weights = known / np.maximum(known.sum(axis=2, keepdims=True), 1)
    for (part, split, *_), runs in alike.items():
        sums.add_groups(runs, split, names, weights[:, :, part, split])
    if coverage.by_fold:
        sums.add_folds(scores[:, :, :, 0], folds)
    return sums.samples(values)


class _Sums:
    """The parts' shifts, added up by group, so that a person in several actions counts once."""

    def __init__(self, shape: tuple[int, ...], labels: list[str], fewest: int) -> None:
        self.places = {label: place for place, label in enumerate(labels)}
        self.shifts, self.shares = np.zeros((2, *shape, max(len(labels), fewest)))
        self.covered, self.contrasts = np.zeros((2, *shape))

    def add_groups(
        self,
        runs: Sequence[tuple[int, int, dict[str, Any]]],
        split: int,
        names: Sequence[str],
        weights: np.ndarray,
    ) -> None:
        """Add (seed, row, entry) of one part, whose entries have the same groups and metrics."""
        seeds, rows, entries = zip(*runs, strict=True)
        first = entries[0]
        shown = [index for index, name in enumerate(first["metrics"]) if name in names]
        metrics = np.array([names.index(first["metrics"][index]) for index in shown], dtype=int)
        changes = changes_in(entries)[:, shown]
        shifts = jackknife(changes)
        usable = np.isfinite(shifts[..., :1])
        sizes = np.isfinite(changes) * usable * np.array(first["sizes"])
        seed, row = np.array(seeds)[:, None], np.array(rows)[:, None]
        weight = weights[seed, row, metrics][..., None] * usable
        groups = [self.places[label] for label in first["groups"]]
        at = (seed[..., None], row[..., None], split, metrics[:, None], groups)
        self.shifts[at] += weight * np.where(usable, shifts, 0)
        self.shares[at] += weight * sizes / np.maximum(sizes.sum(axis=-1, keepdims=True), 1)
        self.covered[seed, row, split, metrics] += weight[..., 0]
        self.contrasts[seed, row, split, metrics] += np.maximum((sizes > 0).sum(axis=-1) - 1, 0)

    def add_folds(self, scores: np.ndarray, folds: int) -> None:
        """Take each fold of the test `scores` [seed, row, part, metric] as one group."""
        by_action = scores.reshape(*scores.shape[:2], -1, folds, scores.shape[-1])
        by_fold = np.moveaxis(mean_of_known(by_action, axis=2), 2, -1)
        known = np.isfinite(by_fold)
        count = known.sum(axis=-1)
        others = np.nansum(by_fold, axis=-1, keepdims=True) - by_fold
        self.shifts[:, :, 0, :, :folds] = jackknife(others / np.maximum(count - 1, 1)[..., None])
        self.shares[:, :, 0, :, :folds] = known
        self.covered[:, :, 0], self.contrasts[:, :, 0] = count > 1, count - 1

    def samples(self, values: np.ndarray) -> Samples:
        """A part that is too small to leave anything out is taken to vary as the others do."""
        self.shifts /= np.sqrt(np.where(self.covered > 0, self.covered, np.nan))[..., None]
        freedom = freedom_of(self.shares.max(axis=0), self.contrasts.max(axis=0))
        return Samples(values, self.shifts, freedom)
