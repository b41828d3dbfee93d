"""The sentences around a report's tables: how far the sweep is, and how to read the figures."""

from collections import Counter

from casa.data.merge import listed
from casa.training.findings import in_words
from casa_tune.plan.origin import origin
from casa_tune.plan.versions import mixed_versions
from casa_tune.reporting.hardware import hardware_notes
from casa_tune.reporting.model import Report
from casa_tune.reporting.text import plain

MOST_ERRORS = 3
PRIORS = {
    "autoencoder": "augment.vposer varied the poses with a small model that casa fitted to the "
    "training poses. The paper uses VPoser for this, which needs SMPL data and its licensed files.",
    "vposer": "augment.vposer varied the poses with VPoser, as in the paper.",
}


def headline(report: Report) -> str:
    runs = report.runs
    total = sum(runs.values())
    parts = [f"{runs.pop('finished')} of {total} runs finished"]
    parts += [f"{count} {state}" for state, count in runs.items() if count]
    shrunk = [plain(plan.name) for plan in report.plans if plan.quick]
    whose = "" if len(shrunk) == len(report.plans) else f" of {' and '.join(shrunk)}"
    quick = f"; every run{whose} was shrunk by --quick" if shrunk else ""
    return f"{plain(report.name)}: {', '.join(parts)}{quick}"


def descriptions(report: Report) -> list[str]:
    """The paragraphs of each spec's `description`."""
    texts = dict.fromkeys(plan.description for plan in report.plans)
    paragraphs = (" ".join(each.split()) for text in texts for each in text.split("\n\n"))
    return [plain(paragraph) for paragraph in paragraphs if paragraph]


def notes(report: Report) -> list[str]:
    return [
        *origins(report),
        *(plain(line) for plan in report.plans for line in mixed_versions(plan)),
        *_outcome(report),
        *_caveats(report),
        *_on_splits(report),
        *_legend(report),
    ]


def origins(report: Report) -> list[str]:
    """The data, recipe and overrides of each spec."""
    return [plain(f"{plan.name}: {origin(plan)}.") for plan in report.plans]


def _outcome(report: Report) -> list[str]:
    said = []
    for section in report.sections:  # Beside pose, the table's own note names the best arm.
        if section.best and len(section.rows) > 1 and not section.against_pose:
            place = f" on {plain(section.title)}" if len(report.sections) > 1 else ""
            said.append(f"Best by validation{place}: {plain(section.best.arm)}.")
    errors = Counter(plain(r.error.strip())[:200] for r in report.results.values() if r.error)
    for error, count in errors.most_common(MOST_ERRORS):
        said.append(f"{count} {'run' if count == 1 else 'runs'} ended with: {error}")
    return said


def _caveats(report: Report) -> list[str]:
    said = []
    if any(plan.searching for plan in report.plans):
        said.append("The search has not chosen its finalists yet.")
    if report.runs["missing"]:
        said.append("Runs are missing, so these figures will change: read verdicts at the end.")
    for objective, scale in {each.objective: each.scale for each in report.sections}.items():
        if scale.favours_clock:
            said.append(f"Counting frames scores best on {objective}: compare the clock's row.")
    priors = {result.info.get("pose_prior") for result in report.results.values()}
    said += [meaning for name, meaning in PRIORS.items() if name in priors]
    return [*said, *map(plain, hardware_notes(report.plans, report.results))]


def _on_splits(report: Report) -> list[str]:
    """What the runs found in the recordings, such as repeats, or a subject on both sides."""
    places: dict[str, dict[str, None]] = {}
    cells = [cell for plan in report.plans for cell in plan.compared]
    finders: dict[tuple[str, str, bool], dict[str, None]] = {}
    for cell in cells:
        for result in filter(None, map(report.results.get, cell.keys)):
            for question, answer in result.info.get("found", {}).items():
                finders.setdefault((cell.target, question, answer), {})[cell.arm] = None
            for note in result.info.get("notes", ()):
                places.setdefault(note, {})[cell.target] = None
    for (target, question, answer), arms in finders.items():
        disputed = (target, question, not answer) in finders
        for note in in_words({question: answer}):
            said = f"Runs of {listed(arms)} found: {note}" if disputed else note
            places.setdefault(said, {})[target] = None
    targets = len({cell.target for cell in cells})
    return [
        plain(note if len(own) == targets else f"{', '.join(own)}: {note}")
        for note, own in places.items()
    ]


def _legend(report: Report) -> list[str]:
    if all(len(plan.seeds) == 1 for plan in report.plans):
        return ["One seed gives an arm no interval and no verdict."]
    said = ["± is half a 95% interval."]
    if any(section.coverage.unit == "seeds" for section in report.sections):
        said[0] += (
            " Over seeds alone it covers the noise of training, not the choice of test recordings."
        )
    if any(plan.folds for plan in report.plans):
        said.append("Scores are means over folds. The intervals omit how training sets vary.")
    rows = [row for section in report.sections for row in section.rows]
    if any(row.reference for row in rows):
        said.append(
            "Differences are on the test split, paired by seed. A verdict says how the arm does "
            "against its reference, corrected for the number of arms in its table (Holm, 5%)."
        )
    judged = [row.finding for row in rows]
    judged += [effect.finding for section in report.sections for effect in section.effects]
    if margins := sorted(
        {f"{f.margin:.2g}" for f in judged if f.verdict == "no effect"}, key=float
    ):
        margin = margins[0] if len(margins) == 1 else f"{margins[0]} to {margins[-1]}"
        said.append(f"No effect: any difference is smaller than the margin, {margin}.")
    if any(finding.verdict == "unclear" for finding in judged):
        said.append(
            "Beside unclear is how many seeds or subjects, in all, would probably settle it."
        )
    return said
