"""Digests of casa's own source, so that a run's key notices an edit."""

from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from casa.util.code_digest import code_digest

ROOT = Path(__file__).parents[1]
# Packages and modules, hashed whole. Settings enter a key by their values, and data by its content.
TRAINING = (
    "align", "aligner/base.py", "aligner/trained.py", "augment", "batches", "body",
    "data/splits.py", "data/twins.py", "losses", "model", "preprocess", "skeleton", "training",
    "util/random_streams.py", "util/seeding.py",
)  # fmt: skip
SCORING = ("aligner/baselines.py", "data/fingerprints.py", "data/seen.py", "metrics")


class Code(NamedTuple):
    training: str
    scoring: str


def current_code() -> Code:
    """As the files are now. A process that imported them earlier may be running other code."""
    return Code(_digest(TRAINING), _digest(SCORING))


def _digest(names: tuple[str, ...]) -> str:
    paths = (ROOT / name for name in names)
    # An editor's hidden copies, such as Jupyter's checkpoints, are no part of the code.
    files = [file for path in paths for file in ([path] if path.suffix else path.rglob("*.py"))]
    named = {file.relative_to(ROOT).as_posix(): file for file in files}
    lines = (
        f"{name} {_of_source(named[name].read_bytes())}"
        for name in sorted(named)
        if "/." not in name
    )
    return sha256("\n".join(lines).encode()).hexdigest()[:16]


_of_source = cache(code_digest)
