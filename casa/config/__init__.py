"""Every setting and default. Values come from the defaults, then the recipe, then the user."""

from casa.config.parsing import coerce, data_settings, dotted, flatten, resolve, restore
from casa.config.recipes import DEFAULT_RECIPE, QUICK, RECIPES
from casa.config.schema import (
    AugmentConfig,
    BodyConfig,
    Config,
    DataConfig,
    EvalConfig,
    LossConfig,
    ModelConfig,
    TrainConfig,
)

# Part of every run's key: raise it when the same settings would train a different model.
# For a change that only some runs see, raise `casa.training.key._revision` instead.
METHOD_VERSION = 1

__all__ = [
    "DEFAULT_RECIPE",
    "METHOD_VERSION",
    "QUICK",
    "RECIPES",
    "AugmentConfig",
    "BodyConfig",
    "Config",
    "DataConfig",
    "EvalConfig",
    "LossConfig",
    "ModelConfig",
    "TrainConfig",
    "coerce",
    "data_settings",
    "dotted",
    "flatten",
    "resolve",
    "restore",
]
