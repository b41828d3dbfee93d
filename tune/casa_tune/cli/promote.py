"""`casa promote`."""

import click

from casa.errors import InputError
from casa_tune.cli.common import store_option


@click.command()
@click.argument("spec")
@click.option("--arm", help="As named in the table.  [default: the best by validation]")
@click.option("--model", metavar="NAME", help="The model's name.  [default: the spec's]")
@click.option("--alias", default="champion", show_default=True, help="The alias to move.")
@click.option("--force", is_flag=True, help="Promote even if unfinished, or worse than another.")
@click.option("--rollback", is_flag=True, help="Give the alias back to its previous model.")
@store_option
def promote(
    spec: str,
    arm: str | None,
    model: str | None,
    alias: str,
    force: bool,
    rollback: bool,
    store: str | None,
) -> None:
    """Register a spec's best model as models:/NAME@ALIAS.

    The sweep must be finished, and on validation the model must be no worse than each baseline
    and the model that holds the alias. Exits with 1 if it is refused.
    """
    if rollback and (arm or force):
        raise InputError("--rollback takes neither --arm nor --force")
    from casa_tune.plan.lookup import locate
    from casa_tune.promotion import aliases
    from casa_tune.promotion.names import model_names
    from casa_tune.tracking.client import redacted, team_uri
    from casa_tune.tracking.view import model_link

    opened, plan = locate(spec, store)
    if rollback:
        outcomes = aliases.roll_back(opened, plan, model, alias)
    else:
        outcomes = aliases.promote(opened, plan, arm, model, alias, force)
    refused = False
    for outcome in outcomes:
        lines = [outcome.summary, *(f"  - {detail}" for detail in outcome.details)]
        click.echo("\n".join(lines), err=outcome.refused)
        refused |= outcome.refused
    if refused:
        raise SystemExit(1)
    if not (server := team_uri() or "").startswith("http"):
        click.echo("`casa ui` prints its link in MLflow's registry.", err=True)
        return
    for name in model_names(plan, model).values():
        click.echo(f"In MLflow: {model_link(redacted(server), name, own=False)}", err=True)


COMMANDS: list[click.Command] = [promote]
