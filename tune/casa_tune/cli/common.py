"""Options and arguments that several commands share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casa.errors import InputError

if TYPE_CHECKING:
    from casa.aligner.base import Aligner

FILE = click.Path(dir_okay=False, path_type=Path)


def _parse_settings(
    _context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, str]:
    settings = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {pair}: write KEY=VALUE, as in --set train.lr=3e-4")
        settings[key.strip()] = value.strip()
    return settings


store_option = click.option(
    "--store",
    metavar="DIR",
    help="A folder or an s3:// address.  [default: $CASA_STORE, else ./casa-store]",
)
set_option = click.option(
    "--set",
    "settings",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_parse_settings,
    help="Change a setting, as in --set train.lr=3e-4. Repeat for more.",
)
data_option = click.option(
    "--data",
    metavar="PATH",
    multiple=True,
    help="Use this dataset in place of the spec's. Repeat for more.",
)
quick_option = click.option("--quick", is_flag=True, help="Shrink every run, for a first look.")


plugin_option = click.option(
    "--plugin",
    "plugins",
    metavar="FILE",
    multiple=True,
    help="Run this Python file of your own components. Repeat for more.",
)


def version_options(command: Callable[..., Any]) -> Callable[..., Any]:
    reuse = click.option(
        "--reuse", is_flag=True, help="Take results that other code gave with the same settings."
    )
    retrain = click.option(
        "--retrain", metavar="ARM", multiple=True, help="Train this arm again. Repeat for more."
    )
    return reuse(retrain(command))


def open_model(name: str, store: str | None = None, plugins: Sequence[str] = ()) -> Aligner:
    """Load a checkpoint file, a baseline (`clock`, `pose`, `motion`) or `models:/NAME@ALIAS`."""
    if name.startswith("models:/"):
        from casa_tune.store.promoted import load_model

        return load_model(name, store, plugins)
    import casa

    return casa.load_model(name, plugins)
