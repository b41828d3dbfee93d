"""A search space, checked against the data before anything starts."""

import random
from typing import Any

from casa.config import data_settings
from casa.config.registry import of_plugin
from casa.data.dataset import Dataset
from casa.errors import InputError
from casa.training.fitting import prepared
from casa.training.key import TRAINING_DIGITS
from casa_tune.plan.keys import Planner
from casa_tune.plan.void import why_idle
from casa_tune.spec import Spec
from casa_tune.store.records import Cell, content_key

COMBINATIONS_TRIED = 30


def describe_search(spec: Spec, base: Cell, dataset: Dataset, planner: Planner) -> dict[str, Any]:
    """The plan's `search`. Its id leaves out the budget, so a larger one continues the search."""
    if len(prepared(dataset, data_settings(base.settings))[0].validation) < 2:
        raise InputError(f"{dataset.name} has too few recordings to compare a search's trials on")
    listed = {key: next(iter(bounds.values())) for key, bounds in spec.space.items()}
    draw = random.Random(0)
    others = [
        base.settings | {key: draw.choice(values) for key, values in listed.items()}
        for _ in range(COMBINATIONS_TRIED)
    ]
    for key, values in listed.items():
        for value in values:
            if cause := _never_works(
                key, [each | {key: value} for each in others], dataset, planner
            ):
                raise InputError(f"{spec.place(('search', key), ('search',))}: {cause}")
    return {
        "id": content_key(
            [
                base.keys[0][:TRAINING_DIGITS],
                spec.space,
                sorted(planner.plan_fields["initials"].values()),
                _plugins_searched(spec, planner),
                spec.budget.prune,
            ]
        ),
        "space": spec.space,
        "budget": vars(spec.budget),
    }


def _never_works(
    key: str, combinations: list[dict[str, Any]], dataset: Dataset, planner: Planner
) -> str | None:
    """Why a value is invalid or idle whatever the other settings are; None if it is not."""
    cause = None
    for settings in combinations:
        try:
            planner.config(settings, dataset)
        except InputError as error:
            cause = cause or str(error)
            continue
        if not (cause := why_idle(key, planner.resolve(settings), dataset)):
            return None
    return cause


def _plugins_searched(spec: Spec, planner: Planner) -> list[str]:
    """The code of the plugins that the base leaves off, but that a trial may turn on."""
    listed = {str(value) for bounds in spec.space.values() for value in bounds.get("choice", ())}
    named = listed | {word for key in spec.space for word in key.split(".")}
    components = (each for plugin in planner.plugins for each in of_plugin(plugin))
    return [each.digest for each in components if each.name in named and each.kind != "metric"]
