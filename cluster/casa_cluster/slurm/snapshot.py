"""A copy of some packages as they are now, in a folder that is named by its content."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

_COMPILED = "__pycache__"


def location(packages: Iterable[Path], parent: Path) -> Path:
    digest = hashlib.sha256()
    for file, name in _files(packages):
        if _COMPILED not in name.parts:
            digest.update(bytes(name) + hashlib.sha256(file.read_bytes()).digest())
    return parent / digest.hexdigest()[:16]


def take(packages: list[Path], parent: Path) -> Path:
    """Jobs with the same code share one copy, and with it the kernels that they compile."""
    if (target := location(packages, parent)).is_dir():
        return target
    draft = parent / f".{uuid.uuid4().hex}"
    try:
        for file, name in _files(packages):
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, draft / name)
            times = file.stat()  # By which Python and numba trust what they have compiled.
            os.utime(draft / name, ns=(times.st_atime_ns, times.st_mtime_ns))
        # A file may have been saved since it was hashed.
        target = location([draft / package.name for package in packages], parent)
        draft.rename(target)
    except OSError:
        if not target.is_dir():  # Or another submission was faster.
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return target


def _files(packages: Iterable[Path]) -> Iterator[tuple[Path, Path]]:
    """Each file, with its path from its package's parent. An editor's hidden ones are left out."""
    for package in packages:
        for file in sorted(package.rglob("*")):
            if file.is_file() and not file.name.startswith("."):
                yield file, file.relative_to(package.parent)
