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

__all__ = [
    "DEFAULT_RECIPE",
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
