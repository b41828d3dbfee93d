"""`casa report` and `casa results`."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING

import click

from casa.errors import InputError
from casa.util import file_kinds
from casa.util.collector import collector_paused
from casa_tune.cli.common import FILE, store_option

if TYPE_CHECKING:
    from casa_tune.reporting.model import Report
    from casa_tune.store import Store

SUFFIXES = {
    ".txt": "table",
    ".json": "json",
    ".csv": "csv",
    ".md": "markdown",
    ".tex": "latex",
    ".html": "html",
}


@click.command()
@click.argument("specs", metavar="SPEC...", nargs=-1, required=True)
@click.option(
    "--format",
    "format",
    type=click.Choice([*SUFFIXES.values(), "tabular"], case_sensitive=False),
    help="tabular is the main LaTeX table with nothing around it.  "
    "[default: by the suffix of --out, else table]",
)
@click.option("--out", type=FILE, help="Write to this file.")
@click.option(
    "--figures",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also write each chart into this folder, as a PDF one column wide.",
)
@click.option(
    "--metric",
    "metrics",
    metavar="NAME",
    multiple=True,
    help="Show this metric, or `all`, in place of the usual ones. Repeat for more.",
)
@click.option(
    "--intervals",
    type=click.Choice(["subjects", "seeds"], case_sensitive=False),
    default="subjects",
    show_default=True,
    help="Cover the seeds and the choice of test subjects, or the seeds alone, as most papers do.",
)
@store_option
@collector_paused()
def report(
    specs: tuple[str, ...],
    format: str | None,
    out: Path | None,
    figures: Path | None,
    metrics: tuple[str, ...],
    intervals: str,
    store: str | None,
) -> None:
    """Show what helps, what hurts and what is noise. Works while the sweep runs.

    SPEC is a spec file, or the name under which one was run. Several are set side by side.
    """
    from casa.data.outputs import Output
    from casa_tune import reporting

    output = out and Output(out, file_kinds.REPORT, specs, make_folder=True)
    format = _format(format, out)
    opened, summary = reporting.located_report(specs, store, intervals)
    if output:
        output.write(reporting.render(summary, opened, format, metrics))
        click.echo(f"Wrote {out}", err=True)
    elif format == "table":
        reporting.terminal.show(summary, reporting.chosen_metrics(summary, metrics))
    else:
        click.echo(reporting.render(summary, opened, format, metrics), nl=False)
    if figures:
        _write_figures(summary, opened, figures)
    gc.freeze()  # Else the collector would now search all that it has missed.


@click.command()
@click.argument("spec")
@click.option(
    "--by",
    type=click.Choice(["run", "recording"], case_sensitive=False),
    default="run",
    show_default=True,
    help="A row for each run, or for each run and test recording.",
)
@click.option("--out", type=FILE, help="Write to this CSV file.")
@store_option
def results(spec: str, by: str, out: Path | None, store: str | None) -> None:
    """Give the scores of every finished run and baseline as CSV, for your own analysis."""
    from casa.data.outputs import Output
    from casa.data.table import to_csv
    from casa_tune.plan.lookup import locate
    from casa_tune.reporting.runs import flat_table

    output = out and Output(out, file_kinds.RESULTS, [spec], make_folder=True)
    header, rows = flat_table(*locate(spec, store), by)
    text = to_csv([header, *rows])
    if output:
        output.write(text)
        click.echo(f"Wrote {out}", err=True)
    else:
        click.echo(text, nl=False)


def _write_figures(summary: "Report", store: "Store", folder: Path) -> None:
    from casa.data.outputs import Output
    from casa_tune.reporting.figures import pdf_files

    charts = dict(pdf_files(summary, store))
    outputs = [Output(folder / name, file_kinds.PICTURE, make_folder=True) for name in charts]
    for output, (name, chart) in zip(outputs, charts.items(), strict=True):
        output.write(chart.pdf())
        click.echo(f"Wrote {folder / name}", err=True)
    if not charts:
        click.echo("There is no chart to draw until a run has finished.", err=True)


def _format(asked: str | None, out: Path | None) -> str:
    named = SUFFIXES.get(out.suffix.lower() if out else "", "table")
    # Any format is text, and may go into a .txt.
    if asked and named not in (asked.replace("tabular", "latex"), "table"):
        raise InputError(f"--format is {asked}, but the name {out} says {named}: change one")
    return asked or named


COMMANDS: list[click.Command] = [report, results]
