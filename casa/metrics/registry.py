"""What a metric is, and how casa's own enter the registry."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Any

from casa.config.registry import metric
from casa.data.dataset import Recording
from casa.metrics.terms import Measurement

if TYPE_CHECKING:
    from casa.metrics.embedded import Embedded

Measure = Callable[["Embedded", "Embedded"], Measurement | None]
"""From the training and the held-out recordings of one action. None where there is no value."""
Needs = Callable[[Sequence[Recording], Sequence[Recording]], bool]
"""Whether the training and the held-out recordings have the labels that a metric needs."""


@dataclass(frozen=True, kw_only=True)
class Scale:
    """How to read a metric's values. A plan stores it, so that a report needs no plugin."""

    summary: str = ""
    lower_is_better: bool = False
    unit: str = ""
    perfect: float | None = None
    """The best value that the metric can take, where it is known."""
    favours_clock: bool = False
    """Counting frames scores best, so no model should be chosen on it."""

    @property
    def percent(self) -> bool:
        return self.unit == "%"

    def loss(self, value: float) -> float:
        """`value`, signed so that lower is better."""
        return value if self.lower_is_better else -value

    def to_json(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(Scale)}


@dataclass(frozen=True, kw_only=True)
class Metric(Scale):
    measure: Measure
    needs: Needs
    needs_labels: bool = True
    reads: tuple[str, ...] = ()
    """The settings that change its value, besides eval.online."""


def register(
    name: str, summary: str, needs: Needs, *arguments: Any, order: int = 50, **traits: Any
) -> Callable[[Any], Any]:
    """Mark a `Measure` as one of casa's own metrics; `arguments` are passed to it first.

    By default it is a percentage, and higher is better. `order` is its place in tables.
    """
    lower = traits.get("lower_is_better")
    usual: dict[str, Any] = {"unit": "%", "perfect": 0 if lower else 100}

    def mark(function: Any) -> Any:
        measure = partial(function, *arguments)
        made = Metric(summary=summary, measure=measure, needs=needs, **usual | traits)
        better = "lower" if lower else "higher"
        return metric(function, better=better, name=name, order=order, metric=made)

    return mark
