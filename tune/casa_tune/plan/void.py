"""Refusing comparisons that cannot differ, or whose arms would be chosen on other recordings.

A table would report the first kind as "this setting does not matter".
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from casa.config import Config, flatten
from casa.config.declared import all_settings
from casa.config.parsing import override
from casa.data.dataset import Dataset
from casa.errors import InputError
from casa.training.fitting import acts, inert
from casa.training.key import NOT_IDENTITY
from casa_tune.plan.keys import Planner
from casa_tune.spec import Spec
from casa_tune.store.records import Cell

_SPLITTING = ("data.validation", "data.folds", "data.fold")


def refuse_other_splits(spec: Spec) -> None:
    for key in _SPLITTING:
        places: list[tuple[str, ...]] = [("grid", key)] * (len(spec.grid.get(key, ())) > 1)
        places += [("search", key)] * (key in spec.space)
        own = spec.base.get(key, all_settings()[key].default)
        places += [
            ("arms", name, key) for name, arm in spec.arms.items() if arm.get(key, own) != own
        ]
        for place in places:
            raise InputError(
                f"{spec.place(place)}: {key} cannot be compared: each value validates on other "
                "recordings, so no best arm could be chosen. Set it once, in `base`"
            )


def refuse_void(spec: Spec, cells: Sequence[Cell], dataset: Dataset, planner: Planner) -> None:
    """`cells` are those of one dataset and action."""

    def refusal(key: str, cell: Cell, *places: tuple[str, ...]) -> InputError:
        cause = why_idle(key, planner.resolve(cell.settings), dataset)
        return InputError(
            f"{spec.place(*places)}: {cause or f'these values of {key} train the same'}"
        )

    for key, values in spec.grid.items():
        along: dict[str, set[str]] = defaultdict(set)
        for cell in cells:
            along[json.dumps([cell.variant, cell.point | {key: None}])].add(cell.keys[0])
        if len(values) > 1 and all(len(keys) == 1 for keys in along.values()):
            raise refusal(key, cells[0], ("grid", key))

    first: dict[tuple[str, ...], Cell] = {}
    for variant, changes in spec.arms.items():
        own = [cell for cell in cells if cell.variant == variant]
        twin = first.setdefault(tuple(cell.keys[0] for cell in own), own[0])
        if twin is own[0]:
            continue
        # An arm may restate another on purpose. Then all their settings are the same.
        ours, theirs = (flatten(planner.resolve(cell.settings)) for cell in (own[0], twin))
        fitted = flatten(planner.config(twin.settings, dataset))
        for key in (*changes, *spec.arms[twin.variant]):
            idle = key in inert(planner.resolve(twin.settings), dataset)
            if ours[key] != theirs[key] and (idle or ours[key] != fitted[key]):
                raise refusal(key, twin, ("arms", variant, key), ("arms", twin.variant, key))
        if variant in spec.left_out:
            (key,) = changes
            raise InputError(
                f"{spec.place(('arms', variant, key))}: {key} is already off in the base"
            )


def why_idle(key: str, config: Config, dataset: Dataset) -> str | None:
    """Why a setting changes nothing beside these others; None if it does."""
    if reason := inert(config, dataset).get(key):
        return f"{key} can do nothing on {dataset.name}: {reason}"
    if key in NOT_IDENTITY and key.startswith("train.") and key != "train.init":
        return f"{key} changes where or how fast a run trains, and not its result"
    if acts(key, config) or _is_switch(key, config):
        return None
    for other, value in _alternatives(config):
        if other != key and acts(key, override(config, {other: value})):
            shown = {True: "on", False: "off"}[value] if isinstance(value, bool) else value
            return f"{key} can do nothing here. It would with {other}: {shown}"
    return f"{key} can do nothing beside the other settings of recipe {config.recipe}"


def _is_switch(key: str, config: Config) -> bool:
    """A plugin's switch or weight acts as soon as it is set."""
    return key in dict(config.extra) and acts(key, override(config, {key: 1}))


def _alternatives(config: Config) -> Iterator[tuple[str, Any]]:
    """Each other value of each switch and choice, and a share or count in place of 0."""
    for key, declared in all_settings(config.plugins).items():
        allow = declared.allow
        values = list(config.components(allow)) if isinstance(allow, str) else allow
        if declared.type is bool:
            yield key, not config[key]
        elif isinstance(values, list):
            yield from ((key, value) for value in values)
        elif config[key] == 0:
            yield key, 0.5 if declared.type is float else 1
