"""What runs print and warn of, kept so that a failed one can be debugged."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

MOST_CHARACTERS = 50_000


class Log:
    """The end of the output of runs that train together."""

    def __init__(self) -> None:
        self.text = ""

    @contextmanager
    def recording(self) -> Iterator[None]:
        with (
            redirect_stdout(_Copying(sys.stdout, self)),
            redirect_stderr(_Copying(sys.stderr, self)),
        ):
            yield


class _Copying:
    def __init__(self, stream: TextIO, log: Log) -> None:
        self._stream, self._log = stream, log

    def write(self, text: str) -> int:
        self._log.text = (self._log.text + text)[-MOST_CHARACTERS:]
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
