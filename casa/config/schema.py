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


def _own_encoder(config: "Config") -> bool:
    return config.model.encoder == "casa"


def _has_levels(config: "Config") -> bool:
    return _own_encoder(config) and config.model.depth > 0


def _has_blocks(config: "Config") -> bool:
    return _own_encoder(config) and (config.model.self_attention or config.model.cross_attention)


def _whole_views(config: "Config") -> bool:
    return not config.samples_frames


def _retimes(config: "Config", timing: str | None = None) -> bool:
    chosen = timing in (None, config.augment.timing)
    return _whole_views(config) and config.augment.temporal and chosen


def _warps(config: "Config") -> bool:
    return _retimes(config, "warp")


def _crosses(config: "Config") -> bool:
    return config.uses_targets and config.loss.cross_share > 0


def _changes_first_views(config: "Config") -> bool:
    switches = (
        f"augment.{name}" for name in config.components("augmentation") if name != "temporal"
    )
    return config.has_second_view and (_whole_views(config) or any(map(config.get, switches)))


@dataclass(frozen=True, kw_only=True)
class DataConfig(Section):
    prefix = "data."
    action: str | None = setting(None, "Use only the recordings of this action.")
    validation: float = setting(
        0.2,
        "The share of the training subjects that is held out to choose models on.",
        allow=(0, 0.9),
    )
    normalize: str = setting(
        "frame",
        "Turn a 3D body upright in every frame, or once for the whole recording.",
        allow=["frame", "recording"],
    )
    joints: tuple[str, ...] = setting((), "The joints to use. If empty, all are used.")
    chest: tuple[str, ...] = setting(
        (), "The joints whose mean is the chest. If empty, they are found by name."
    )
    pelvis: tuple[str, ...] = setting(
        (), "The joints whose mean is the pelvis. If empty, they are found by name."
    )
    right_shoulder: tuple[str, ...] = setting(
        (), "The joints whose mean is the right shoulder. If empty, they are found by name."
    )
    window: int | None = setting(
        None,
        "The most frames in a view. Longer recordings are thinned out and cut to fit.",
        allow=(16, 100_000),
    )
    folds: int | None = setting(
        None,
        "Cut the subjects into this many folds, in place of the data's own split. "
        "In a spec, use `folds:`, which tests on each in turn.",
        allow=(2, 1000),
        needs=lambda c: c.data.folds,
    )
    fold: int = setting(
        1, "The one of data.folds that is tested on.", allow=(1, 1000), needs=lambda c: c.data.folds
    )
    detail: float | None = setting(
        None,
        "Thin long recordings less than data.window would, so that this many frames are left "
        "for the time in which a pose changes.",
        allow=(0.1, 1000),
        needs=lambda c: c.data.window,
    )
    check_order: bool = setting(
        False,
        "Where steps recur or change places, "
        "drop the timeline and match recordings flexibly, not by DTW.",
        needs=lambda c: c.model.timeline or _crosses(c),
    )


@dataclass(frozen=True, kw_only=True)
class ModelConfig(Section):
    prefix = "model."
    encoder: str = setting(
        "casa", "The network that comes before the projection head.", allow="encoder"
    )
    width: int | None = setting(
        None,
        "The number of features for each frame. If unset, it is joints × dimensions.",
        allow=(2, 4096),
    )
    depth: int = setting(
        4,
        "How many times the self-attention and cross-attention blocks are repeated.",
        allow=(0, 64),
        needs=_has_blocks,
    )
    heads: int | None = setting(
        None,
        "The number of attention heads. If unset, it is the divisor of the width nearest to 15.",
        allow=(1, 4096),
        needs=lambda c: _has_levels(c) and _has_blocks(c),
    )
    positional_encoding: bool = setting(
        True, "Add a sinusoidal encoding of the frame number to each frame.", needs=_own_encoder
    )
    position_base: float = setting(
        10000.0,
        "The base of the positional encoding's wavelengths.",
        allow=(2, 10**9),
        needs=lambda c: _own_encoder(c) and c.model.positional_encoding,
    )
    self_attention: bool = setting(
        True, "Use blocks in which a frame attends to its own view.", needs=_has_levels
    )
    cross_attention: bool = setting(
        True,
        "Use blocks in which a frame attends to the other view of its pair.",
        needs=_has_levels,
    )
    projection_head: bool = setting(True, "Put two more layers between the encoder and the loss.")
    embed_after_head: bool = setting(
        False,
        "Embed a frame with what the loss sees, and not with the encoder's output.",
        needs=lambda c: c.model.projection_head or c.unit_length,
    )
    velocity: int = setting(
        0,
        "Add the pose's change to the input, at this many time scales.",
        allow=(0, 8),
        needs=_own_encoder,
    )
    convolutions: int = setting(
        0,
        "The number of convolutions over time that come before the attention blocks.",
        allow=(0, 12),
        needs=_own_encoder,
    )
    timeline: bool = setting(
        False, "Add to each embedding the frame's place on a timeline that all recordings share."
    )


@dataclass(frozen=True, kw_only=True)
class AugmentConfig(Section):
    prefix = "augment."
    temporal: bool = setting(
        True, "Change the timing of a view, as augment.timing says.", needs=_whole_views
    )
    translation: bool = setting(True, "Add independent noise to every coordinate.")
    flip: bool = setting(True, "Mirror the body, and swap its left and right joints.")
    angle: bool = setting(True, "Turn the joints by noise that changes smoothly over time.")
    vposer: bool = setting(
        True, "Move each pose to a plausible one nearby, by smooth noise in a pose prior."
    )
    both_views: bool = setting(
        False, "Augment both views of a pair, and not only the second.", needs=_changes_first_views
    )
    probability: float = setting(
        0.3,
        "The chance that each of translation, angle and vposer is applied to a view.",
        allow=SHARE,
        needs=lambda c: c.augment.translation or c.augment.angle or c.augment.vposer,
    )
    flip_probability: float = setting(
        0.3, "The chance that a view is mirrored.", allow=SHARE, needs=lambda c: c.augment.flip
    )
    check_sides: bool = setting(
        False,
        "Where left and right take turns, as in gait, a flip does not swap them.",
        needs=lambda c: c.augment.flip,
    )
    timing: str = setting(
        "drop",
        "How the timing changes: drop frames at random, or crop the view and warp its tempo.",
        allow=["drop", "warp"],
        needs=_retimes,
    )
    drop: float = setting(
        0.5,
        "The largest share of a view's frames that is dropped.",
        allow=(0, 0.95),
        needs=lambda c: _retimes(c, "drop"),
    )
    crop: float = setting(
        0.5,
        "The largest share of a recording that warping crops away.",
        allow=(0, 0.95),
        needs=_warps,
    )
    speed: float = setting(
        1.4,
        "The largest change of a whole view's tempo. 1 means half or twice as fast.",
        allow=(0, 4),
        needs=_warps,
    )
    warp: float = setting(
        0.5,
        "The largest change of tempo within a view. 1 means half or twice as fast.",
        allow=(0, 4),
        needs=_warps,
    )
    translation_sigma: float = setting(
        0.1,
        "The standard deviation of the translation noise, in torso lengths.",
        allow=SIZE,
        needs=lambda c: c.augment.translation,
    )
    angle_sigma: float = setting(
        10.0,
        "The standard deviation of the angle noise, in degrees.",
        allow=SIZE,
        needs=lambda c: c.augment.angle,
    )
    vposer_sigma: float = setting(
        0.1,
        "The standard deviation of the noise in the pose prior's latent space.",
        allow=SIZE,
        needs=lambda c: c.augment.vposer,
    )
    viewpoint: float = setting(
        0.0,
        "The strength of a random linear map on each view, like a change of camera.",
        allow=SIZE,
    )
    offset: float = setting(
        0.0, "The standard deviation of a fixed shift of each joint in a view.", allow=SIZE
    )
    drift: float = setting(
        0.0, "The standard deviation of a slow wander of each coordinate.", allow=SIZE
    )


@dataclass(frozen=True, kw_only=True)
class LossConfig(Section):
    prefix = "loss."
    kind: str = setting("regression", "The loss that training minimises.", allow="loss")
    similarity: str = setting(
        "distance",
        "How two frames are compared. With cosine, embeddings are scaled to length 1.",
        allow=["distance", "cosine"],
        needs=lambda c: not c.loss_traits.get("unit"),
    )
    temperature: float = setting(
        0.1,
        "Similarities are divided by this, so a lower value makes matches sharper.",
        allow=POSITIVE,
        needs=lambda c: "loss.temperature" in c.loss_traits.get("reads", ()),
    )
    sigma: float = setting(
        0.0,
        "The standard deviation of noise on the frame that the loss aims for, in frames.",
        allow=SIZE,
        needs=lambda c: c.uses_targets,
    )
    favour_motion: bool = setting(
        False,
        "Draw views around the action, and count frames of waiting for less.",
        needs=_whole_views,
    )
    cross_share: float = setting(
        0.0,
        "The share of pairs whose views show two different recordings.",
        allow=SHARE,
        needs=lambda c: c.uses_targets,
    )
    cross_start: float = setting(
        0.3,
        "The share of training that passes before pairs of different recordings begin.",
        allow=SHARE,
        needs=_crosses,
    )
    cross_refreshes: int = setting(
        4,
        "How many times different recordings are aligned anew, to give those pairs targets.",
        allow=(1, 1000),
        needs=_crosses,
    )
    frames: int = setting(
        20,
        "The number of frames that tcc, lav, tcn and sal sample from each recording.",
        allow=(4, 1000),
        needs=lambda c: c.samples_frames,
    )


@dataclass(frozen=True, kw_only=True)
class TrainConfig(Section):
    prefix = "train."
    optimizer: str = setting(
        "adam",
        "The optimizer. muon takes the weight matrices, and leaves the rest to adamw.",
        allow=["adam", "adamw", "muon"],
    )
    lr: float = setting(3e-4, "The peak learning rate.", allow=(1e-12, 10**12))
    weight_decay: float = setting(
        0.0,
        "How fast the weights shrink. With adam it is added to the gradient instead.",
        allow=SIZE,
    )
    steps: int = setting(15000, "The number of training steps.", allow=(1, 10**8))
    batch_size: int = setting(64, "The number of pairs of views in a step.", allow=(1, 4096))
    schedule: str = setting(
        "halving",
        "The learning rate halves at 15%, 20%, … 50% of the steps, stays, or follows a cosine.",
        allow=["halving", "constant", "cosine"],
    )
    clip: float = setting(
        0.5, "A gradient with a larger norm is scaled down to this.", allow=POSITIVE
    )
    validations: int = setting(
        10,
        "How many times a run is scored on the validation recordings.",
        allow=(1, 10_000),
        needs=lambda c: c.train.keep == "best",
    )
    keep: str = setting(
        "best",
        "Keep the weights that scored best on validation, or the last ones.",
        allow=["best", "last"],
    )
    device: str = setting("auto", "Where to train: auto, cpu, cuda or cuda:N.")
    init: str | None = setting(
        None, "Start from the weights of this checkpoint file, or of models:/NAME@ALIAS."
    )
    gpu_kernels: bool = setting(
        True,
        "On a GPU that passes a self-check, use Triton kernels and replay the step as a CUDA "
        "graph. Off is plain torch, which is slower.",
    )
    cpu_kernels: bool = setting(
        True, "On a CPU, use casa's own kernels. Off is plain torch, which is slower."
    )
    precision: str = setting(
        "auto",
        "The number format of a step. auto is bfloat16 where the hardware has it.",
        allow=["auto", "float32", "bfloat16"],
    )


@dataclass(frozen=True, kw_only=True)
class BodyConfig(Section):
    prefix = "body."
    models: str | None = setting(None, "The folder of your SMPL, SMPL-H, SMPL-X or MANO files.")
    vposer: str | None = setting(None, "Your VPoser v2 checkpoint, for data with SMPL poses.")


@dataclass(frozen=True, kw_only=True)
class EvalConfig(Section):
    prefix = "eval."
    classifier: str = setting(
        "logistic",
        "The kind of classifier that the classification metrics fit.",
        allow=["logistic", "svm"],
    )
    skip_background: bool = setting(
        False, "Leave phase 0 out of the classification and retrieval metrics."
    )
    online: bool = setting(False, "Embed each frame from the frames so far only.")


@dataclass(frozen=True, kw_only=True)
class Config(Section):
    """All settings of one run. Build it with `resolve`, which applies the recipe."""

    recipe: str = setting(
        "paper", "A named set of values for the other settings.", allow=list(RECIPES)
    )
    seed: int = setting(
        0, "Decides the first weights, the batches and the noise.", allow=(0, 2**32 - 1)
    )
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
    initial: bytes | None = field(default=None, repr=False)
    """The checkpoint that `train.init` names, once it has been read."""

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

    @property
    def loss_traits(self) -> Mapping[str, Any]:
        """Those of `loss.kind`. A checkpoint may name a loss whose plugin is not at hand."""
        loss = self.components("loss").get(self.loss.kind)
        return loss.traits if loss else {"pairs": "views"}

    @property
    def samples_frames(self) -> bool:
        return bool(self.loss_traits.get("sampled"))

    @property
    def has_second_view(self) -> bool:
        return not self.samples_frames or "second_view" in self.loss_traits

    @property
    def uses_targets(self) -> bool:
        """Whether some loss is told which frames of a pair show the same moment."""
        added = (loss for name, loss in self.components("loss").items() if self.get(f"loss.{name}"))
        traits = [self.loss_traits, *(loss.traits for loss in added)]
        return not self.samples_frames and any(each["pairs"] == "views" for each in traits)

    @property
    def crosses_views(self) -> bool:
        return _has_levels(self) and self.model.cross_attention

    @property
    def unit_length(self) -> bool:
        return self.loss.similarity == "cosine" or bool(self.loss_traits.get("unit"))


FIELDS = Config().declared()
