"""A report as tables of plain text, which each format then escapes and lays out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from casa.metrics import Scale
from casa_tune.reporting.model import UNFINISHED, Report, Row, Section
from casa_tune.reporting.stats import Interval
from casa_tune.reporting.text import figure, plain
from casa_tune.reporting.wording import (
    against_pose,
    covered,
    definitions,
    verdict,
    what_is_covered,
    with_unit,
)

USUAL_METRICS = (
    "event_error",
    "event_error_nearest",
    "phase_agreement",
    "match_error",
    "classification_100",
    "progress",
    "kendall_tau",
)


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
    note: str = ""
    """Lines to set under the table."""
    caption: str = ""
    """For print, where the title is too long for one line."""
    name: str = ""
    """What a label for it is made of. By default, the title."""
    scales: Mapping[str, Scale] = field(default_factory=dict)
    """Of the columns of scores, by their headers."""
    against: str = ""
    """What its differences are taken from."""
    covered: str = ""
    """What its intervals are taken over."""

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


def tables(report: Report, metrics: Sequence[str] = ()) -> list[Table]:
    """Every table of the text formats. `metrics` are shown beside the objective."""
    made = [overview_table(report)]
    for section in report.sections:
        made.append(objective_table(section))
        if section.actions > 1 or section.action is None or metrics:
            others = metrics or usual_metrics(section)
            made += [
                metric_table(section, [m for m in others if m in section.scales]),
                effect_table(section),
            ]
    return [table for table in [*made, *search_tables(report, most=10)] if table.body]


def usual_metrics(section: Section) -> list[str]:
    """The metrics that are shown unasked: those of plugins too, and none that has no value."""
    names = (*USUAL_METRICS, *section.rows[0].cells[0].scales)
    rows = (*section.rows, *section.baselines)
    scored = [n for n in names if any(row.test.metrics[n].mean is not None for row in rows)]
    others = [name for name in names if name != section.objective]
    return [name for name in others if name in scored] or others


def objective_table(section: Section) -> Table:
    objective, digits = section.objective, section.digits[section.objective]
    references = {row.reference for row in section.rows} - {None}
    against = plain(*references) if len(references) == 1 else "base at its grid point"

    def cells(row: Row) -> list[str]:
        own = [
            plain(row.arm),
            _seeds(row),
            _shown(row, row.validation.metrics[objective], digits),
            _shown(row, row.test.metrics[objective], digits),
        ]
        if references:
            difference = row.test.difference.get(objective) if row.paired else None
            own += [figure(difference, digits, signed=True), _row_verdict(row, section)]
        return own

    header = ["arm", "seeds", "validation", "test"]
    header += ["difference", "verdict"] if references else []
    title = f"{plain(section.title)}: {_objective(section)}"
    terms = definitions(section) if section.action is None else []  # not again for each action
    return Table(
        title=f"{title}, against {against}" if references else title,
        header=header,
        body=[cells(row) for row in section.rows],
        footer=[cells(row) for row in section.baselines],
        align="llrrrl"[: len(header)],
        best=_best_index(section),
        note="\n".join(filter(None, [against_pose(section), what_is_covered(section), *terms])),
        caption=f"{with_unit(section)} on {plain(section.title)}",
        name=section.title,
        against=against,
        scales=dict.fromkeys(("validation", "test"), section.scale),
        covered=covered(section),
    )


def overview_table(report: Report) -> Table:
    """The test objective with a column for each dataset. Empty for one spec on one dataset."""
    whole = [s for s in report.sections if s.action is None]
    specs = list(dict.fromkeys(section.spec for section in whole))
    objectives = {_objective(section) for section in whole}
    columns: dict[str, Scale] = {}
    arms: dict[tuple[str, ...], dict[str, str]] = {}
    baselines: dict[tuple[str, ...], dict[str, str]] = {}
    for section in whole if len(whole) > 1 else ():
        column = plain(section.target) + ("" if len(objectives) == 1 else f": {section.objective}")
        columns[column] = section.scale
        for row in (*section.rows, *section.baselines):
            name = (*([plain(section.spec)] if len(specs) > 1 else []), plain(row.arm))
            text = _shown(
                row, row.test.metrics[section.objective], section.digits[section.objective]
            )
            (baselines if row.baseline else arms).setdefault(name, {})[column] = text
    if len(specs) > 1:  # Specs on the same data mostly share their baselines.
        once = {(name[1:], *own.items()): name for name, own in reversed(baselines.items())}
        repeats = Counter(name[1:] for name in once.values())
        baselines = {
            name if repeats[name[1:]] > 1 else ("", *name[1:]): own
            for name, own in baselines.items()
            if name in once.values()
        }
    leading = ["spec", "arm"] if len(specs) > 1 else ["arm"]
    body, footer = (
        [[*name, *(own.get(column, "") for column in columns)] for name, own in part.items()]
        for part in (arms, baselines)
    )
    return Table(
        title=f"side by side: test {' and '.join(sorted(objectives))}",
        header=[*leading, *columns],
        body=body,
        footer=footer,
        align="l" * len(leading) + "r" * len(columns),
        caption=f"Test {' and '.join(sorted({with_unit(section) for section in whole}))}",
        name="overview",
        scales=columns,
    )


def metric_table(
    section: Section, metrics: Sequence[str], split: str = "test", differences: bool = False
) -> Table:
    def cells(row: Row) -> list[str]:
        figures = getattr(row, split)
        own = figures.difference if differences else figures.metrics
        return [
            plain(row.arm),
            *(_shown(row, own.get(m), section.digits[m], differences) for m in metrics),
        ]

    what = "paired differences" if differences else "metrics"
    return Table(
        title=f"{plain(section.title)}: {split} {what}",
        header=["arm", *metrics],
        body=[cells(row) for row in section.rows if row.reference or not differences],
        footer=[] if differences else [cells(row) for row in section.baselines],
        align="l" + "r" * len(metrics),
        best=None if differences else _best_index(section),
        caption=f"{split.capitalize()} {what} on {plain(section.title)}",
        name=f"{section.title} {what}",
        scales={} if differences else section.scales,
        covered=covered(section),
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
                figure(effect.difference, section.digits[section.objective], signed=True),
                verdict(effect.finding, section),
            ]
            for effect in section.effects
        ],
        align="llrrl",
        caption=f"Main effects on {with_unit(section)}",
        name=f"{section.title} effects",
        covered=covered(section),
    )


def search_tables(report: Report, most: int) -> list[Table]:
    """The importances, and the `most` best trials; those that did not finish come last."""
    searched = (each for each in report.sections if (each.plan.search or {}).get("trials"))
    return [table for section in searched for table in _search_tables(section, most)]


def _search_tables(section: Section, most: int) -> list[Table]:
    search = section.plan.search or {}
    objective, trials = section.objective, search["trials"]
    settings = list(dict.fromkeys(name for trial in trials for name in trial["settings"]))

    def rank(trial: dict[str, Any]) -> tuple[bool, bool, float]:
        score = trial["score"]
        return trial["state"] != "finished", score is None, section.scale.loss(score or 0)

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
                    figure(Interval(trial["score"]), section.digits[objective]),
                    *(plain(trial["settings"].get(name, "")) for name in settings),
                ]
                for trial in sorted(trials, key=rank)[:most]
            ],
            align="rlrr" + "r" * len(settings),
            caption=f"Trials of the search, by validation {with_unit(section)}",
            name="trials",
        ),
        Table(
            title="search: importance, from the finished trials",
            header=["setting", "share"],
            body=[[plain(setting), f"{share:.0%}"] for setting, share in shares],
            align="lr",
            caption="Importance of the searched settings",
            name="importance",
        ),
    ]


def _objective(section: Section) -> str:
    return (
        f"{section.objective} ({'lower' if section.scale.lower_is_better else 'higher'} is better)"
    )


def _best_index(section: Section) -> int | None:
    return next((i for i, row in enumerate(section.rows) if row is section.best), None)


def _shown(row: Row, interval: Interval | None, digits: int, signed: bool = False) -> str:
    """n/a is for missing labels; a row without finished runs is left empty."""
    return figure(interval, digits, signed) if (row.paired if signed else row.seeds) else ""


def _seeds(row: Row) -> str:
    if row.baseline:
        return ", ".join(row.unfinished)
    lost = [f"{row.unfinished[state]} {state}" for state in UNFINISHED if state in row.unfinished]
    return f"{row.seeds} ({', '.join(lost)})" if lost else str(row.seeds)


def _row_verdict(row: Row, section: Section) -> str:
    if row.baseline:
        return ""
    if row.reference is None:
        return "reference"
    return "same results" if row.twin else verdict(row.finding, section)
