from dataclasses import replace

import numpy as np
import pytest

from casa.config import RECIPES, TrainConfig, flatten, resolve
from casa.data.dataset import Dataset, Recording, unnamed
from casa.data.demo import demo_dataset
from casa.errors import InputError, SettingError
from casa.training.fitting import choose_objective, fit_to_data, inert
from casa.training.key import identity

DEMO = demo_dataset(recordings=16, frames=30)


def identity_of(settings, dataset=DEMO):
    return identity(resolve({"recipe": "paper"} | settings), dataset, "cycle_error")


def test_text_nested_and_dotted_settings_are_one_config():
    typed = resolve({"train": {"lr": "3e-4", "steps": "1e3"}, "augment.flip": "Off"})
    assert typed == resolve({"train.lr": 0.0003, "train.steps": 1000, "augment": {"flip": False}})


@pytest.mark.parametrize("recipe", RECIPES)
def test_flatten_and_resolve_are_inverse(recipe):
    config = resolve({"recipe": recipe, "data.joints": "left_hip, right_hip"})
    assert resolve(flatten(config)) == config


def test_a_setting_overrides_its_recipe():
    assert resolve({"recipe": "tcc"}).model.depth == 0
    assert resolve({"model.depth": 3, "recipe": "tcc"}).model.depth == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.haeds": 5}, "did you mean model.heads"),
        ({"lr": 1}, "did you mean train.lr"),
        ({"model.heads": True}, "whole number"),
        ({"model.heads": 2.5}, "whole number"),
        ({"train.lr": "nan"}, "finite"),
        ({"train.lr": 0}, "must be from"),
        ({"augment.flip": 0.3}, "on or off"),
        ({"recipe": "best"}, "one of robust, paper"),
        ({"train.device": "gpu"}, "cuda"),
        ({"train.lr": 1, "train": {"lr": 2}}, "set twice"),
    ],
)
def test_bad_settings_name_the_cause(settings, message):
    with pytest.raises(SettingError, match=message):
        resolve(settings)


def test_sections_are_checked_when_built():
    with pytest.raises(SettingError, match=r"train\.steps"):
        TrainConfig(steps=0)


def test_heads_default_to_the_divisor_nearest_to_15():
    assert fit_to_data(resolve({"recipe": "paper"}), DEMO).model.heads == 15
    assert fit_to_data(resolve({"model.width": 66}), DEMO).model.heads == 11


def test_heads_that_do_not_divide_the_width_list_those_that_do():
    with pytest.raises(SettingError, match=r"these do: 1, 3, 5, 9, 15, 45"):
        fit_to_data(resolve({"recipe": "paper", "model.heads": 4}), DEMO)


def test_identity_holds_what_decides_a_result_and_nothing_else():
    base = identity_of({})
    assert identity_of({"train.device": "cpu", "model.width": 45, "augment.crop": 0.1}) == base
    assert identity_of({"augment.angle": False, "augment.angle_sigma": 3}) == identity_of(
        {"augment.angle": False}
    )
    for change in ({"seed": 1}, {"train.lr": 1e-3}, {"augment.angle_sigma": 3}):
        assert identity_of(change) != base
    assert identity_of({}, demo_dataset(recordings=16, frames=30, seed=1)) != base


def test_a_skeleton_without_sides_has_no_flip():
    random = np.random.default_rng(0)
    clips = tuple(Recording(str(n), random.random((9, 3, 2)), unnamed(3)) for n in range(6))
    dataset = Dataset("dots", clips, unnamed(3))
    assert "left and right" in inert(resolve(), dataset)["augment.flip"]
    assert "augment.flip" not in inert(resolve(), DEMO)
    assert not fit_to_data(resolve(), dataset).augment.flip


def test_the_objective_follows_the_labels():
    bare = replace(DEMO, recordings=tuple(replace(r, events=None) for r in DEMO.recordings))
    assert choose_objective(resolve(), DEMO) == "event_error"
    assert choose_objective(resolve(), bare) == "match_error"
    with pytest.raises(InputError, match="needs labels"):
        choose_objective(resolve(), bare, "event_error")
