"""Find the licensed model files in a user's folder, and hash them. Needs no torch."""

from __future__ import annotations

import functools
import hashlib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from casa.errors import SettingError

if TYPE_CHECKING:
    from casa.config import BodyConfig

FOLDER_VARIABLE = "CASA_BODY_MODELS"
FAMILIES = ("smplx", "smpl", "smplh")
"""In order of preference: the paper uses SMPL-X."""
GENDERS = ("neutral", "male", "female")

_SITES = {
    "smplx": "https://smpl-x.is.tue.mpg.de",
    "smpl": "https://smpl.is.tue.mpg.de",
    "smplh": "https://mano.is.tue.mpg.de",
    "mano": "https://mano.is.tue.mpg.de",
}
_SEARCH_DEPTH = 4  # enough for a folder of unpacked downloads


def model_files(kind: str, folder: str | Path | None) -> tuple[Path, ...]:
    """The files that pose a dataset of this kind: one body, or the left and the right hand."""
    if kind == "mano":
        return tuple(find_model(folder, [("mano", side)]) for side in ("left", "right"))
    return (find_model(folder, [(family, gender) for gender in GENDERS for family in FAMILIES]),)


def find_model(folder: str | Path | None, choices: list[tuple[str, str]]) -> Path:
    """The file of the first (family, gender or side) among `choices` that the folder holds."""
    family, variant = choices[0]
    wanted = f"{family}_{variant}".upper() + (".npz" if family == "smplx" else ".pkl")
    offer = f"Its makers offer it, under their own licence, at {_SITES[family]}"
    folder = folder or os.environ.get(FOLDER_VARIABLE)
    if not folder:
        raise SettingError(
            "body.models",
            f"pose parameters need the body model {wanted}: set body.models (or {FOLDER_VARIABLE}) "
            f"to the folder that holds it. {offer}",
        )
    root = Path(folder).expanduser()
    if not root.is_dir():
        raise SettingError(
            "body.models", f"{root} is not a folder; it should hold {wanted}. {offer}"
        )
    paths = _files_below(root, (".npz", ".pkl"))
    for choice in choices:
        for path in paths:
            if is_model(path, *choice):
                return path
    raise SettingError("body.models", f"{wanted} is not in {root}. {offer}")


def vposer_file(path: str | Path) -> Path:
    """The VPoser checkpoint: the file itself, or the latest snapshot in the unpacked download."""
    path = Path(path).expanduser()
    snapshots = _files_below(path, (".ckpt",)) if path.is_dir() else [path]
    if not snapshots or not snapshots[-1].is_file():
        raise SettingError(
            "body.vposer",
            f"there is no VPoser checkpoint (V02_05_*.ckpt) at {path}. "
            f"Its makers offer VPoser v2.0, under their own licence, at {_SITES['smplx']}",
        )
    return snapshots[-1]


def digest(config: BodyConfig, kind: str | None) -> dict[str, str]:
    """Content hashes of the model files that a run on a dataset of this kind would use."""
    hashes = {}
    if kind and (config.models or os.environ.get(FOLDER_VARIABLE)):
        hashes["models"] = "+".join(map(file_digest, model_files(kind, config.models)))
    if kind == "smpl" and config.vposer:
        hashes["vposer"] = file_digest(vposer_file(config.vposer))
    return hashes


def file_digest(path: Path) -> str:
    """SHA-256 of a file, read once while it stays unchanged: a plan asks for it for every run."""
    return _sha256(*file_version(path))


def file_version(path: Path) -> tuple[Path, int, int]:
    """A cache key that changes when the file does."""
    status = path.stat()
    return path.resolve(), status.st_size, status.st_mtime_ns


@functools.cache
def _sha256(path: Path, _size: int, _modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _files_below(root: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return [
        path
        for depth in range(_SEARCH_DEPTH)
        for suffix in suffixes
        for path in sorted(root.glob("*/" * depth + f"[!.]*{suffix}"))
    ]


def is_model(path: Path, family: str, variant: str) -> bool:
    """Goes by the names that the makers' downloads use, and the ones that smplx asks for."""
    names = [rf"{family}_{variant}\.\w+"]
    if family == "smpl":
        names.append(rf"basicmodel_({variant}|{variant[0]})_lbs[^/]*")
    if family in ("smplh", "smplx"):
        names.append(rf"[^/]*{family}[^/]*/{variant}/model\.npz")
    return bool(re.search(f"/({'|'.join(names)})$", path.absolute().as_posix(), re.IGNORECASE))
