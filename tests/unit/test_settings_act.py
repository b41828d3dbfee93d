"""For every recipe and setting: keys differ exactly where a batch, gradient or score does."""

from functools import cache
from hashlib import sha256

import pytest

from casa.aligner.baselines import baseline
from casa.config import RECIPES, resolve
from casa.config.schema import FIELDS
from casa.data.demo import demo_dataset
from casa.errors import SettingError
from casa.metrics.scoring import score
from casa.training.code import Code
from casa.training.fitting import fit_to_data
from casa.training.key import scoring_key, training_key
from casa.training.run import Run

DEMO = demo_dataset(recordings=12, frames=24)
WITH_GAP = DEMO.recordings[0].positions[:12].copy()
WITH_GAP[4:7, 5] = float("nan")
CODE, STEPS = Code("training", "scoring"), 4
TINY = {
    "data.check_order": False,  # a model this small may see no order, and drop the timeline
    "loss.cross_start": 0.3,  # leaves these few steps room to differ
    "model.width": 8,
    "train.steps": STEPS,
    "train.batch_size": 8,
    "train.validations": 1,
    "train.device": "cpu",
    "train.precision": "float32",
}
OTHER = {
    "data.validation": 0.5,
    "data.joints": list(DEMO.joints[:-1]),
    "data.chest": ["head"],
    "data.pelvis": ["left_knee"],
    "data.right_shoulder": ["right_elbow"],
    "data.window": 16,
    "model.width": 12,
    "model.heads": 2,
    "loss.cross_refreshes": 1,
    "train.clip": 1e-9,
    "train.steps": 3,
    "train.precision": "bfloat16",
}
# These need other data or files, or change only the rounding, and have tests of their own.
# `recipe` only sets the others.
ELSEWHERE = {
    "recipe",
    "data.action",
    "data.detail",
    "data.check_order",
    "augment.check_sides",
    "data.folds",
    "data.fold",
    "train.init",
    "train.device",
    "train.cpu_kernels",
    "body.models",
    "body.vposer",
}
# These choose among checkpoints, and may happen to choose the same one.
BY_CHANCE = {"train.keep", "train.validations"}


def other_values(key, config):
    declared, value = FIELDS[key], config[key]
    if key in OTHER:
        return [OTHER[key]]
    if declared.type is bool:
        return [not value]
    if isinstance(declared.allow, list | str):
        named = isinstance(declared.allow, str)
        return [
            each
            for each in (config.components(declared.allow) if named else declared.allow)
            if each != value
        ]
    return [value + 1 if declared.type is int else value * 0.3 or 0.5]


@cache
def outcome(config):
    """A hash of a batch, the weights after a few steps and an embedding."""
    run, digest = Run(DEMO, config, "event_error"), sha256()
    run._validate_at = set()
    while not run.done:
        run.step()
    digest.update(run.sampler.draw(0).time.tobytes())
    digest.update(run.optimizer.weights.numpy().tobytes())
    model = run._snapshot(run.optimizer.weights.numpy()).model()
    digest.update(model.embed(WITH_GAP, config.eval.online).tobytes())
    return digest.hexdigest()


def result(config, scored):
    """The scores are of the poses: after so few steps, any classifier gives one phase to all."""
    train, test, model = DEMO.recordings[:3], DEMO.recordings[3:6], baseline("pose", DEMO, config)
    return outcome(config), scored and score(model, train, test, config, ["classification_100"])


def key_of(config):
    return training_key(config, DEMO, "event_error", CODE) + scoring_key(config, CODE)


@pytest.mark.parametrize("recipe", RECIPES)
def test_keys_differ_exactly_where_results_do(recipe):
    base = TINY | {"recipe": recipe, "model.depth": min(1, resolve({"recipe": recipe}).model.depth)}
    wrong = []
    for key in FIELDS.keys() - ELSEWHERE - BY_CHANCE:
        for value in other_values(key, resolve(base)):
            # Other joints would each need a pose prior of their own.
            own = base | {"augment.vposer": False} if key.startswith("data.") else base
            try:
                first, second = (
                    fit_to_data(resolve(own | each), DEMO) for each in ({}, {key: value})
                )
            except SettingError:
                continue
            scored = key.startswith("eval.")
            same_key = key_of(first) == key_of(second)
            if same_key != (result(first, scored) == result(second, scored)):
                wrong.append((key, value, "same key" if same_key else "same result"))
    assert not wrong, str(wrong)
