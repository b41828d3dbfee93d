"""Which charts a section of a report has. The page and `--figures` show the same ones."""

from collections.abc import Iterator
from functools import partial

from casa_tune.reporting import charts, embeddings
from casa_tune.reporting.drawing import SERIES, Chart
from casa_tune.reporting.examples import MOST_RECORDINGS, Examples
from casa_tune.reporting.failures import Failures
from casa_tune.reporting.model import Report, Section
from casa_tune.reporting.text import Slugs, plain
from casa_tune.store import Store

MOST_FOREST_ROWS = 20


def pdf_files(report: Report, store: Store) -> Iterator[tuple[str, Chart]]:
    """Every chart of every section, with the name of its file."""
    names = Slugs()
    for section in report.sections:
        own = [*comparisons(section)]
        if section.actions == 1:
            examples = Examples(report, Failures(report, section, store), store)
            own += [*training(section, store), *learned(examples)]
        for chart in own:
            yield f"{names.new(section.plan.name, section.target, chart.name)}.pdf", chart


def comparisons(section: Section) -> Iterator[Chart]:
    compared = [row.arm for row in section.by_validation() if row.by_seed and not row.twin]
    if compared:
        rows = [row for row in section.rows if row.arm in compared[:MOST_FOREST_ROWS]]
        caption = (
            "Large dots are means, lines 95% intervals, small dots single seeds. A verdict also "
            "corrects for the number of arms, so a line can miss zero and stay unclear."
        )
        if len(rows) < len(compared):
            caption += f" Shown: the {len(rows)} best by validation, of {len(compared)}."
        draw = partial(charts.forest, rows=rows, section=section)
        yield Chart("changes", "What each change does", caption, draw)
    varied = [item for item in section.plan.grid.items() if len(item[1]) > 1]
    if len(varied) > 1 and section.best:
        caption = f"Arm {plain(section.rows[0].cell.variant)}. Outlined: the best by validation."
        if len(varied) > 2:
            caption += f" Averaged over {', '.join(plain(name) for name, _ in varied[2:])}."
        draw = partial(charts.heatmap, section=section, grid=dict(varied[:2]))
        yield Chart("grid", "The grid", caption, draw)


def training(section: Section, store: Store) -> Iterator[Chart]:
    first = section.rows[0]
    rows = [first, *(row for row in section.by_validation() if row is not first)][: len(SERIES)]
    histories = {
        row.arm: store.map(store.history, [key for cell in row.cells for key in cell.keys])
        for row in rows
    }
    histories = {arm: seeds for arm, seeds in histories.items() if any(seeds)}
    caption = "The mean over seeds, in a band from the lowest seed to the highest."
    if len(rows) < len(section.rows):
        caption += f" Shown: the first arm and the {len(rows) - 1} best others by validation."
    for name, title, series in (
        ("validation", "Validation", f"val/{section.objective}"),
        ("loss", "Training loss", "loss"),
    ):
        if any(series in entry for seeds in histories.values() for own in seeds for entry in own):
            draw = partial(charts.curves, histories=histories, section=section, name=series)
            yield Chart(name, title, caption, draw)


def learned(examples: Examples) -> Iterator[Chart]:
    if not (models := examples.models):
        return
    recordings = list(models[0].recordings.values())[:MOST_RECORDINGS]
    by_title = {model.name: model.embeddings for model in models}
    yield Chart(
        "embeddings",
        "Embeddings",
        "t-SNE of test frames. A good model brings the "
        "same moment of different recordings together.",
        partial(embeddings.maps, models=by_title, recordings=recordings, data=models[0].data),
    )
    yield Chart(
        "matches",
        "Matches",
        "Distances between the frames of two typical test recordings; dark is near. The alignment "
        "should pass through the true events, where there are any.",
        partial(embeddings.matches, pairings=examples.typical_pairings()),
    )
