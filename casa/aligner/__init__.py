"""What users hold: a trained model or a baseline, which embeds and aligns raw recordings."""

from os import PathLike
from pathlib import Path

from casa.aligner.base import Aligner
from casa.aligner.baselines import BASELINES
from casa.config import resolve
from casa.errors import InputError


def load_model(source: str | PathLike[str] | bytes) -> Aligner:
    """A checkpoint, as a path or as bytes, or the baseline `clock` or `pose`."""
    if isinstance(source, str) and source in BASELINES:
        return BASELINES[source](resolve(), None, {"baseline": source})
    if not isinstance(source, bytes) and not Path(source).is_file():
        raise InputError(f"{source} is neither a checkpoint file nor a baseline (clock, pose)")
    from casa.aligner.trained import TrainedModel

    if isinstance(source, bytes):
        return TrainedModel.from_bytes(source, "the checkpoint")
    return TrainedModel.from_bytes(Path(source).read_bytes(), str(source))
