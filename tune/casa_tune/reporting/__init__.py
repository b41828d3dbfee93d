"""Reports, from the store alone, so they also work while a sweep runs.

`summary` turns results into a `Report`; `tables` words it; `terminal`, `formats`, `latex` and
`page` lay it out. `figures` chooses the charts; only what imports it loads matplotlib.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from casa.errors import InputError
from casa.util.collector import collector_paused
from casa_tune.plan.lookup import Location, locate
from casa_tune.reporting import formats, latex, terminal
from casa_tune.reporting.model import Report
from casa_tune.reporting.summary import summarize
from casa_tune.store import Store
from casa_tune.store.records import Plan

if TYPE_CHECKING:
    from casa_tune.reporting.publication import Publication


def report(
    spec: Location | Sequence[Location],
    store: Store | Location | None = None,
    intervals: str = "subjects",
) -> Report:
    """The results of `spec`: a spec file, a name, NAME@ID as `casa list` shows it, or several.

    `intervals` is "subjects", which covers the seeds too, or "seeds".
    """
    return located_report(spec, store, intervals)[1]


@collector_paused()
def located_report(
    spec: Location | Sequence[Location], store: Store | Location | None, intervals: str
) -> tuple[Store, Report]:
    specs = [spec] if isinstance(spec, str | os.PathLike) else spec
    located = [locate(each, store) for each in specs]
    if not located:
        raise InputError("name a spec to report on")
    stores = {opened.uri: opened for opened, _ in located}
    if len(stores) > 1:
        raise InputError(f"one report reads one store, and these lie in {' and '.join(stores)}")
    opened, plans = located[0][0], {plan.handle: plan for _, plan in located}
    return opened, Report.joined([summarize(opened, plan, intervals) for plan in plans.values()])


def render(report: Report, store: Store, format: str, metrics: Sequence[str] = ()) -> str:
    """The report as text. `metrics` picks the columns of the table, Markdown and LaTeX formats."""
    metrics = chosen_metrics(report, metrics)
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
            return latex.as_latex(report, metrics)
        case "tabular":
            return latex.as_tabular(report, metrics)
        case "html":
            from casa_tune.reporting.page import as_html

            return as_html(report, store)
    raise InputError(f"unknown report format {format!r}")


def chosen_metrics(report: Report, names: Sequence[str]) -> Sequence[str]:
    known = list(dict.fromkeys(name for section in report.sections for name in section.scales))
    for name in names:
        if name != "all" and name not in known:
            raise InputError(f"unknown metric {name!r}; choose all, or from {', '.join(known)}")
    return known if "all" in names else names


def print_table(store: Store, plan: Plan) -> None:
    terminal.show(summarize(store, plan))


def publish(store: Store, plan: Plan) -> Publication:
    """What MLflow shows of the report."""
    from casa_tune.reporting.publication import Publication

    return Publication(summarize(store, plan), store)
