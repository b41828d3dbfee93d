"""The kinds of file that casa writes, and how each is known by its content.

A new kind of output is one line here. The marks also fit what earlier releases wrote.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path

_END = 8192  # bytes read from each end of a file
_CSV = rb"\A(\xef\xbb\xbf)?"


@dataclass(frozen=True)
class Kind:
    name: str
    suffixes: tuple[str, ...]
    """`""` allows a name with no suffix, and `"*"` any suffix that stands for no other format."""
    mark: bytes
    """A pattern that is matches every such file's start, joined to its end."""

    def allows(self, suffix: str) -> bool:
        return suffix in self.suffixes or ("*" in self.suffixes and suffix not in _FORMATS)

    def recognises(self, path: Path) -> bool:
        return bool(re.match(self.mark, _ends(path)))


CHECKPOINT = Kind("a checkpoint", (".safetensors", "*"), rb'(?s)\A.{8}\{.*"casa\.checksum"')
DATASET = Kind("a dataset", (".npz",), rb"(?s)\APK.*lengths\.npy")
EMBEDDING = Kind("an embedding", (".npy",), rb"(?s)\A\x93NUMPY.{4}\{[^}]*'<f4'[^}]*\(\d+, \d+\)")
ALIGNMENT = Kind("an alignment", (".csv",), _CSV + rb"frame_a,frame_b\b")
LABELS = Kind("a sheet from casa label", (".csv",), _CSV + rb"recording,.*,confidence,.*source\b")
RESULTS = Kind("a table from casa results", (".csv",), _CSV + rb"dataset,action,arm,seed,")
PLAYER = Kind("a player", (".html",), rb'(?s)\A<!doctype html>.*</h1><div class="casa-player">')
PICTURE = Kind(
    "a plot",
    (".png", ".svg", ".pdf"),
    rb"(?s)\A(\x89PNG.*Software\0Matplotlib|<\?xml.*<dc:title>Matplotlib|%PDF-1\.4\n%\xac\xdc)",
)
REPORT = Kind(
    "a report",
    (".txt", ".json", ".csv", ".md", ".tex", ".html", ""),
    rb"\A.*: \d+ of \d+ runs? finished"  # text and Markdown
    rb'|\A\{"format": \d+, "name": '
    rb"|" + _CSV + rb"dataset,action,actions,"
    rb"|\A% Needs \\usepackage\{booktabs\}"
    rb"|\A(?s:.*)casa report</title>",
)

KINDS = tuple(kind for kind in list(globals().values()) if isinstance(kind, Kind))
_FORMATS = {suffix for kind in KINDS for suffix in kind.suffixes} - {""} | {
    *(".bvh", ".c3d", ".trc", ".tsv", ".mat", ".pkl", ".onnx"),
    *(".yaml", ".yml", ".py", ".xlsx", ".zip", ".jpg", ".mp4"),
}


def kind_of(path: Path) -> Kind | None:
    """Which of casa's outputs this file is, if any."""
    ends, suffix = _ends(path), path.suffix.lower()
    return next((k for k in KINDS if k.allows(suffix) and re.match(k.mark, ends)), None)


def _ends(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.read(_END)
        file.seek(max(len(start), file.seek(0, os.SEEK_END) - _END))
        return start + file.read()
