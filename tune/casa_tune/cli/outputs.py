"""Result files: checked before the work starts, and written whole or not at all."""

from collections.abc import Sequence
from pathlib import Path

import click

from casa.errors import InputError

FILE = click.Path(dir_okay=False, path_type=Path)
PICTURES = (".png", ".svg", ".pdf")


def check_output(path: Path, suffixes: Sequence[str], inputs: Sequence[str]) -> None:
    """`inputs` are files, folders or DATASET:NAME."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name must end in {' or '.join(suffixes)}")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and any(path.samefile(source) for source in _existing(inputs)):
        raise InputError(f"writing {path} would overwrite an input: choose another name")


def check_outside(path: Path, *inputs: str) -> None:
    """A dataset's folder takes any file in it for a recording, or for its labels."""
    for folder in _existing(inputs):
        if path.resolve().is_relative_to(folder.resolve()):
            raise InputError(
                f"writing {path} would change the data in {folder}: choose another place"
            )


def _existing(inputs: Sequence[str]) -> list[Path]:
    names = [name for given in inputs for name in (given, given.rpartition(":")[0]) if name]
    return [path for name in names if (path := Path(name).expanduser()).exists()]
