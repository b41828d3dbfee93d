"""Recipes: named sets of overrides on the paper's settings."""

from typing import Any

DEFAULT_RECIPE = "robust"

QUICK: dict[str, Any] = {"model.depth": 1, "train.batch_size": 16, "train.steps": 600}

# The paper's baselines share its two-layer extractor and its learning rate for poses.
_EXTRACTOR: dict[str, Any] = {
    "model.depth": 0,
    "model.positional_encoding": False,
    "model.projection_head": False,
    "augment.temporal": False,
    "augment.translation": False,
    "augment.flip": False,
    "augment.angle": False,
    "augment.vposer": False,
    "train.lr": 5e-4,
    "train.schedule": "constant",
}

RECIPES: dict[str, dict[str, Any]] = {
    "robust": {
        "data.normalize": "recording",
        "data.window": 256,
        "data.detail": 3.0,
        "data.check_order": True,
        "model.width": 60,
        "model.depth": 1,
        "model.positional_encoding": False,
        "model.cross_attention": False,
        "model.embed_after_head": True,
        "model.velocity": 2,
        "model.convolutions": 3,
        "model.timeline": True,
        "augment.both_views": True,
        "augment.check_sides": True,
        "augment.timing": "warp",
        "augment.probability": 1.0,
        "augment.translation_sigma": 0.03,
        "augment.angle_sigma": 5.0,
        "augment.vposer_sigma": 0.3,
        "augment.viewpoint": 0.35,
        "loss.kind": "contrastive",
        "loss.similarity": "cosine",
        "loss.temperature": 0.15,
        "loss.favour_motion": True,
        "loss.cross_share": 0.4,
        "loss.cross_start": 0.2,
        "train.optimizer": "muon",
        "train.lr": 1.6e-2,
        "train.steps": 300,
        "train.batch_size": 12,
        "train.schedule": "cosine",
        "train.validations": 4,
        "train.keep": "last",
    },
    "paper": {},
    "contrastive": {"loss.kind": "contrastive"},
    "tcc": _EXTRACTOR | {"loss.kind": "tcc"},
    "lav": _EXTRACTOR | {"loss.kind": "lav"},
    "tcn": _EXTRACTOR | {"loss.kind": "tcn"},
    "sal": _EXTRACTOR | {"loss.kind": "sal"},
}
