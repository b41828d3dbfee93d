"""A report as tables of plain text, which each format then escapes and lays out."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from casa.metrics import METRICS
from casa_tune.reporting.model import UNFINISHED, Report, Row, Section
from casa_tune.reporting.stats import MOST_SEEDS, Finding, Interval

USUAL_METRICS = (
    "event_error",
    "event_error_nearest",
    "cycle_error",
    "classification_100",
    "progress",
    "kendall_tau",
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True, kw_only=True)
class Table:
    title: str
    header: list[str]
    body: list[list[str]]
    footer: list[list[str]] = field(default_factory=list)
    """The baselines, set apart."""
    align: str
    """`l` or `r` for each column."""
    best: int | None = None
    """The row of the body to stress."""

    def margins(self) -> list[str]:
        """Each column's longest ` ± 0.30`. Room for it keeps the means under each other."""
        return [
            max(
                (cell[cell.rfind(" ± ") :] for cell in column if " ± " in cell), key=len, default=""
            )
            if side == "r"
            else ""
            for side, column in zip(self.align, zip(*self.body, strict=True), strict=True)
        ]


def plain(value: Any) -> str:
    """A name or a setting's value on one line, with nothing that could steer a terminal."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list | tuple):
        return " ".join(map(plain, value))
    return _CONTROL.sub(" ", f"{value:g}" if isinstance(value, float) else str(value))


def figure(interval: Interval | None, metric: str, signed: bool = False) -> str:
    """`5.21 ± 0.30`: the mean and half the width of its interval."""
    if interval is None:
        return ""
    if interval.mean is None:
        return "n/a"
    digits = 2 if METRICS[metric].percent else 3
    mean = f"{interval.mean:{'+' if signed else ''}.{digits}f}"
    return mean if interval.high is None else f"{mean} ± {interval.high - interval.mean:.{digits}f}"


def tables(report: Report, metrics: Sequence[str] = ()) -> list[Table]:
    """Every table of the text formats. `metrics` are shown beside the objective."""
    made = []
    for section in report.sections:
        made.append(objective_table(section))
        if section.actions > 1 or section.action is None or metrics:
            others = metrics or [name for name in USUAL_METRICS if name != section.objective]
            made += [metric_table(section, others), effect_table(section)]
    return [table for table in [*made, *search_tables(report, most=10)] if table.body]


def objective_table(section: Section) -> Table:
    objective = section.objective
    references = {row.reference for row in section.rows} - {None}
    against = plain(*references) if len(references) == 1 else "base at its grid point"

    def cells(row: Row) -> list[str]:
        own = [
            plain(row.arm),
            _seeds(row),
            _shown(row, row.validation.metrics[objective], objective),
            _shown(row, row.test.metrics[objective], objective),
        ]
        if references:
            difference = row.test.difference.get(objective) if row.paired else None
            own += [figure(difference, objective, signed=True), _row_verdict(row)]
        return own

    header = ["arm", "seeds", "validation", "test"]
    header += ["difference", "verdict"] if references else []
    better = "lower" if METRICS[objective].lower_is_better else "higher"
    title = f"{plain(section.title)}: {objective} ({better} is better)"
    return Table(
        title=f"{title}, against {against}" if references else title,
        header=header,
        body=[cells(row) for row in section.rows],
        footer=[cells(row) for row in section.baselines],
        align="llrrrl"[: len(header)],
        best=_best_index(section),
    )


def metric_table(
    section: Section, metrics: Sequence[str], split: str = "test", differences: bool = False
) -> Table:
    def cells(row: Row) -> list[str]:
        figures = getattr(row, split)
        own = figures.difference if differences else figures.metrics
        return [plain(row.arm), *(_shown(row, own.get(m), m, differences) for m in metrics)]

    what = "paired differences" if differences else "metrics"
    return Table(
        title=f"{plain(section.title)}: {split} {what}",
        header=["arm", *metrics],
        body=[cells(row) for row in section.rows if row.reference or not differences],
        footer=[] if differences else [cells(row) for row in section.baselines],
        align="l" + "r" * len(metrics),
        best=None if differences else _best_index(section),
    )


def effect_table(section: Section) -> Table:
    return Table(
        title=f"{plain(section.title)}: main effects on test {section.objective}",
        header=["setting", "change", "pairs of runs", "difference", "verdict"],
        body=[
            [
                plain(effect.setting),
                f"{plain(effect.against)} to {plain(effect.value)}",
                f"{effect.pairs}/{effect.planned}",
                figure(effect.difference, section.objective, signed=True),
                _verdict(effect.finding),
            ]
            for effect in section.effects
        ],
        align="llrrl",
    )


def search_tables(report: Report, most: int) -> list[Table]:
    """The importances, and the `most` best trials; those that did not finish come last."""
    search = report.plan.search or {}
    if not search.get("trials"):
        return []
    objective, trials = report.plan.cells[0].objective, search["trials"]
    settings = list(dict.fromkeys(name for trial in trials for name in trial["settings"]))

    def rank(trial: dict[str, Any]) -> tuple[bool, bool, float]:
        score = trial["score"]
        return trial["state"] != "finished", score is None, METRICS[objective].loss(score or 0)

    states = Counter(trial["state"] for trial in trials)
    counts = ", ".join(f"{count} {state}" for state, count in states.most_common())
    shown = f"the best {most} of " if len(trials) > most else ""
    shares = sorted((search.get("importances") or {}).items(), key=lambda item: -item[1])
    return [
        Table(
            title=f"search: {shown}{len(trials)} trials ({counts}), on validation",
            header=["trial", "state", "steps", objective, *map(plain, settings)],
            body=[
                [
                    *(plain(trial[name]) for name in ("number", "state", "steps")),
                    figure(Interval(trial["score"]), objective),
                    *(plain(trial["settings"].get(name, "")) for name in settings),
                ]
                for trial in sorted(trials, key=rank)[:most]
            ],
            align="rlrr" + "r" * len(settings),
        ),
        Table(
            title="search: importance, from the finished trials",
            header=["setting", "share"],
            body=[[plain(setting), f"{share:.0%}"] for setting, share in shares],
            align="lr",
        ),
    ]


def _best_index(section: Section) -> int | None:
    return next((i for i, row in enumerate(section.rows) if row is section.best), None)


def _shown(row: Row, interval: Interval | None, metric: str, signed: bool = False) -> str:
    """n/a is for missing labels; a row without finished runs is left empty."""
    return figure(interval, metric, signed) if (row.paired if signed else row.seeds) else ""


def _seeds(row: Row) -> str:
    if row.baseline:
        return ", ".join(row.unfinished)
    lost = [f"{row.unfinished[state]} {state}" for state in UNFINISHED if state in row.unfinished]
    return f"{row.seeds} ({', '.join(lost)})" if lost else str(row.seeds)


def _row_verdict(row: Row) -> str:
    if row.baseline:
        return ""
    if row.reference is None:
        return "reference"
    return "same runs" if row.twin else _verdict(row.finding)


def _verdict(finding: Finding) -> str:
    if finding.verdict != "unclear":
        return finding.verdict or ""
    if finding.seeds_needed is None:
        return f"unclear (over {MOST_SEEDS} seeds)"
    return f"unclear (about {finding.seeds_needed} seeds)"
