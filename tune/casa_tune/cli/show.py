"""`casa show`."""

import click

from casa.errors import InputError
from casa_tune.cli.common import store_option


@click.command()
@click.argument("spec", metavar="SPEC|KEY")
@click.option("--arm", help="As named in the table.")
@click.option("--seed", type=int)
@store_option
def show(spec: str, arm: str | None, seed: int | None, store: str | None) -> None:
    """Print one run: its settings, scores, curve and traceback, and how to repeat it.

    Of a spec's runs that fit --arm and --seed, it shows the first that failed, or else the first.
    """
    from casa_tune.plan.lookup import locate, store_of
    from casa_tune.reporting.one_run import as_text, by_arm, by_key

    opened = store_of(spec, store)
    if found := by_key(opened, spec):
        if arm or seed is not None:
            raise InputError("a key names one run, so it takes neither --arm nor --seed")
        click.echo(as_text(opened, *found))
    else:
        opened, plan = locate(spec, opened)
        click.echo(as_text(opened, by_arm(opened, plan, arm, seed), plan))


COMMANDS: list[click.Command] = [show]
