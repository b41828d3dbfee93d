"""What a run's key is made of."""

from typing import Any

from casa.body import files
from casa.config import METHOD_VERSION, Config, flatten
from casa.config.schema import FIELDS
from casa.data.dataset import Dataset
from casa.data.twins import has_twins
from casa.training.fitting import acts, fit_to_data, inert

# What these name is in a run's key by its content or its effects, or is not part of a result.
_NOT_IDENTITY = (
    "recipe",
    "train.device",
    "train.gpu_kernels",
    "train.cpu_kernels",
    "body.models",
    "body.vposer",
)
# Settings that earlier releases lack. At their defaults, a run has the key that it had there.
_LATER = ("train.init", "model.encoder", "train.optimizer", "train.weight_decay", "train.keep")


def identity(config: Config, dataset: Dataset, objective: str) -> dict[str, Any]:
    """All that decides a run's result. Two runs with equal identities train the same thing."""
    config = fit_to_data(config, dataset)
    values = flatten(config)
    neutral = [key for key in _LATER if values[key] == FIELDS[key].default]
    ignored = {*_NOT_IDENTITY, *neutral, *inert(config, dataset)}
    settings = {k: v for k, v in values.items() if k not in ignored and acts(k, config)}
    uses_body = config.augment.angle or config.augment.vposer
    return {
        "method": METHOD_VERSION + _revision(config),
        "data": dataset.digest,
        "body": files.digest(config.body, dataset.body) if uses_body else {},
        "objective": objective,
        "settings": settings,
        # Earlier releases let twins into different splits, so their results must not be taken.
        **({"twins": "count once"} if has_twins(dataset.recordings) else {}),
    }


def _revision(config: Config) -> int:
    """Changes to a part of the method. Runs that do not use the part keep their keys."""
    loss = config.loss
    weighs_activity = not config.samples_frames and (loss.favour_motion or loss.cross_share)
    return int(
        any([weighs_activity, config.model.timeline, config.data.window, loss.kind == "lav"])
    )
