"""The report as one HTML file that needs no network and no other file."""

import base64
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from casa.plots.pairing import Pairing
from casa.plots.player import player_html
from casa_tune.reporting import figures, tables
from casa_tune.reporting.drawing import Chart
from casa_tune.reporting.examples import Examples
from casa_tune.reporting.failures import Failures
from casa_tune.reporting.markup import rendered
from casa_tune.reporting.model import Report, Row, Section
from casa_tune.reporting.notes import descriptions, headline, notes
from casa_tune.reporting.tables import Table
from casa_tune.reporting.text import plain
from casa_tune.reporting.wording import with_unit
from casa_tune.spec.writing import recorded_spec
from casa_tune.store import Store

MOST_ROWS_IN_FULL = 200
MOST_CHARTED = 16  # sections
MOST_ILLUSTRATED = 3  # sections
MOST_TRIALS = 500
MOST_PLAYED, MOST_PLAYED_FRAMES = 16, 400


@dataclass(frozen=True, kw_only=True)
class Block:
    """A heading and a caption over one of: a table, an image, a player. Or over nothing."""

    title: str = ""
    caption: str = ""
    table: Table | None = None
    image: str = ""
    player: str = ""
    folded: bool = False
    half: bool = False
    """It may stand beside another."""
    plays: dict[tuple[int, int], int] = field(default_factory=dict)
    """For a cell of the table, by row and column, the player's pairing that a click shows."""


def as_html(report: Report, store: Store) -> str:
    single = [section for section in report.sections if section.actions == 1]
    places = {id(section): place for place, section in enumerate(single)}
    overview = tables.overview_table(report)
    parts = [("On all datasets", [_table(overview)])] if overview.body else []
    for index, section in enumerate(report.sections):
        place = places.get(id(section), math.inf)
        illustrated = place < MOST_ILLUSTRATED
        examples = Examples(report, Failures(report, section, store), store)
        blocks = [_table(tables.objective_table(section), section)]
        blocks += _images(figures.comparisons(section) if index < MOST_CHARTED else ())
        blocks += _images(figures.training(section, store) if illustrated else ())
        if section.effects:
            caption = "Each value against the setting's first, averaged over the rest of the grid."
            blocks.append(replace(_table(tables.effect_table(section), section), caption=caption))
        blocks += _figures_in_full(section)
        if place < MOST_CHARTED:
            blocks += _where_it_fails(examples, played=illustrated)
        if learned := list(_images(figures.learned(examples) if illustrated else ())):
            caption = "Each arm is shown by its best seed on validation."
            blocks += [Block(title="What the models learned", caption=caption), *learned]
        parts.append((f"On {plain(section.title)}", blocks))
    search = [table for table in tables.search_tables(report, MOST_TRIALS) if table.body]
    if search:
        parts.append(("Search", [_table(table) for table in search[::-1]]))
    return rendered(
        "page.html",
        name=plain(report.name),
        status=headline(report).removeprefix(f"{plain(report.name)}: "),
        descriptions=descriptions(report),
        notes=notes(report),
        parts=parts,
        metrics={name: scale for each in report.sections for name, scale in each.scales.items()},
        source="---\n".join(map(recorded_spec, report.plans)),
    )


def _table(table: Table, section: Section | None = None) -> Block:
    """Under its title, less what the heading above it says."""
    title = table.title.removeprefix(f"{plain(section.title)}: " if section else "search: ")
    is_name = section and title.startswith(f"{section.objective} (")
    return Block(title=title if is_name else title[0].upper() + title[1:], table=table)


def _images(charts: Iterable[Chart]) -> Iterator[Block]:
    for chart in charts:
        image = f"data:image/svg+xml;base64,{base64.b64encode(chart.svg()).decode()}"
        yield Block(title=chart.title, caption=chart.caption, image=image, half=True)


def _figures_in_full(section: Section) -> Iterator[Block]:
    overview = _table(tables.metric_table(section, tables.usual_metrics(section)), section)
    if len(section.rows) > MOST_ROWS_IN_FULL:
        yield replace(overview, caption="The CSV and JSON formats have every other figure.")
        return
    yield overview
    for split in ("test", "validation"):
        for differences in (False, True):
            table = tables.metric_table(section, list(section.scales), split, differences)
            if table.body:
                block = _table(replace(table, title=f"{table.title}, in full"), section)
                yield replace(block, folded=True)


def _where_it_fails(examples: Examples, played: bool) -> list[Block]:
    failures, playlist = examples.failures, _Playlist(examples, played)
    if not failures.ranked:  # Results of 0.2.0 have no scores by recording.
        shown = list(examples.typical_pairings().values()) if played and examples.models else []
        return [
            Block(title="In step", player=player_html([each], MOST_PLAYED_FRAMES))
            for each in shown[:1]
        ]

    ranking = failures.recording_table()
    listed = failures.ranked[: len(ranking.body)]
    # The worst, and the best for contrast. The second arm's values play too.
    chosen = [
        place for place in range(len(listed)) if place < MOST_PLAYED - 1 or place == len(listed) - 1
    ]
    cells = {
        (place, column): (row, listed[place])
        for place in chosen
        for column, row in enumerate(failures.leading, ranking.align.index("r"))
    }
    blocks = [playlist.block(ranking, cells)]
    for comparison in failures.comparisons:
        cells = {
            (place, column): (row, name)
            for place, name in enumerate(comparison.recordings)
            for column, row in enumerate((comparison.row, comparison.other), 1)
        }
        blocks.append(playlist.block(failures.difference_table(comparison), cells))
    splits = (failures.event_table(), failures.subject_table())
    blocks[1:1] = [replace(_table(table), half=True) for table in splits if table.body]
    caption = f"The test {with_unit(failures.section)}, as the mean over seeds."
    if playlist.pairings:
        caption += " Click a blue value to see that arm align the recording with a typical one."
    player = player_html(playlist.pairings, MOST_PLAYED_FRAMES) if playlist.pairings else ""
    return [Block(title="Where it fails", caption=caption, player=player), *blocks]


class _Playlist:
    """The pairings of a section's player, each made once."""

    def __init__(self, examples: Examples, played: bool) -> None:
        self._examples, self._played = examples, played
        self._places: dict[tuple[str, str], int] = {}
        self.pairings: list[Pairing] = []

    def block(self, table: Table, cells: dict[tuple[int, int], tuple[Row, str]]) -> Block:
        plays = {}
        for cell, (row, name) in cells.items() if self._played else ():
            if (row.arm, name) not in self._places:
                if (pairing := self._examples.pairing(row, name)) is None:
                    continue
                self._places[row.arm, name] = len(self.pairings)
                self.pairings.append(pairing)
            plays[cell] = self._places[row.arm, name]
        return replace(_table(table), half=True, plays=plays)
