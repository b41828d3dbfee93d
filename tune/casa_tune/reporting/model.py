"""What a report says. Every format is drawn from these records, and the JSON is them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from casa_tune.reporting.stats import Finding, Interval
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
    cell: Cell
    """Where the row is a mean over actions, the first action's."""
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
    """It has the very runs of its reference, so there is nothing to judge."""
    finding: Finding = field(default_factory=Finding)
    baseline: bool = False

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
class Effect:
    """One value of a grid setting against its first, on the test objective, all else averaged."""

    setting: str
    value: Any
    against: Any
    difference: Interval
    finding: Finding
    pairs: int
    """Pairs of finished runs that differ in this setting alone."""
    planned: int

    def to_json(self) -> dict[str, Any]:
        own = {**vars(self), "difference": dict(vars(self.difference))}
        return {**vars(own.pop("finding")), **own}


@dataclass(frozen=True, kw_only=True)
class Section:
    """One table: the arms on a dataset, on one of its actions, or on the mean of its actions."""

    dataset: str
    action: str | None
    actions: int = 1
    """How many actions the figures are the mean of."""
    objective: str
    rows: list[Row]
    baselines: list[Row]
    effects: list[Effect]
    best: Row | None
    """By the mean validation objective."""

    @property
    def title(self) -> str:
        if self.actions > 1:
            return f"{self.dataset}, mean of {self.actions} actions"
        return f"{self.dataset}, {self.action}" if self.action else self.dataset


@dataclass(frozen=True, kw_only=True)
class Report:
    """A spec's results as far as they go. `print` shows the table."""

    plan: Plan
    sections: list[Section]
    results: dict[str, Result] = field(repr=False)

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
        for key in self.plan.keys:
            counts[self.results[key].state if key in self.results else "missing"] += 1
        return counts

    def to_json(self) -> dict[str, Any]:
        return {
            "format": 1,
            "name": self.plan.name,
            "quick": self.plan.quick,
            "runs": self.runs,
            "rows": self.rows,
            "baselines": self.baselines,
            "effects": list(self._documents("effects")),
            "search": self.plan.search,
        }

    def __str__(self) -> str:
        from casa_tune.reporting.terminal import as_text

        return as_text(self)

    def __repr__(self) -> str:
        return f"<Report of {self.plan.name!r}: {self.runs}>"

    def _documents(self, part: str) -> Iterator[dict[str, Any]]:
        for section in self.sections:
            place = {k: getattr(section, k) for k in ("dataset", "action", "actions", "objective")}
            for each in getattr(section, part):
                best = {"best": each is section.best} if part == "rows" else {}
                yield {**place, **each.to_json(), **best}
