"""Fit a config to a dataset before any training. Needs no torch, so that planning is quick."""

from functools import lru_cache

import numpy as np

from casa.config import Config, DataConfig
from casa.config.declared import all_settings, in_use, training_plugins
from casa.config.parsing import override
from casa.config.schema import FIELDS
from casa.data.dataset import Dataset
from casa.data.splits import Splits, split
from casa.errors import InputError, SettingError
from casa.metrics import Metric, metrics_of
from casa.preprocess.normalize import Normalizer

PAPER_HEADS = 15


@lru_cache(maxsize=64)
def prepared(dataset: Dataset, settings: DataConfig) -> tuple[Splits, Normalizer]:
    return split(dataset, settings), Normalizer.for_dataset(dataset, settings)


def fit_to_data(config: Config, dataset: Dataset) -> Config:
    """Fill in the width and heads, switch off what this data rules out, and check the rest."""
    splits, normalizer = prepared(dataset, config.data)
    for loss in in_use(config, "loss"):
        recordings = min(config.train.batch_size, len(splits.train))
        if loss.traits["pairs"] == "recordings" and recordings < 2:
            raise SettingError(
                "train.batch_size", f"{loss.name} needs batches of two or more recordings"
            )
        if config.loss.frames < (least := loss.traits.get("least_frames", 0)):
            raise SettingError("loss.frames", f"{loss.name} needs loss.frames of {least} or more")
    width = config.model.width or len(normalizer.joints) * normalizer.dims
    divisors = [n for n in range(1, width + 1) if width % n == 0]
    heads = config.model.heads or min(divisors, key=lambda n: abs(n - PAPER_HEADS))
    if heads not in divisors and acts("model.heads", config):
        raise SettingError(
            "model.heads",
            f"model.heads {heads} does not divide the width {width}; "
            f"these do: {', '.join(map(str, divisors))}",
        )
    off = {key: False for key in inert(config, dataset) if FIELDS[key].type is bool}
    exact = {"train.precision": "float32"} if _has_modules(config) else {}
    if config.train.optimizer == "adamw" and not config.train.weight_decay:
        exact["train.optimizer"] = "adam"  # they differ only in how they decay
    return override(config, off | exact | {"model.width": width, "model.heads": heads})


def inert(config: Config, dataset: Dataset) -> dict[str, str]:
    """The settings that can do nothing on this data, each with the reason."""
    splits, normalizer = prepared(dataset, config.data)
    reasons = {}
    if normalizer.mirror is None:
        reasons["augment.flip"] = "the skeleton has no pairs of left and right joints"
    if len(normalizer.joints) < 2:
        reasons["augment.angle"] = "a single joint has no bone to turn"
    if not normalizer.rotates:
        reasons["data.normalize"] = "only a 3D skeleton with a torso or hands is turned upright"
    if len({recording.action for recording in splits.train}) > 1:
        reasons["model.timeline"] = "several actions share no timeline; set data.action"
    if _has_modules(config):
        reasons["train.precision"] = "a plugin's nn.Module is always trained in float32"
    if dataset.body is None:
        reasons["body.models"] = "the data has no pose parameters"
    if dataset.body != "smpl":
        reasons["body.vposer"] = "the data has no SMPL poses"
    return reasons


def choose_objective(config: Config, dataset: Dataset, objective: str | None = None) -> str:
    """The metric that checkpoints and arms are chosen on, checked against the labels."""
    splits, _ = prepared(dataset, config.data)
    metrics = metrics_of(config)
    if objective is None:
        wanted = ["event_error", "phase_agreement"]
        if _recurs(splits):
            wanted.reverse()
        return next((name for name in wanted if _measurable(metrics[name], splits)), "match_error")
    if objective not in metrics:
        raise InputError(f"unknown objective {objective!r}; choose from {', '.join(metrics)}")
    if metrics[objective].needs_labels and not _measurable(metrics[objective], splits):
        raise InputError(
            f"the objective {objective} needs labels that the validation recordings of "
            f"{dataset.name} lack; match_error needs none"
        )
    return objective


@lru_cache(maxsize=64)
def _recurs(splits: Splits) -> bool:
    """Whether the labels of some recording cannot be told as events that each come once."""
    labelled = [r for r in (*splits.train, *splits.validation) if r.labelled and r.events is None]
    return any(r.phases is None or (np.diff(r.phases[r.phases >= 0]) < 0).any() for r in labelled)


@lru_cache(maxsize=64)
def _measurable(metric: Metric, splits: Splits) -> bool:
    return metric.needs(splits.train, splits.validation)


def acts(key: str, config: Config) -> bool:
    """Whether the other settings leave this one anything to do."""
    declared = all_settings(config.plugins).get(key)
    if declared is None:  # of a plugin that a stored run had: on, or a setting of one that is on
        group = key.partition(".")[0]
        on = (
            config.get(f"augment.{group}"),
            config.get(f"loss.{group}"),
            group in (config.loss.kind, config.model.encoder),
        )
        return bool(config[key]) if group in ("augment", "loss") else any(on)
    return declared.needs is None or bool(declared.needs(config))


def _has_modules(config: Config) -> bool:
    return any(isinstance(each.target, type) for each in training_plugins(config))
