"""Reports, from the store alone, so they also work while a sweep runs.

`summary` turns results into a `Report`; `tables` words it; `terminal`, `formats` and `page` lay it
out. Only `page` and `publication` draw, so only they load matplotlib.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from casa.errors import InputError
from casa.metrics import METRICS
from casa_tune.plan.lookup import Location, locate
from casa_tune.reporting import formats, terminal
from casa_tune.reporting.model import Report
from casa_tune.reporting.summary import summarize
from casa_tune.store import Store
from casa_tune.store.records import Plan

if TYPE_CHECKING:
    from casa_tune.reporting.publication import Publication


def report(spec: Location, store: Store | Location | None = None) -> Report:
    """The results of `spec`: a spec file, a name, or NAME@ID as `casa list` shows it."""
    return summarize(*locate(spec, store))


def render(report: Report, store: Store, format: str, metrics: Sequence[str] = ()) -> str:
    """The report as text. `metrics` picks the columns of the table, Markdown and LaTeX formats."""
    metrics = chosen_metrics(metrics)
    match format:
        case "table":
            return terminal.as_text(report, metrics)
        case "json":
            return formats.as_json(report)
        case "csv":
            return formats.as_csv(report)
        case "markdown":
            return formats.as_markdown(report, metrics)
        case "latex":
            return formats.as_latex(report, metrics)
        case "html":
            from casa_tune.reporting.page import as_html

            return as_html(report, store)
    raise InputError(f"unknown report format {format!r}")


def chosen_metrics(names: Sequence[str]) -> Sequence[str]:
    for name in names:
        if name != "all" and name not in METRICS:
            raise InputError(f"unknown metric {name!r}; choose all, or from {', '.join(METRICS)}")
    return list(METRICS) if "all" in names else names


def print_table(store: Store, plan: Plan) -> None:
    terminal.show(summarize(store, plan))


def publish(store: Store, plan: Plan) -> Publication:
    """What MLflow shows of the report."""
    from casa_tune.reporting.publication import Publication

    return Publication(summarize(store, plan), store)
