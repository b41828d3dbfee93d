"""`casa report`."""

from pathlib import Path

import click

from casa.errors import InputError
from casa.util import file_kinds
from casa_tune.cli.common import FILE, store_option

SUFFIXES = {
    ".txt": "table",
    ".json": "json",
    ".csv": "csv",
    ".md": "markdown",
    ".tex": "latex",
    ".html": "html",
}


@click.command()
@click.argument("spec")
@click.option(
    "--format",
    "format",
    type=click.Choice(list(SUFFIXES.values()), case_sensitive=False),
    help="[default: by the suffix of --out, else table]",
)
@click.option("--out", type=FILE, help="Write to this file.")
@click.option(
    "--metric",
    "metrics",
    metavar="NAME",
    multiple=True,
    help="Show this metric, or `all`, in place of the usual ones. Repeat for more.",
)
@store_option
def report(
    spec: str, format: str | None, out: Path | None, metrics: tuple[str, ...], store: str | None
) -> None:
    """Show what helps, what hurts and what is noise. Works while the sweep runs.

    SPEC is a spec file, or the name under which one was run.
    """
    from casa.data.outputs import Output
    from casa_tune import reporting
    from casa_tune.plan.lookup import locate

    output = out and Output(out, file_kinds.REPORT, [spec], make_folder=True)
    format = _format(format, out)
    opened, name = locate(spec, store)
    summary = reporting.summarize(opened, name)
    if output:
        output.write(reporting.render(summary, opened, format, metrics))
        click.echo(f"Wrote {out}", err=True)
    elif format == "table":
        reporting.terminal.show(summary, reporting.chosen_metrics(metrics))
    else:
        click.echo(reporting.render(summary, opened, format, metrics), nl=False)


def _format(asked: str | None, out: Path | None) -> str:
    named = SUFFIXES.get(out.suffix.lower() if out else "", "table")
    if asked and named not in (asked, "table"):  # any format is text, and may go into a .txt
        raise InputError(f"--format is {asked}, but the name {out} says {named}: change one")
    return asked or named


COMMANDS: list[click.Command] = [report]
