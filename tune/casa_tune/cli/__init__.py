"""The `casa` command. Each module lists its `COMMANDS` and imports its libraries inside them."""

import atexit
import gc
from importlib import import_module

import click

from casa_tune.console.exits import Casa

MODULES = (
    "run",
    "report",
    "show",
    "promote",
    "housekeeping",
    "train",
    "data",
    "use",
    "cluster",
    "doctor",
)


@click.group(cls=Casa, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="casa")
def main() -> None:
    """Ablations and hyperparameter search for self-supervised skeleton alignment."""
    # Searching the large libraries' objects for cycles, on import and at exit, takes a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


for _module in MODULES:
    for _command in import_module(f"{__name__}.{_module}").COMMANDS:
        main.add_command(_command)
