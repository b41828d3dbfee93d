"""What a report says in words: its verdicts, and the lines under a table."""

from casa_tune.reporting.model import Section
from casa_tune.reporting.text import figure, plain
from casa_tune.reporting.verdicts import MOST_SEEDS, MOST_SUBJECTS, Finding

VERDICT_WORDS = {"helps": "better", "hurts": "worse"}
"""`no-flip: worse` reads more easily than `no-flip: hurts`."""
BASELINE_MEANINGS = {
    "clock": "only counts frames",
    "pose": "compares the normalised skeletons",
    "motion": "compares them and their velocities",
}


def verdict(finding: Finding, section: Section) -> str:
    if finding.verdict != "unclear":
        return VERDICT_WORDS.get(finding.verdict or "", finding.verdict or "")
    unit = section.coverage.unit
    counts = ((finding.subjects_needed, unit), (finding.seeds_needed, "seeds"))
    if needed := [f"{count:,} {name}" for count, name in counts if count]:
        return f"unclear (about {', '.join(needed)})"
    most = f"{MOST_SEEDS} seeds" if finding.needs == "seeds" else f"{MOST_SUBJECTS:,} {unit}"
    return f"unclear (over {most})"


def with_unit(section: Section) -> str:
    return (
        f"{section.objective} ({section.scale.unit})" if section.scale.unit else section.objective
    )


def definitions(section: Section) -> list[str]:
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
