"""What MLflow shows of a report: figures on the parent runs, the page, pictures on the children."""

from functools import cached_property, partial

from casa.errors import InputError
from casa_tune.reporting import embeddings
from casa_tune.reporting.drawing import picture
from casa_tune.reporting.examples import Embedded
from casa_tune.reporting.failures import tested_data
from casa_tune.reporting.model import Report, Row
from casa_tune.reporting.page import as_html
from casa_tune.reporting.stats import Interval
from casa_tune.reporting.tables import objective_table
from casa_tune.reporting.wording import against_pose, covered
from casa_tune.store import Store
from casa_tune.tally import ranked_runs

MOST_PICTURED_RUNS = 60
TAGGED = ("test", "difference", "verdict")

Place = tuple[str, str | None, str]  # dataset, action, arm


class Publication:
    """Each part is made when it is first asked for."""

    def __init__(self, report: Report, store: Store):
        self.report, self._store = report, store

    @cached_property
    def metrics(self) -> dict[Place, dict[str, float]]:
        return {
            (section.dataset, section.action, row.arm): _figures(row, section.objective)
            for section in self.report.sections
            for row in section.rows
        }

    @cached_property
    def tags(self) -> dict[Place, dict[str, str]]:
        """Each arm's line of the table, which reads better in MLflow than three long numbers."""
        found = {}
        for section in self.report.sections:
            table = objective_table(section)
            for row, cells in zip(section.rows, table.body, strict=True):
                line = dict(zip(table.header, cells, strict=True))
                place = (section.dataset, section.action, row.arm)
                found[place] = {name: line.get(name) or "-" for name in TAGGED}
                found[place]["intervals"] = covered(section)
                found[place]["best"] = "by validation" if row is section.best else "-"
                found[place]["against_pose"] = (
                    against_pose(section) if row is section.best else ""
                ) or "-"
        return found

    @cached_property
    def html(self) -> str:
        return as_html(self.report, self._store)

    @cached_property
    def pictures(self) -> dict[str, dict[str, bytes]]:
        """A match matrix by key: for each arm's best seed, then its second best, and so on."""
        cells = self.report.plan.cells
        runs = sorted(
            (rank, index, result.key)
            for index, cell in enumerate(cells)
            for rank, result in enumerate(ranked_runs(cell, self.report.results))
        )
        made = {}
        for _, index, key in runs[:MOST_PICTURED_RUNS]:
            if (data := tested_data(self._store, cells[index])) is None:
                continue
            try:
                run = Embedded.of(self._store, self.report.results[key], cells[index].arm, data)
            except InputError:  # cleaned away
                continue
            names = list(run.recordings)
            alike = [name for name in names if run.recordings[name].labelled]
            if len(names := alike if len(alike) > 1 else names) > 1:
                # The first with the last, so that their subjects tend to differ.
                draw = partial(embeddings.match, pairing=run.pairing(names[0], names[-1]))
                made[key] = {"matches.png": picture(draw, "png")}
        return made


def _figures(row: Row, objective: str) -> dict[str, float]:
    """Every metric's mean and interval, and the objective's difference from the reference."""
    named: dict[str, Interval] = {}
    for split, figures in (("test", row.test), ("val", row.validation)):
        named |= {f"{split}/{name}": interval for name, interval in figures.metrics.items()}
        if figures.difference:
            named[f"{split}/{objective}_difference"] = figures.difference[objective]
    ends = {"": "mean", "_low": "low", "_high": "high"}
    # MLflow's comparison plots the metric that was logged first: let it be the one that decides.
    values = {"objective": row.validation.metrics[objective].mean} | {
        name + suffix: getattr(interval, end)
        for name, interval in named.items()
        for suffix, end in ends.items()
    }
    values["seeds"] = row.seeds
    return {name: value for name, value in values.items() if value is not None}
