"""Turning whatever is wrong with files into one message that names them."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

from casa.errors import InputError

# What numpy and zipfile raise on a file that is cut short or is something else.
_DAMAGE = (
    ValueError,
    TypeError,
    EOFError,
    NotImplementedError,
    zipfile.BadZipFile,
    zlib.error,
    TokenError,
)


class NoMotion(InputError):
    """A sound file that holds something else, such as forces. A folder passes it over."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Errors raised inside name `path`."""
    try:
        yield
    except InputError as error:
        if str(path) in str(error):
            raise
        kind = NoMotion if isinstance(error, NoMotion) else InputError
        raise kind(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except _DAMAGE as error:
        raise InputError(f"{path}: damaged, or not a {path.suffix} file ({error})") from None


class Problems:
    """Collects errors, so that the user hears of all of them at once."""

    def __init__(self) -> None:
        self._messages: list[str] = []

    @contextmanager
    def at(self, path: Path, line: int | None = None) -> Iterator[None]:
        try:
            with reading(path):
                try:
                    yield
                except InputError as error:
                    raise InputError(f"line {line}: {error}") if line else error from None
        except _Several as several:
            self._messages += several.messages
        except InputError as error:
            self._messages.append(str(error))

    def check(self) -> None:
        if self._messages:
            raise _Several(self._messages)


class _Several(InputError):
    def __init__(self, messages: list[str]) -> None:
        super().__init__(messages)
        self.messages = messages

    def __str__(self) -> str:
        heading = [f"{len(self.messages)} problems:"] * (len(self.messages) > 1)
        return "\n  ".join(heading + self.messages)
