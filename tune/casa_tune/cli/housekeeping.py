"""`casa list`, `casa delete` and `casa clean`."""

import json
import sys
import time
from itertools import groupby
from pathlib import Path

import click

from casa_tune.cli.common import store_option


@click.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
@store_option
def list_specs(as_json: bool, store: str | None) -> None:
    """Show every plan in the store, with its progress and its promoted models.

    Any command takes a plan's NAME@ID in place of a spec.
    """
    from casa_tune.housekeeping.overview import overview
    from casa_tune.reporting.tables import Table
    from casa_tune.reporting.terminal import show_tables
    from casa_tune.reporting.text import plain
    from casa_tune.store import open_store
    from casa_tune.store.submissions import store_for

    opened = open_store(store_for(store))
    specs = overview(opened)
    if as_json:
        click.echo(json.dumps(specs))
        return
    if not specs:
        click.echo(f"No spec was run in {opened.uri} yet: start with `casa run`.")
        return
    body, twice = [], {spec["name"] for spec in specs if not spec["default"]}
    for spec in specs:
        lost = [f"{spec[state]} {state}" for state in ("failed", "diverged") if spec[state]]
        kinds = [kind for kind in ("search", "quick") if spec[kind]]
        body.append(
            [
                plain(spec["plan"]) + (" *" if spec["default"] and spec["name"] in twice else ""),
                ", ".join([spec["state"], *kinds]),
                ", ".join([f"{spec['finished']}/{spec['runs']}", *lost]),
                plain(", ".join(spec["datasets"])),
                plain(", ".join(map("=".join, spec["overrides"].items()))),
                plain(_short(spec["file"]) if spec["name"] in twice else ""),
                time.strftime("%Y-%m-%d %H:%M", time.localtime(spec["created"])),
                ", ".join(spec["models"]),
            ]
        )
    header = ["plan", "state", "runs", "data", "overrides", "file", "last run", "promoted"]
    used = [column for column in range(len(header)) if any(row[column] for row in body)]
    header, *body = ([row[column] for column in used] for row in (header, *body))
    show_tables([Table(title=opened.uri, header=header, body=body, align="l" * len(used))])
    if twice:
        click.echo("\n* is the plan that its name alone stands for.")


def _short(file: str | None) -> str:
    """A spec's file with its folder, which is what tells two of one name apart."""
    return "/".join(Path(file).parts[-2:]) if file else ""


@click.command()
@click.argument("spec")
@store_option
def delete(spec: str, store: str | None) -> None:
    """Forget one plan. Its results stay, and `casa clean` frees what only it needed.

    SPEC is a spec file, a name, or NAME@ID as `casa list` shows it.
    """
    from casa_tune.housekeeping.forgetting import forget

    click.echo(forget(spec, store))


@click.command()
@click.option("--dry-run", is_flag=True, help="List every file that would go, and remove nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@store_option
def clean(dry_run: bool, yes: bool, store: str | None) -> None:
    """Free the checkpoints that nothing needs, after saying which and asking.

    Results and curves stay, and so do each arm's best checkpoint, every promoted model, and what
    an unfinished sweep resumes from.
    """
    from rich.filesize import decimal

    from casa_tune.housekeeping.waste import find_waste, remove
    from casa_tune.store import MODEL, open_store

    opened = open_store(store)
    waste = sorted(find_waste(opened), key=lambda each: (each.reason, str(each.path)))
    if not waste:
        click.echo(f"Nothing to remove from {opened.uri}.")
        return
    click.echo(f"Would remove from {opened.uri}:")
    for reason, group in groupby(waste, key=lambda each: each.reason):
        files = list(group)
        size = decimal(sum(each.size for each in files))
        click.echo(f"  {size} in {len(files)} {'file' if len(files) == 1 else 'files'} {reason}")
        for each in files if dry_run else ():
            click.echo(f"    {each.path}")
    if any(str(each.path).endswith(MODEL) for each in waste):
        click.echo("Those runs keep their scores, but a metric added later will read n/a for them.")
    if dry_run:
        return
    if yes or _confirmed():
        click.echo(f"Freed {decimal(remove(opened, waste))}.")
    else:
        click.echo("Nothing was removed. --yes removes them without asking.")


def _confirmed() -> bool:
    click.echo("Remove them? [y/N] ", nl=False, err=True)
    answer = sys.stdin.readline()  # click.confirm would abort where there is no input
    if not sys.stdin.isatty():
        click.echo(err=True)
    return answer.strip().lower() in ("y", "yes")


COMMANDS: list[click.Command] = [list_specs, delete, clean]
