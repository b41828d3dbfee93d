"""The `casa` command. Each module lists its `COMMANDS` and imports its libraries inside them."""

import atexit
import gc
from importlib import import_module
from typing import Any, NoReturn

import click

from casa.errors import Diverged, InputError

MODULES = ("run", "report", "promote", "housekeeping", "train", "data", "use", "cluster")
BAD_PATH = (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError)


class Casa(click.Group):
    """Turns the errors that users can cause into one message and the documented exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a pager closes.
        except (InputError, *BAD_PATH) as error:
            _leave(f"Error: {error}", 2)
        except (Diverged, OSError) as error:
            _leave(f"Error: {error}", 1)
        except KeyboardInterrupt:
            _leave("Interrupted.", 130)


def _leave(message: str, status: int) -> NoReturn:
    click.echo(message, err=True)
    raise SystemExit(status)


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
