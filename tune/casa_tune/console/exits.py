"""From errors to messages and exit statuses."""

from typing import Any, NoReturn

import click

from casa.errors import Diverged, InputError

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
