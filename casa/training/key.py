"""A run's key: a hash of all that decides its training, then one of all that decides its scores.

Runs whose keys begin alike have the same checkpoint, so only one of them is ever trained.
"""

import json
from functools import cache, lru_cache
from hashlib import sha256
from typing import Any

from casa.body import files
from casa.config import Config, flatten, resolve
from casa.config.declared import all_settings, in_use, training_plugins
from casa.config.plugins import Plugin
from casa.data.dataset import Dataset
from casa.metrics import metrics_of
from casa.training.code import Code
from casa.training.fitting import acts, fit_to_data, inert

TRAINING_DIGITS, SCORING_DIGITS = 18, 6
# What these name is in a run's key by its content or its effects, or is not part of a result.
NOT_IDENTITY = (
    "recipe",
    "train.device",
    "train.gpu_kernels",
    "train.cpu_kernels",
    "train.init",
    "body.models",
    "body.vposer",
)


def training_key(config: Config, dataset: Dataset, objective: str, code: Code) -> str:
    decisive = [identity(config, dataset, objective), training_version(config, objective, code)]
    return _hash(decisive)[:TRAINING_DIGITS]


def scoring_key(config: Config, code: Code, *others: Any) -> str:
    """`others` is whatever else the scores depend on."""
    return _hash([code.scoring, metric_signatures(config), *others])[:SCORING_DIGITS]


def identity(config: Config, dataset: Dataset, objective: str) -> dict[str, Any]:
    """All that decides a checkpoint, but for the code."""
    config = fit_to_data(config, dataset)
    scoring = scoring_settings(config) - {*_read_by(objective, config)}
    ignored = {*NOT_IDENTITY, *inert(config, dataset), *scoring}
    return {
        "data": dataset.digest,
        **file_digests(config, dataset),
        "objective": objective,
        "settings": {
            k: v for k, v in flatten(config).items() if k not in ignored and acts(k, config)
        },
    }


def file_digests(config: Config, dataset: Dataset) -> dict[str, Any]:
    """Of the body model and the first checkpoint."""
    uses_body = config.augment.angle or config.augment.vposer
    return {
        "body": files.digest(config.body, dataset.body) if uses_body else {},
        "init": _of_bytes(config.initial) if config.initial else None,
    }


def training_version(config: Config, objective: str, code: Code) -> str:
    """casa's training code, and the plugins that train the model or choose its checkpoint."""
    used = [*training_plugins(config), config.components("metric")[objective]]
    digests = [(each.name, each.digest) for each in used if each.plugin]
    return _hash([code.training, digests])[:16] if digests else code.training


def metric_signatures(config: Config) -> dict[str, str]:
    """For each metric, a hash of its settings and, for a plugin's, its code."""
    return {
        each.name: _hash([each.digest, [config.get(key) for key in _read_by(each.name, config)]])[
            :8
        ]
        for each in in_use(config, "metric")
    }


def scoring_settings(config: Config) -> set[str]:
    """Those that only metrics read."""
    return {key for keys in _reads(config.plugins).values() for key in keys}


def _read_by(metric: str, config: Config) -> tuple[str, ...]:
    return _reads(config.plugins)[metric]


@cache
def _reads(plugins: tuple[Plugin, ...]) -> dict[str, tuple[str, ...]]:
    own = [key for key, each in all_settings(plugins).items() if each.keyword]
    return {
        name: (*metric.reads, *(key for key in own if key.startswith(f"{name}.")))
        for name, metric in metrics_of(resolve(plugins=plugins)).items()
    }


def _hash(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@lru_cache(maxsize=8)
def _of_bytes(content: bytes) -> str:
    return sha256(content).hexdigest()
