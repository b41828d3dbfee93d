"""A user's own Python file: reading it, running it, and pointing at its lines."""

import linecache
import sys
import tokenize
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from hashlib import sha256
from os import PathLike
from pathlib import Path
from types import ModuleType

from casa.errors import Diverged, InputError

MAX_BYTES = 1_000_000


@dataclass(frozen=True)
class Plugin:
    """The text of a file, so that a sweep runs it as it was, wherever it goes."""

    path: str
    """What messages call it. Nothing is read from there again."""
    source: str = field(repr=False)

    @property
    def sha256(self) -> str:
        return sha256(self.source.encode()).hexdigest()

    @property
    def name(self) -> str:
        return Path(self.path).name

    @contextmanager
    def blamed(self, place: str | None = None) -> Iterator[None]:
        """Turn an error into a message with the last line of this file that led to it."""
        try:
            yield
        except (Diverged, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            if isinstance(error, InputError) and self.path in str(error):
                raise
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == self.path]
            cause = str(error) if isinstance(error, InputError) else _described(error)
            if isinstance(error, SyntaxError) and error.filename == self.path:
                lines, cause = [error.lineno], error.msg
            where = f"{self.path}, line {lines[-1]}" if lines else place or self.path
            raise InputError(f"{where}: {cause}") from error


PluginFile = str | PathLike[str] | Plugin


def read_plugins(files: PluginFile | Iterable[PluginFile]) -> tuple[Plugin, ...]:
    """Each distinct text once, in the order given."""
    listed = [files] if isinstance(files, str | PathLike | Plugin) else files
    plugins = [each if isinstance(each, Plugin) else _read(Path(each)) for each in listed]
    return tuple({plugin.source: plugin for plugin in plugins}.values())


def _read(path: Path) -> Plugin:
    path = path.expanduser()
    if not path.is_file():
        raise InputError(f"there is no plugin file {path}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES:,} bytes, the limit for a plugin")
    try:
        with tokenize.open(path) as file:
            return Plugin(str(path), file.read())
    except (SyntaxError, UnicodeDecodeError):
        raise InputError(f"{path} is not UTF-8 text: save the plugin as UTF-8") from None


@cache
def module_of(plugin: Plugin) -> ModuleType:
    """Run the file, once in a process."""
    module = ModuleType(
        f"casa_plugin_{sha256(f'{plugin.path} {plugin.source}'.encode()).hexdigest()[:16]}"
    )
    module.__file__ = plugin.path
    sys.modules[module.__name__] = module  # dataclasses look their module up
    # Tracebacks then show its lines on a worker too, where the file does not exist.
    lines = plugin.source.splitlines(keepends=True)
    linecache.cache[plugin.path] = (len(plugin.source), None, lines, plugin.path)
    with plugin.blamed():
        exec(compile(plugin.source, plugin.path, "exec", dont_inherit=True), vars(module))
    return module


def _described(error: BaseException) -> str:
    cause = f"{type(error).__name__}: {error}"
    if isinstance(error, ModuleNotFoundError):
        cause += ". Only the plugin's own file travels, so what it imports must be installed"
    return cause
