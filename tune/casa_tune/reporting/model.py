"""What a report says. Every format is drawn from these records, and the JSON is them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from casa.metrics import Scale
from casa_tune.plan.origin import options, recipes
from casa_tune.reporting.pooling import Coverage
from casa_tune.reporting.stats import Interval
from casa_tune.reporting.verdicts import Finding
from casa_tune.spec.writing import recorded_spec
from casa_tune.store.records import Cell, Plan, Result

UNFINISHED = ("missing", "failed", "diverged", "pruned")


@dataclass(frozen=True)
class Figures:
    """One split's metrics, and their paired differences from the reference arm if there is one."""

    metrics: dict[str, Interval]
    difference: dict[str, Interval] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return {
            part: {name: dict(vars(interval)) for name, interval in figures.items()}
            for part, figures in vars(self).items()
        }


@dataclass(frozen=True, kw_only=True)
class Row:
    """An arm, or a baseline, on one dataset and action."""

    arm: str
    cells: Sequence[Cell]
    """One for each action and fold that the row is the mean of."""
    test: Figures
    validation: Figures
    seeds: int
    """Those that finished."""
    unfinished: dict[str, int] = field(default_factory=dict)
    """The other seeds, counted by what became of them."""
    reference: str | None = None
    paired: int = 0
    """The seeds that finished here and in the reference arm."""
    by_seed: list[float] = field(default_factory=list)
    """Those seeds' differences in the test objective."""
    twin: bool = False
    """Its runs gave the very results of its reference, so there is nothing to judge."""
    finding: Finding = field(default_factory=Finding)
    baseline: bool = False

    @property
    def cell(self) -> Cell:
        """The first cell, less the settings that tell it from the others."""
        first, last = self.cells[0], self.cells[-1]
        if first is last:
            return first
        return replace(
            first, settings={k: v for k, v in first.settings.items() if last.settings[k] == v}
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "arm": self.arm,
            "settings": {} if self.baseline else self.cell.settings,
            "changes": {} if self.baseline else self.cell.changes,
            "seeds": self.seeds,
            **{state: self.unfinished.get(state, 0) for state in UNFINISHED},
            "reference": self.reference,
            "paired": self.paired,
            **self.test.to_json(),
            "validation": self.validation.to_json(),
            **vars(self.finding),
        }


@dataclass(frozen=True, kw_only=True)
class Contrast:
    """A difference in the test objective, and what it says."""

    difference: Interval
    finding: Finding

    def to_json(self) -> dict[str, Any]:
        own = {**vars(self), "difference": dict(vars(self.difference))}
        return {**vars(own.pop("finding")), **own}


@dataclass(frozen=True, kw_only=True)
class Effect(Contrast):
    """One value of a grid setting against its first, all else averaged."""

    setting: str
    value: Any
    against: Any
    pairs: int
    """Pairs of finished runs that differ in this setting alone."""
    planned: int


@dataclass(frozen=True, kw_only=True)
class Section:
    """One table: the arms on a dataset, on one of its actions, or on the mean of its actions."""

    plan: Plan = field(repr=False)
    dataset: str
    action: str | None
    actions: int = 1
    """How many actions the figures are the mean of."""
    objective: str
    scales: Mapping[str, Scale]
    """Of all its metrics, those of plugins too."""
    coverage: Coverage
    rows: list[Row]
    baselines: list[Row]
    effects: list[Effect]
    best: Row | None
    """By the mean validation objective."""
    against_pose: Contrast | None
    """The best arm minus the pose baseline."""
    spec: str = ""
    """The spec's name, where the report has several."""

    @property
    def scale(self) -> Scale:
        return self.scales[self.objective]

    @property
    def target(self) -> str:
        """What the test scores were measured on."""
        parts = [
            self.dataset,
            f"mean of {self.actions} actions" if self.actions > 1 else self.action,
        ]
        parts.append(f"{self.plan.folds} folds" if self.plan.folds else None)
        parts.append(f"tested on {self.plan.test_data}" if self.plan.test_data else None)
        return ", ".join(filter(None, parts))

    @property
    def title(self) -> str:
        return f"{self.spec} on {self.target}" if self.spec else self.target

    def by_validation(self) -> list[Row]:
        """The arms: the best first, and then by their mean validation objective."""

        def rank(row: Row) -> tuple[bool, bool, float]:
            mean = row.validation.metrics[self.objective].mean
            return row is not self.best, mean is None, self.scale.loss(mean or 0)

        return sorted(self.rows, key=rank)

    @cached_property
    def digits(self) -> dict[str, int]:
        """The decimals of each metric. A plugin's values may be too small for the usual ones."""
        found = {}
        for name, scale in self.scales.items():
            means = (row.validation.metrics[name].mean for row in self.rows)
            largest = max((abs(mean) for mean in means if mean), default=1)
            found[name] = (
                2 if scale.percent else min(max(3, 2 - math.floor(math.log10(largest))), 12)
            )
        return found


@dataclass(frozen=True, kw_only=True)
class Report:
    """The results of one spec, or of several, as far as they go. `print` shows the table."""

    plans: list[Plan]
    sections: list[Section]
    results: dict[str, Result] = field(repr=False)

    @classmethod
    def joined(cls, reports: Sequence["Report"]) -> "Report":
        if len(reports) == 1:
            return reports[0]
        names = [report.plan.name for report in reports]
        labels = names if len(set(names)) == len(names) else [r.plan.handle for r in reports]
        return cls(
            plans=[report.plan for report in reports],
            sections=[
                replace(section, spec=label)
                for report, label in zip(reports, labels, strict=True)
                for section in report.sections
            ],
            results={key: result for each in reports for key, result in each.results.items()},
        )

    @property
    def plan(self) -> Plan:
        """The first spec's."""
        return self.plans[0]

    @property
    def name(self) -> str:
        return " and ".join(plan.name for plan in self.plans)

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The arms, as in the JSON format."""
        return list(self._documents("rows"))

    @property
    def baselines(self) -> list[dict[str, Any]]:
        return list(self._documents("baselines"))

    @property
    def runs(self) -> dict[str, int]:
        """The plan's distinct runs, counted by state."""
        counts = dict.fromkeys(("finished", *UNFINISHED), 0)
        for key in {key for plan in self.plans for key in plan.keys}:
            counts[self.results[key].state if key in self.results else "missing"] += 1
        return counts

    def to_json(self) -> dict[str, Any]:
        return {
            "format": 1,
            "name": self.name,
            "description": self.plan.description,
            "quick": any(plan.quick for plan in self.plans),
            "plan": self.plan.handle,
            "data": self.plan.data,
            "recipes": recipes(self.plan),
            "overrides": self.plan.overrides,
            "spec": recorded_spec(self.plan),
            "runs": self.runs,
            "rows": self.rows,
            "baselines": self.baselines,
            "effects": list(self._documents("effects")),
            "search": next((plan.search for plan in self.plans if plan.search), None),
        }

    def __str__(self) -> str:
        from casa_tune.reporting.terminal import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from casa_tune.reporting.markup import for_notebook

        return for_notebook(self)

    def __repr__(self) -> str:
        return f"<Report of {self.name!r}: {self.runs}>"

    def _documents(self, part: str) -> Iterator[dict[str, Any]]:
        for section in self.sections:
            place = {k: getattr(section, k) for k in ("dataset", "action", "actions", "objective")}
            scope = {
                "spec": section.spec or section.plan.name,
                "data": ", ".join(section.plan.data),
                "overrides": options(section.plan),
                "folds": section.plan.folds,
                "test_data": section.plan.test_data,
                "intervals": section.coverage.unit,
                "sample_size": section.coverage.count or None,
            }
            for each in getattr(section, part):
                document = {**place, **each.to_json(), **scope}
                if part == "rows":
                    best, pose = each is section.best, section.against_pose
                    document |= {
                        "best": best,
                        "against_pose": pose.to_json() if best and pose else None,
                    }
                yield document
