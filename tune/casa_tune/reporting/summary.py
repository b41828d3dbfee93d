"""From a plan and its results to the figures of a report."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from casa.errors import InputError
from casa.metrics import METRICS, Scale
from casa_tune.reporting.model import Contrast, Effect, Figures, Report, Row, Section
from casa_tune.reporting.pooling import Coverage, Results, coverage_of, pooled, state_of
from casa_tune.reporting.stats import Estimate, Interval, Samples, estimate, mean_of_known
from casa_tune.reporting.verdicts import MARGIN_SHARE, Finding, findings
from casa_tune.store import EMBEDDINGS, Store
from casa_tune.store.records import OLD_ID, Cell, Plan

INTERVALS = ("subjects", "seeds")
TEST, VALIDATION = 0, 1
Arm = Sequence[Cell]  # an arm's cell in each action and fold that a section covers


def summarize(store: Store, plan: Plan, intervals: str = "subjects") -> Report:
    if intervals not in INTERVALS:
        raise InputError(f"unknown intervals {intervals!r}; use {' or '.join(INTERVALS)}")
    results = store.results([*plan.keys, *plan.baseline_keys])
    datasets: dict[str, dict[str | None, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in plan.compared:
        datasets[cell.dataset][cell.action].append(cell)
    groups = []
    for actions in datasets.values():
        if len(actions) > 1:
            groups.append([cell for cells in actions.values() for cell in cells])
        groups += actions.values()
    sections = [_Summary(plan, cells, results, intervals).section() for cells in groups]
    return Report(plans=[plan], sections=sections, results=results)


class _Summary:
    """One section in the making. Its samples hold the arms, and after them the baselines."""

    def __init__(self, plan: Plan, cells: Sequence[Cell], results: Results, intervals: str):
        by_name = defaultdict(list)
        for cell in cells:
            by_name[cell.arm].append(cell)
        self.plan, self.results, self.arms = plan, results, list(by_name.values())
        self.scales: dict[str, Scale] = {**METRICS}
        self.scales |= {name: cells[0].scale_of(name) for name in cells[0].scales}
        objectives = list(dict.fromkeys(cell.objective for cell in cells))
        # Actions differ in their objective only where some have no labels.
        unlabelled = (name for name in objectives if not METRICS[name].needs_labels)
        self.objective = objectives[0] if len(objectives) == 1 else next(unlabelled, "match_error")
        self.scale = self.scales[self.objective]

        self.keys = [list(zip(*(cell.keys for cell in arm), strict=True)) for arm in self.arms]
        self.baselines: dict[tuple[str, tuple[str, ...]], Arm] = {}
        for name in cells[0].baselines:
            for arm in self.arms:
                self.baselines.setdefault(_baseline(name, arm), arm)
        folds = plan.folds or 1
        self.coverage = (
            Coverage() if intervals == "seeds" else coverage_of(self.keys, results, folds)
        )
        every = self.keys + [[keys] * len(plan.seeds) for _, keys in self.baselines]
        self.samples = pooled(every, results, list(self.scales), folds, self.coverage)
        self.tested = self.samples[:, TEST, list(self.scales).index(self.objective)]

    def section(self) -> Section:
        first, rows = self.arms[0][0], self._rows()
        actions = len({cell.action for cell in self.arms[0]})
        best = self._best(rows)
        return Section(
            plan=self.plan,
            dataset=first.dataset,
            action=first.action if actions == 1 else None,
            actions=actions,
            objective=self.objective,
            scales=self.scales,
            coverage=self.coverage,
            rows=rows,
            baselines=self._baseline_rows(),
            effects=self._effects(),
            best=None if best is None else rows[best],
            against_pose=None if best is None else self._against_pose(best),
        )

    def _rows(self) -> list[Row]:
        arms, keys = self.arms, self.keys
        states = [[state_of(seed, self.results) for seed in own] for own in keys]
        places = {arm[0].arm: index for index, arm in enumerate(arms)}
        references = [places.get(arm[0].reference or "", i) for i, arm in enumerate(arms)]
        own = self.samples[: len(arms)]
        means = self._by_metric(estimate(own))
        changes = self._by_metric(estimate(own - self.samples[references]))
        differences = self.tested[: len(arms)] - self.tested[references]
        judged = [i for i, other in enumerate(references) if not self._same(keys[i], keys[other])]
        verdicts = self._judge(differences[judged], self.tested[references][judged])
        found = dict(zip(judged, verdicts, strict=True))

        rows = []
        for index, (arm, other) in enumerate(zip(arms, references, strict=True)):
            counts, compared = Counter(states[index]), other != index
            both = zip(states[index], states[other], strict=True)
            by_seed = differences.values[:, index]
            test, validation = (
                Figures(means[index][split], changes[index][split] if compared else {})
                for split in (TEST, VALIDATION)
            )
            rows.append(
                Row(
                    arm=arm[0].arm,
                    cells=arm,
                    test=test,
                    validation=validation,
                    seeds=counts.pop("finished", 0),
                    unfinished=dict(counts),
                    reference=arm[0].reference if compared else None,
                    paired=sum(a == b == "finished" for a, b in both) if compared else 0,
                    by_seed=by_seed[np.isfinite(by_seed)].tolist() if compared else [],
                    twin=compared and index not in found,
                    finding=found.get(index, Finding()),
                )
            )
        return rows

    def _same(self, own: Sequence[tuple[str, ...]], other: Sequence[tuple[str, ...]]) -> bool:
        """Different settings can train one model, as when the recipe finds that no flip fits."""

        def outcome(key: str) -> object:
            result = self.results.get(key)
            embeddings = result and result.files.get(EMBEDDINGS)
            return (embeddings, result.test) if result and embeddings else key

        pairs = zip(chain(*own), chain(*other), strict=False)
        return all(outcome(mine) == outcome(theirs) for mine, theirs in pairs)

    def _by_metric(self, estimated: Estimate) -> list[list[dict[str, Interval]]]:
        """Intervals as [row][split][metric name]."""
        found = iter(estimated.intervals())
        rows, splits, _ = estimated.mean.shape
        return [
            [dict(zip(self.scales, found, strict=False)) for _ in range(splits)]
            for _ in range(rows)
        ]

    def _judge(self, differences: Samples, references: Samples) -> list[Finding]:
        margins: np.ndarray | float = np.nan
        if self.plan.margin is not None:
            margins = self.plan.margin
        elif self.scale.perfect is not None and self._knows_margins:
            margins = MARGIN_SHARE * np.abs(mean_of_known(references.values) - self.scale.perfect)
        return findings(estimate(differences), self.scale.loss(1), margins, self.coverage.count)

    @cached_property
    def _knows_margins(self) -> bool:
        """What an earlier release stored keeps its verdicts."""
        return self.plan.id != OLD_ID

    def _best(self, rows: Sequence[Row]) -> int | None:
        """An arm that lost seeds has a mean of its survivors, so it ranks behind the others."""
        ranked = [
            (bool(row.unfinished.keys() - {"missing"}), self.scale.loss(mean), index)
            for index, row in enumerate(rows)
            if (mean := row.validation.metrics[self.objective].mean) is not None
        ]
        return min(ranked)[-1] if ranked else None

    def _against_pose(self, best: int) -> Contrast | None:
        if "pose" not in self.arms[best][0].baselines:
            return None
        place = len(self.arms) + list(self.baselines).index(_baseline("pose", self.arms[best]))
        difference = self.tested[[best]] - self.tested[[place]]
        interval = estimate(difference).intervals()[0]
        if interval.mean is None:
            return None
        return Contrast(
            difference=interval, finding=self._judge(difference, self.tested[[place]])[0]
        )

    def _baseline_rows(self) -> list[Row]:
        """Each baseline, and again for each arm whose settings change what it scores."""
        own = self.samples[len(self.arms) :]
        once = Samples(own.values[:1], own.shifts[:1], own.freedom)
        figures = self._by_metric(estimate(once, trained=False))
        rows: dict[str, list[Row]] = defaultdict(list)
        for ((name, keys), arm), splits in zip(self.baselines.items(), figures, strict=True):
            test, validation = map(Figures, splits)
            row = Row(arm=name, cells=arm, test=test, validation=validation, seeds=1, baseline=True)
            if (state := state_of(keys, self.results)) != "finished":
                row = replace(row, seeds=0, unfinished={state: 1})
            if all((test, validation) != (seen.test, seen.validation) for seen in rows[name]):
                rows[name].append(
                    replace(row, arm=f"{name} (as in {arm[0].arm})") if rows[name] else row
                )
        return [row for distinct in rows.values() for row in distinct]

    def _effects(self) -> list[Effect]:
        """Main effects: a seed gives its mean over the pairs of runs that differ in one setting."""
        described: list[dict[str, Any]] = []
        differences, references = [], []
        for setting, levels in self.plan.grid.items():
            at_level: dict[str, dict[str, int]] = defaultdict(dict)
            for index, (cell, *_) in enumerate(self.arms):
                rest = json.dumps([cell.variant, {**cell.point, setting: None}], sort_keys=True)
                at_level[json.dumps(cell.point.get(setting))][rest] = index
            first = at_level[json.dumps(levels[0])]
            for level in levels[1:]:
                here = at_level[json.dumps(level)]
                shared = [rest for rest in here if rest in first]
                before = self.tested[[first[rest] for rest in shared]]
                pairs = self.tested[[here[rest] for rest in shared]] - before
                counts = {
                    "pairs": int(np.isfinite(pairs.values).sum()),
                    "planned": pairs.values.size,
                }
                described.append(
                    {"setting": setting, "value": level, "against": levels[0]} | counts
                )
                differences.append(pairs.mean())
                references.append(before.mean())
        if not described:
            return []
        joined = Samples.join(differences)
        found = self._judge(joined, Samples.join(references))
        return [
            Effect(**fields, difference=difference, finding=finding)
            for fields, difference, finding in zip(
                described, estimate(joined).intervals(), found, strict=True
            )
        ]


def _baseline(name: str, arm: Arm) -> tuple[str, tuple[str, ...]]:
    return name, tuple(cell.baselines[name] for cell in arm)
