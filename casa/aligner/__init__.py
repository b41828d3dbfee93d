"""What users hold: a trained model or a baseline, which embeds and aligns raw recordings."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from casa.aligner.base import Aligner
from casa.aligner.baselines import BASELINES
from casa.config import resolve
from casa.config.plugins import PluginFile, read_plugins
from casa.errors import InputError


def load_model(
    source: str | PathLike[str] | bytes, plugins: PluginFile | Iterable[PluginFile] = ()
) -> Aligner:
    """A checkpoint, as a path or as bytes, or a baseline by its name, such as `pose`.

    A checkpoint holds no code. One whose encoder is a plugin needs that file among `plugins`.
    """
    if isinstance(source, str) and source in BASELINES:
        return BASELINES[source](resolve(plugins=plugins), None, {"baseline": source})
    if isinstance(source, str) and source.startswith("models:/"):
        raise InputError(
            f"{source} is a promoted model, which lies in a store: call "
            f'casa_tune.load_model("{source}"), or mlflow.pyfunc.load_model for MLflow\'s package'
        )
    if not isinstance(source, bytes) and not Path(source).is_file():
        raise InputError(
            f"{source} is neither a checkpoint file nor a baseline ({', '.join(BASELINES)})"
        )
    from casa.aligner.trained import TrainedModel

    content, name = (
        (source, "the checkpoint")
        if isinstance(source, bytes)
        else (Path(source).read_bytes(), str(source))
    )
    return TrainedModel.from_bytes(content, name, read_plugins(plugins))
