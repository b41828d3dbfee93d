"""`casa run`, `casa sync` and `casa ui`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from casa.errors import InputError
from casa_tune.cli.common import (
    data_option,
    plugin_option,
    quick_option,
    set_option,
    store_option,
    version_options,
)

if TYPE_CHECKING:
    from casa_tune.store import Store

RESYNC_SECONDS = 30


@click.command()
@click.argument("spec")
@data_option
@set_option
@plugin_option
@quick_option
@version_options
@click.option("--dry-run", is_flag=True, help="List the runs and which are done; train nothing.")
@click.option("--address", metavar="HOST:PORT", help="Train on this Ray cluster, or on `auto`.")
@store_option
def run(
    spec: str,
    data: tuple[str, ...],
    settings: dict[str, str],
    plugins: tuple[str, ...],
    quick: bool,
    reuse: bool,
    retrain: tuple[str, ...],
    dry_run: bool,
    address: str | None,
    store: str | None,
) -> None:
    """Train what is missing of a spec, and print its table.

    SPEC is a YAML file or the name of a shipped spec. After an interruption or any fault, run
    the same command again.
    """
    from casa_tune.execution.runtime import check_address
    from casa_tune.plan import prepare
    from casa_tune.store import open_store

    check_address(address)
    opened = open_store(store)
    plan = prepare(
        spec,
        opened,
        data,
        settings,
        quick,
        plugins=plugins,
        reuse=reuse,
        retrain=retrain,
        dry_run=dry_run,
    )
    if dry_run:
        from casa_tune.plan.listing import list_runs

        click.echo(list_runs(opened, plan))
        return

    from casa_tune.reporting import print_table
    from casa_tune.sweep import execute

    counts = execute(opened, plan, address)
    print_table(opened, opened.plan(plan.handle))  # A search has added its finalists.
    raise SystemExit(counts.exit_status)


@click.command()
@click.argument("spec", required=False)
@store_option
def sync(spec: str | None, store: str | None) -> None:
    """Bring MLflow up to date with the store, for one spec or all."""
    from casa_tune.tracking import try_sync

    opened, only = _open(store, spec)
    behind = False
    for name in _spec_names(opened, only):
        if try_sync(opened, name):
            click.echo(f"{name}: up to date")
        else:
            click.echo(f"{name}: not up to date", err=True)
            behind = True
    if behind:
        raise SystemExit(1)


@click.command()
@click.argument("spec", required=False)
@click.option("--port", type=click.IntRange(1, 65535), default=5000, show_default=True)
@store_option
def ui(spec: str | None, port: int, store: str | None) -> None:
    """Serve MLflow on this machine, and print the links to the runs and the promoted models."""
    import signal
    import subprocess
    from contextlib import ExitStack, suppress

    from casa_tune.execution.runtime import on_signals
    from casa_tune.store.ledger import ledgers
    from casa_tune.tracking import experiment_id, try_sync
    from casa_tune.tracking.client import redacted, team_uri
    from casa_tune.tracking.registry import connected
    from casa_tune.tracking.server import HOST, check_port, serving
    from casa_tune.tracking.view import model_link, runs_link

    opened, only = _open(store, spec)
    names = _spec_names(opened, only)
    team_server = uri if (uri := team_uri() or "").startswith("http") else None
    if not team_server:
        check_port(port)
    for name in names:
        if not try_sync(opened, name):
            click.echo(f"{name}: not up to date", err=True)
    with on_signals(signal.default_int_handler), ExitStack() as stack:
        with connected(opened) as client:
            experiments = {name: experiment_id(client, opened, name) for name in names}
        server = None if team_server else stack.enter_context(serving(opened, port))
        address = redacted(team_server or f"http://{HOST}:{port}")
        for name, experiment in experiments.items():
            click.echo(f"{name}: {runs_link(address, experiment, own=not team_server)}")
        for ledger in ledgers(opened, skip_damaged=True):
            if any(version.spec in names for version in ledger.versions):
                link = model_link(address, ledger.name, own=not team_server)
                click.echo(f"models:/{ledger.name}: {link}")
        if server is None:
            return
        click.echo("Ctrl-C stops the server.", err=True)
        while server.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                server.wait(RESYNC_SECONDS)
            for name in _spec_names(opened, only):  # A cluster may be filling the store.
                try_sync(opened, name)
        raise OSError(f"the MLflow server ended with status {server.returncode}")


def _open(store: str | None, spec: str | None) -> tuple[Store, str | None]:
    from casa_tune.plan.lookup import locate
    from casa_tune.store import open_store
    from casa_tune.store.submissions import store_for

    if not spec:
        return open_store(store_for(store)), None
    opened, plan = locate(spec, store)
    return opened, plan.name


def _spec_names(store: Store, only: str | None) -> list[str]:
    """The given spec's name, or all in the store, the latest first."""
    names = [only] if only else [plan.name for plan in store.plans(skip_damaged=True)]
    if not names:
        raise InputError(f"the store {store.uri} has no runs yet; start with `casa run`")
    return list(dict.fromkeys(names))


COMMANDS: list[click.Command] = [run, sync, ui]
