"""A search space, checked against the data before anything starts."""

import random
from typing import Any

from casa.config import resolve
from casa.data.dataset import Dataset
from casa.errors import InputError
from casa.training.fitting import fit_to_data, inert, prepared
from casa_tune.spec import Spec
from casa_tune.store.records import Cell, content_key

COMBINATIONS_TRIED = 30


def describe_search(spec: Spec, base: Cell, dataset: Dataset) -> dict[str, Any]:
    """The plan's `search`. Its id leaves out the budget, so a larger one continues the search."""
    if len(prepared(dataset, resolve(base.settings).data)[0].validation) < 2:
        raise InputError(f"{dataset.name} has too few recordings to compare a search's trials on")
    listed = {key: next(iter(bounds.values())) for key, bounds in spec.space.items()}
    draw = random.Random(0)
    others = [
        base.settings | {key: draw.choice(values) for key, values in listed.items()}
        for _ in range(COMBINATIONS_TRIED)
    ]
    for key, values in listed.items():
        for value in values:
            if cause := _never_works(key, [each | {key: value} for each in others], dataset):
                raise InputError(f"{spec.place(('search', key), ('search',))}: {cause}")
    return {
        "id": content_key([base.keys[0], spec.space, spec.budget.prune]),
        "space": spec.space,
        "budget": vars(spec.budget),
    }


def _never_works(key: str, combinations: list[dict[str, Any]], dataset: Dataset) -> str | None:
    """Why a value is invalid or idle whatever the other settings are; None if it is not."""
    cause = None
    for settings in combinations:
        try:
            fit_to_data(config := resolve(settings), dataset)
        except InputError as error:
            cause = cause or str(error)
            continue
        if key not in (idle := inert(config, dataset)):
            return None
        cause = f"{key} can do nothing on {dataset.name}: {idle[key]}"
    return cause
