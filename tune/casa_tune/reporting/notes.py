"""The sentences around a report's tables: how far the sweep is, and how to read the figures."""

from collections import Counter

from casa.metrics import METRICS
from casa_tune.reporting.model import Report
from casa_tune.reporting.tables import plain

MOST_ERRORS = 3


def headline(report: Report) -> str:
    runs = report.runs
    total = sum(runs.values())
    parts = [f"{runs.pop('finished')} of {total} runs finished"]
    parts += [f"{count} {state}" for state, count in runs.items() if count]
    quick = "; every run was shrunk by --quick" if report.plan.quick else ""
    return f"{plain(report.plan.name)}: {', '.join(parts)}{quick}"


def notes(report: Report) -> list[str]:
    return [*_outcome(report), *_caveats(report), *_on_splits(report), *_legend(report)]


def _outcome(report: Report) -> list[str]:
    said = []
    for section in report.sections:
        if section.best and len(section.rows) > 1 and section.action is None:
            place = f" on {plain(section.title)}" if len(report.sections) > 1 else ""
            said.append(f"Best by validation{place}: {plain(section.best.arm)}.")
    errors = Counter(plain(r.error.strip())[:200] for r in report.results.values() if r.error)
    for error, count in errors.most_common(MOST_ERRORS):
        said.append(f"{count} {'run' if count == 1 else 'runs'} ended with: {error}")
    return said


def _caveats(report: Report) -> list[str]:
    said = []
    if report.plan.searching:
        said.append("The search has not chosen its finalists yet.")
    if report.runs["missing"]:
        said.append("Runs are missing, so these figures will change: read verdicts at the end.")
    for objective in dict.fromkeys(section.objective for section in report.sections):
        if METRICS[objective].favours_clock:
            said.append(f"Counting frames scores best on {objective}: compare the clock's row.")
    priors = {result.info.get("pose_prior") for result in report.results.values()} - {None}
    if priors:
        said.append(f"Pose prior of augment.vposer: {', '.join(sorted(map(plain, priors)))}.")
    return said


def _on_splits(report: Report) -> list[str]:
    """What scoring had to say of the recordings, such as that a subject is on both sides."""
    places: dict[str, dict[str, None]] = {}
    for cell in report.plan.cells:
        for result in filter(None, map(report.results.get, cell.keys)):
            for note in result.info.get("notes", ()):
                places.setdefault(note, {})[cell.target] = None
    targets = len({cell.target for cell in report.plan.cells})
    return [
        plain(note if len(own) == targets else f"{', '.join(own)}: {note}")
        for note, own in places.items()
    ]


def _legend(report: Report) -> list[str]:
    if len(report.plan.seeds) == 1:
        return ["One seed gives no interval and no verdict."]
    said = [
        "± is a 95% interval over seeds. It covers the noise of training, "
        "not the choice of test recordings."
    ]
    rows = [row for section in report.sections for row in section.rows]
    if any(row.reference for row in rows):
        said.append(
            "Differences are on the test split, paired by seed. A verdict says what the arm's "
            "change does, corrected for the number of arms in its table (Holm, 5%)."
        )
    if any(row.finding.verdict == "unclear" for row in rows):
        said.append("Beside unclear: the seeds that would settle a difference of that size.")
    return said
