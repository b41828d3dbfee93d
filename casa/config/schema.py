"""The settings. The defaults written here are the paper's; other recipes override them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from casa.config.fields import Section, setting
from casa.config.plugins import Plugin
from casa.config.recipes import RECIPES
from casa.config.registry import Component, components

SHARE = (0, 1)
SIZE = (0, 1000)
POSITIVE = (1e-9, 1000)
BASELINE_NAMES = ("clock", "pose", "motion")
MATCHING_LOSSES = ["regression", "contrastive"]
SAMPLED_LOSSES = ["tcc", "lav", "tcn", "sal"]


def _attends(config: "Config") -> bool:
    return config.model.depth > 0 and (config.model.self_attention or config.model.cross_attention)


def _matches(config: "Config") -> bool:
    return config.loss.kind in MATCHING_LOSSES


def _warps(config: "Config") -> bool:
    return config.augment.temporal and config.augment.timing == "warp"


def _crosses(config: "Config") -> bool:
    return _matches(config) and config.loss.cross_share > 0


@dataclass(frozen=True, kw_only=True)
class DataConfig(Section):
    prefix = "data."
    action: str | None = setting(None, "Use only the recordings of this action.")
    validation: float = setting(
        0.2, "Share of the training subjects held out to choose on.", allow=(0, 0.9)
    )
    normalize: str = setting(
        "frame", "Turn a 3D body upright per frame, or once.", allow=["frame", "recording"]
    )
    joints: tuple[str, ...] = setting((), "The joints to use; all when empty.")
    chest: tuple[str, ...] = setting((), "Joints whose mean is the chest; found by name if empty.")
    pelvis: tuple[str, ...] = setting((), "The same for the pelvis.")
    right_shoulder: tuple[str, ...] = setting((), "The same for the right shoulder.")
    window: int | None = setting(
        None, "Most frames in a view; longer recordings are thinned and cut.", allow=(16, 100_000)
    )


@dataclass(frozen=True, kw_only=True)
class ModelConfig(Section):
    prefix = "model."
    encoder: str = setting("casa", "The network that comes before the head.")
    width: int | None = setting(
        None, "Features per frame; joints × dims if unset.", allow=(2, 4096)
    )
    depth: int = setting(4, "Pairs of a self and a cross block.", allow=(0, 64))
    heads: int | None = setting(
        None,
        "Attention heads; the divisor of the width nearest to 15 if unset.",
        allow=(1, 4096),
        needs=_attends,
    )
    positional_encoding: bool = setting(True, "Add the sinusoidal encoding of the frame number.")
    position_base: float = setting(
        10000.0,
        "Base of that encoding.",
        allow=(2, 10**9),
        needs=lambda c: c.model.positional_encoding,
    )
    self_attention: bool = setting(True, "Blocks that attend within a view.")
    cross_attention: bool = setting(True, "Blocks that attend to the other view.")
    projection_head: bool = setting(True, "Two more layers between the blocks and the loss.")
    embed_after_head: bool = setting(False, "Embed with what the loss sees.")
    velocity: int = setting(0, "Time scales of frame differences in the input.", allow=(0, 8))
    convolutions: int = setting(0, "Dilated temporal convolutions after the stem.", allow=(0, 12))
    timeline: bool = setting(
        False, "Add each frame's place on a timeline shared by all recordings."
    )


@dataclass(frozen=True, kw_only=True)
class AugmentConfig(Section):
    prefix = "augment."
    temporal: bool = setting(True, "Change the timing.")
    translation: bool = setting(True, "Add independent noise to every coordinate.")
    flip: bool = setting(True, "Mirror the body and swap its sides.")
    angle: bool = setting(True, "Turn the joints by smooth noise.")
    vposer: bool = setting(True, "Move the pose by smooth noise in a pose prior's latent space.")
    both_views: bool = setting(False, "Augment the first view too.")
    probability: float = setting(0.3, "Chance of translation, angle and vposer.", allow=SHARE)
    flip_probability: float = setting(
        0.3, "Chance of a flip.", allow=SHARE, needs=lambda c: c.augment.flip
    )
    timing: str = setting(
        "drop",
        "Drop frames at random, or crop and smoothly warp.",
        allow=["drop", "warp"],
        needs=lambda c: c.augment.temporal,
    )
    drop: float = setting(
        0.5,
        "Largest share of frames dropped.",
        allow=(0, 0.95),
        needs=lambda c: c.augment.temporal and c.augment.timing == "drop",
    )
    crop: float = setting(0.5, "Largest share cropped away.", allow=(0, 0.95), needs=_warps)
    speed: float = setting(1.4, "Largest change of tempo, in octaves.", allow=(0, 4), needs=_warps)
    warp: float = setting(0.5, "The same within a view.", allow=(0, 4), needs=_warps)
    translation_sigma: float = setting(
        0.1, "In torso lengths.", allow=SIZE, needs=lambda c: c.augment.translation
    )
    angle_sigma: float = setting(10.0, "In degrees.", allow=SIZE, needs=lambda c: c.augment.angle)
    vposer_sigma: float = setting(
        0.1, "In latent units.", allow=SIZE, needs=lambda c: c.augment.vposer
    )
    viewpoint: float = setting(0.0, "σ of a random linear map per view.", allow=SIZE)
    offset: float = setting(0.0, "σ of a constant offset per joint and view.", allow=SIZE)
    drift: float = setting(0.0, "σ of smooth noise per coordinate.", allow=SIZE)


@dataclass(frozen=True, kw_only=True)
class LossConfig(Section):
    prefix = "loss."
    kind: str = setting(
        "regression", "What training minimises.", allow=MATCHING_LOSSES + SAMPLED_LOSSES
    )
    similarity: str = setting(
        "distance", "How two frames are compared.", allow=["distance", "cosine"], needs=_matches
    )
    temperature: float = setting(0.1, "Divides the similarities.", allow=POSITIVE)
    sigma: float = setting(
        0.0, "σ of noise on the targets, in frames, which softens them.", allow=SIZE, needs=_matches
    )
    favour_motion: bool = setting(
        False, "Draw views around the action, and count waiting for less.", needs=_matches
    )
    cross_share: float = setting(
        0.0, "Share of pairs made of two different recordings.", allow=SHARE, needs=_matches
    )
    cross_start: float = setting(
        0.3, "Share of training before such pairs begin.", allow=SHARE, needs=_crosses
    )
    cross_refreshes: int = setting(
        4, "Times that their targets are computed.", allow=(1, 1000), needs=_crosses
    )
    frames: int = setting(
        20, "Frames sampled per recording.", allow=(4, 1000), needs=lambda c: not _matches(c)
    )


@dataclass(frozen=True, kw_only=True)
class TrainConfig(Section):
    prefix = "train."
    optimizer: str = setting(
        "adam",
        "muon takes the weight matrices, and leaves the rest to adamw.",
        allow=["adam", "adamw", "muon"],
    )
    lr: float = setting(3e-4, "The peak learning rate.", allow=(1e-12, 10**12))
    weight_decay: float = setting(
        0.0, "Shrinks the weights; adam adds it to the gradient instead.", allow=SIZE
    )
    steps: int = setting(15000, "Optimizer steps.", allow=(1, 10**8))
    batch_size: int = setting(64, "Pairs of views per step.", allow=(1, 4096))
    schedule: str = setting(
        "halving",
        "Halve the rate at 15%, 20%, … 50% of the steps, hold it, or warm up and follow a cosine.",
        allow=["halving", "constant", "cosine"],
    )
    clip: float = setting(0.5, "Largest norm of the gradient.", allow=POSITIVE)
    validations: int = setting(10, "Times that the objective is measured.", allow=(1, 10_000))
    keep: str = setting(
        "best", "Keep the weights of the best validation, or the last.", allow=["best", "last"]
    )
    device: str = setting("auto", "auto, cpu, cuda or cuda:N.")
    gpu_kernels: bool = setting(
        False, "On a GPU, use Triton kernels and replay the step as a CUDA graph."
    )
    precision: str = setting(
        "auto",
        "auto is bfloat16 where the hardware has it.",
        allow=["auto", "float32", "bfloat16"],
    )


@dataclass(frozen=True, kw_only=True)
class BodyConfig(Section):
    prefix = "body."
    models: str | None = setting(None, "Folder of SMPL, SMPL-H, SMPL-X or MANO files.")
    vposer: str | None = setting(None, "VPoser v2 checkpoint, for data with SMPL poses.")


@dataclass(frozen=True, kw_only=True)
class EvalConfig(Section):
    prefix = "eval."
    classifier: str = setting("logistic", "The phase classifier.", allow=["logistic", "svm"])
    skip_background: bool = setting(False, "Leave phase 0 out of classification.")
    online: bool = setting(False, "Embed each frame from the frames so far only.")


@dataclass(frozen=True, kw_only=True)
class Config(Section):
    """All settings of one run. Build it with `resolve`, which applies the recipe."""

    recipe: str = setting("paper", "A named set of overrides.", allow=list(RECIPES))
    seed: int = setting(0, "Decides the weights, batches and noise.", allow=(0, 2**32 - 1))
    data: DataConfig = field(default_factory=DataConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    augment: AugmentConfig = field(default_factory=AugmentConfig)
    loss: LossConfig = field(default_factory=LossConfig)
    train: TrainConfig = field(default_factory=TrainConfig)
    body: BodyConfig = field(default_factory=BodyConfig)
    eval: EvalConfig = field(default_factory=EvalConfig)
    plugins: tuple[Plugin, ...] = ()
    extra: tuple[tuple[str, Any], ...] = ()
    """The settings that components bring, sorted by key."""

    def __getitem__(self, key: str) -> Any:
        """A setting by its dotted key."""
        if key not in FIELDS:
            return dict(self.extra)[key]
        section, _, name = key.rpartition(".")
        return getattr(getattr(self, section) if section else self, name)

    def get(self, key: str) -> Any:
        return self[key] if key in FIELDS else dict(self.extra).get(key)

    def components(self, kind: str) -> Mapping[str, Component]:
        """Every `augmentation`, `encoder`, `loss` or `metric` by name, whether on or off."""
        return components(kind, self.plugins)


FIELDS = Config().declared()
