"""A report as tables of plain text, which each format then escapes and lays out."""

import itertools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from casa.metrics import Scale
from casa_tune.reporting.model import UNFINISHED, Report, Row, Section
from casa_tune.reporting.stats import Interval
from casa_tune.reporting.verdicts import MOST_SEEDS, MOST_SUBJECTS, Finding

USUAL_METRICS = (
    "event_error",
    "event_error_nearest",
    "phase_agreement",
    "match_error",
    "classification_100",
    "progress",
    "kendall_tau",
)
VERDICT_WORDS = {"helps": "better", "hurts": "worse"}
"""`no-flip: worse` reads more easily than `no-flip: hurts`."""
BASELINE_MEANINGS = {
    "clock": "only counts frames",
    "pose": "compares the normalised skeletons",
    "motion": "compares them and their velocities",
}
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


class Slugs:
    """Names that are safe for a file or a LaTeX label, no two alike."""

    def __init__(self) -> None:
        self._given: set[str] = set()

    def new(self, *parts: str) -> str:
        words = (re.sub(r"[^a-z0-9]+", "-", part.lower())[:60].strip("-") for part in parts)
        stem = "-".join(filter(None, words))
        names = (f"{stem}-{number}" if number > 1 else stem for number in itertools.count(1))
        self._given.add(name := next(each for each in names if each not in self._given))
        return name


def plain(value: Any) -> str:
    """A name or a setting's value on one line, with nothing that could steer a terminal."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list | tuple):
        return " ".join(map(plain, value))
    return _CONTROL.sub(" ", f"{value:g}" if isinstance(value, float) else str(value))


def figure(interval: Interval | None, digits: int, signed: bool = False) -> str:
    """`5.21 ± 0.30`: the mean and half the width of its interval."""
    if interval is None:
        return ""
    if interval.mean is None:
        return "n/a"
    mean = f"{interval.mean:{'+' if signed else ''}.{digits}f}"
    return mean if interval.high is None else f"{mean} ± {interval.high - interval.mean:.{digits}f}"


def with_unit(section: Section) -> str:
    return (
        f"{section.objective} ({section.scale.unit})" if section.scale.unit else section.objective
    )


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
    terms = _terms(section) if section.action is None else []  # not again for each action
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


def _terms(section: Section) -> list[str]:
    """What the objective and the baselines are."""
    scale = section.scale
    unit = f"in {scale.unit}" if scale.unit not in scale.summary else ""
    meaning = ", ".join(filter(None, [plain(scale.summary), unit]))
    known = (name for name in section.rows[0].cells[0].baselines if name in BASELINE_MEANINGS)
    baselines = ", ".join(f"{name} {BASELINE_MEANINGS[name]}" for name in known)
    return [
        f"{section.objective}: {meaning}." if meaning else "",
        f"The baselines are not trained: {baselines}." if baselines else "",
    ]


def covered(section: Section) -> str:
    unit, count = section.coverage.unit, section.coverage.count
    return "seeds" if unit == "seeds" else f"seeds and {count} {unit}"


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


def what_is_covered(section: Section) -> str:
    coverage = section.coverage
    if coverage.unit == "seeds":
        how = (
            ": `casa run SPEC --reuse` scores the older results by subject too."
            if coverage.outdated
            else "."
        )
        return f"± covers the seeds alone{how}" if len(section.plan.seeds) > 1 else ""
    if not coverage.count:
        return ""
    tested = [row.test.metrics[section.objective] for row in section.rows if row.seeds > 1]
    if any(each.mean is not None and each.low is None for each in tested):
        return (
            "Too few test recordings are scored to leave any out, so there is no interval. "
            "Use `folds`, or `--intervals seeds` for the seeds alone."
        )
    seeds = "the seeds and " if len(section.plan.seeds) > 1 else ""
    if coverage.unit == "subjects":
        return f"± covers {seeds}the choice of {coverage.count:,} test subjects."
    return (
        f"± covers {seeds}the choice of {coverage.count:,} test recordings. Fewer than "
        "three subjects are named, so it holds for these people only."
    )


def against_pose(section: Section) -> str:
    contrast, best = section.against_pose, section.best
    if contrast is None or best is None:
        return ""
    says = {
        "helps": "beats pose",
        "hurts": "is worse than pose",
        "no effect": "is no better than pose",
        "unclear": "does not clearly beat pose",
        None: "differs from pose, with no interval to judge by",
    }[contrast.finding.verdict]
    change = figure(contrast.difference, section.digits[section.objective], signed=True)
    return f"The best arm by validation, {plain(best.arm)}, {says}: {change}."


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
    return "same runs" if row.twin else verdict(row.finding, section)


def verdict(finding: Finding, section: Section) -> str:
    if finding.verdict != "unclear":
        return VERDICT_WORDS.get(finding.verdict or "", finding.verdict or "")
    unit = section.coverage.unit
    counts = ((finding.subjects_needed, unit), (finding.seeds_needed, "seeds"))
    if needed := [f"{count:,} {name}" for count, name in counts if count]:
        return f"unclear (about {', '.join(needed)})"
    most = f"{MOST_SEEDS} seeds" if finding.needs == "seeds" else f"{MOST_SUBJECTS:,} {unit}"
    return f"unclear (over {most})"
