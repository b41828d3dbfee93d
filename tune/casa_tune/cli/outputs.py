"""Result files: checked before the work starts, and written whole or not at all."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from casa.errors import InputError

FILE = click.Path(dir_okay=False, path_type=Path)
PICTURES = (".png", ".svg", ".pdf")


def check_output(path: Path, suffixes: Sequence[str], inputs: Sequence[str | Path]) -> None:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name must end in {' or '.join(suffixes)}")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    sources = [
        Path(name) for given in map(str, inputs) for name in (given, given.rpartition(":")[0])
    ]
    if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
        raise InputError(f"writing {path} would overwrite an input: choose another name")


def check_outside(path: Path, folder: str | Path) -> None:
    """A dataset's folder takes any file in it for a recording, or for its labels."""
    if path.resolve().is_relative_to(Path(folder).resolve()):
        raise InputError(f"{path} would become part of the data in {folder}: write it elsewhere")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft with the same suffix, which takes the place of `path` once it is written."""
    draft = path.with_name(f".{path.stem}.part{path.suffix.lower()}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
