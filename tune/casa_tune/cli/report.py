"""`casa report`."""

from pathlib import Path

import click

from casa.errors import InputError
from casa_tune.cli.common import store_option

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
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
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
    from casa_tune import reporting
    from casa_tune.plan.lookup import locate

    if out and out.exists() and Path(spec).exists() and out.samefile(spec):
        raise InputError(f"--out {out} would overwrite the spec")
    format = format or SUFFIXES.get(out.suffix.lower() if out else "", "table")
    opened, name = locate(spec, store)
    summary = reporting.summarize(opened, name)
    if out:
        text = reporting.render(summary, opened, format, metrics)
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(text, encoding="utf-8")
        click.echo(f"Wrote {out}", err=True)
    elif format == "table":
        reporting.terminal.show(summary, reporting.chosen_metrics(metrics))
    else:
        click.echo(reporting.render(summary, opened, format, metrics), nl=False)


COMMANDS: list[click.Command] = [report]
