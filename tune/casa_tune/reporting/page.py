"""The report as one HTML file that needs no network and no other file."""

import base64
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from casa.align import align
from casa.plots.player import player_html
from casa_tune.reporting import charts, embeddings, tables
from casa_tune.reporting.drawing import SERIES, picture
from casa_tune.reporting.examples import examples, pairs_of
from casa_tune.reporting.model import Report, Row, Section
from casa_tune.reporting.notes import headline, notes
from casa_tune.reporting.tables import Table, plain
from casa_tune.spec.writing import recorded_spec
from casa_tune.store import Store

MOST_FOREST_ROWS = 40
MOST_ROWS_IN_FULL = 200
MOST_CHARTED = 16  # sections
MOST_ILLUSTRATED = 3  # sections
MOST_TRIALS = 500


@dataclass(frozen=True, kw_only=True)
class Block:
    """A heading and a caption over one of: a table, an image, a player."""

    title: str
    caption: str = ""
    table: Table | None = None
    image: str = ""
    player: str = ""
    folded: bool = False


def as_html(report: Report, store: Store) -> str:
    illustrated = [section for section in report.sections if section.actions == 1][
        :MOST_ILLUSTRATED
    ]
    overview = tables.overview_table(report)
    parts = [("all datasets", [_table(overview)])] if overview.body else []
    for index, section in enumerate(report.sections):
        blocks = [_table(tables.objective_table(section))]
        if index < MOST_CHARTED:
            blocks += _comparisons(section)
        blocks += _figures_in_full(section)
        if any(section is each for each in illustrated):
            blocks += [*_curves(section, store), *_pictures(report, section, store)]
        parts.append((plain(section.title), blocks))
    search = [_table(table) for table in tables.search_tables(report, MOST_TRIALS) if table.body]
    if search:
        parts.append(("Search", search[::-1]))
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        name=plain(report.name),
        status=headline(report).removeprefix(f"{plain(report.name)}: "),
        notes=notes(report),
        parts=parts,
        searched=bool(search),
        metrics={name: scale for each in report.sections for name, scale in each.scales.items()},
        source="---\n".join(map(recorded_spec, report.plans)),
    )


def _table(table: Table, folded: bool = False) -> Block:
    return Block(title=table.title, table=table, folded=folded)


def _image(format: str, draw: Callable[..., None], *arguments: Any) -> str:
    content = base64.b64encode(picture(format, draw, *arguments)).decode()
    return f"data:image/{'svg+xml' if format == 'svg' else format};base64,{content}"


def _comparisons(section: Section) -> Iterator[Block]:
    compared = [row for row in section.rows if row.by_seed and not row.twin]
    if compared:
        chosen = {id(row) for row in _by_validation(section, compared)[:MOST_FOREST_ROWS]}
        rows = [row for row in compared if id(row) in chosen]
        caption = (
            "Large dots are means, lines 95% intervals, small dots single seeds. A verdict also "
            "corrects for the number of arms, so a line can miss zero and stay unclear."
        )
        if len(rows) < len(compared):
            caption += f" Shown: the {len(rows)} best by validation, of {len(compared)}."
        image = _image("svg", charts.forest, rows, section)
        yield Block(title="What each change does", caption=caption, image=image)
    varied = [item for item in section.plan.grid.items() if len(item[1]) > 1]
    if len(varied) > 1 and section.best:
        caption = f"Arm {plain(section.rows[0].cell.variant)}. Outlined: the best by validation."
        if len(varied) > 2:
            caption += f" Averaged over {', '.join(plain(name) for name, _ in varied[2:])}."
        image = _image("svg", charts.heatmap, section, dict(varied[:2]))
        yield Block(title="The grid", caption=caption, image=image)
    if section.effects:
        caption = "Each value against the setting's first, averaged over the rest of the grid."
        yield replace(_table(tables.effect_table(section)), caption=caption)


def _figures_in_full(section: Section) -> Iterator[Block]:
    overview = _table(tables.metric_table(section, tables.usual_metrics(section)))
    if len(section.rows) > MOST_ROWS_IN_FULL:
        yield replace(overview, caption="The CSV and JSON formats have every other figure.")
        return
    yield overview
    for split in ("test", "validation"):
        for differences in (False, True):
            table = tables.metric_table(section, list(section.scales), split, differences)
            if table.body:
                yield _table(replace(table, title=f"{table.title}, in full"), folded=True)


def _by_validation(section: Section, rows: list[Row]) -> list[Row]:
    def rank(row: Row) -> tuple[bool, float]:
        mean = row.validation.metrics[section.objective].mean
        return mean is None, section.scale.loss(mean or 0)

    return sorted(rows, key=rank)


def _curves(section: Section, store: Store) -> Iterator[Block]:
    first, *others = section.rows
    rows = [first, *_by_validation(section, others)][: len(SERIES)]
    histories = {
        row.arm: [store.history(key) for cell in row.cells for key in cell.keys] for row in rows
    }
    if any(any(seeds) for seeds in histories.values()):
        caption = "The mean over seeds, in a band from the lowest seed to the highest."
        if len(rows) < len(section.rows):
            caption += f" Shown: the first arm and the {len(rows) - 1} best others by validation."
        image = _image("svg", charts.curves, histories, section)
        yield Block(title="Training", caption=caption, image=image)


def _pictures(report: Report, section: Section, store: Store) -> Iterator[Block]:
    shown = examples(report, section, store)
    if shown is None:
        return
    yield Block(
        title="Embeddings",
        caption="t-SNE of test frames, from each arm's best seed by validation. A good model "
        "brings the same moment of different recordings together.",
        image=_image("png", embeddings.tsne, shown.models, shown.recordings, shown.event_names),
    )
    pairs = pairs_of(shown.recordings)
    labelled = all(recording.labelled for recording in pairs[0])
    aim = " It should pass through the red dots, the true events." if labelled else ""
    yield Block(
        title="Matches",
        caption="Distances between the frames of two test recordings; dark is near. The yellow "
        f"line is the DTW path.{aim}",
        image=_image("png", embeddings.matches, shown.models, pairs),
    )
    (name, best), (a, b) = next(iter(shown.models.items())), pairs[0]
    yield Block(
        title="In step",
        caption=f"The first pair, aligned by {plain(name)}.",
        player=player_html(a, b, align(best[a.name], best[b.name]), shown.event_names),
    )
