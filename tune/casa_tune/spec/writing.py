"""A parsed spec, as a fingerprint and as text again. Both follow the fields of `Spec`."""

import io
import os
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from ruamel.yaml import YAML

from casa_tune.spec.schema import BASE, Spec
from casa_tune.store.records import Cell, Plan, content_key

RESHAPED = ("arms", "left_out", "space", "budget")
"""The fields that a spec file holds in another form. Any other is written under its own name."""
ORIGIN = ("loaded", "pinned", "overrides", "path", "source", "places")
"""The fields that say only where the spec came from."""


def fingerprint(spec: Spec) -> str:
    """The same for specs that ask for the same, however they are laid out and wherever they run."""
    return content_key(_resolved(_document(replace(spec, description="")) | {"resources": None}))


def spec_text(spec: Spec) -> str:
    """A spec file that gives the same runs from any folder, with no options."""
    return as_yaml(_document(spec))


def recorded_spec(plan: Plan) -> str:
    """The spec that gives a plan's runs again."""
    if plan.fingerprint or not plan.data:
        return plan.source
    # Up to 0.2.0 a plan kept the file without the options, so its arms are spelled out instead.
    rows = {cell.arm: _without_action(cell.settings, cell.action) for cell in plan.cells}
    base = rows.pop(plan.cells[0].arm)
    objectives = {cell.objective for cell in plan.cells}
    document: dict[str, Any] = {"name": plan.name, "data": plan.data, "seeds": plan.seeds}
    document["base"] = base
    document["objective"] = objectives.pop() if len(objectives) == 1 else None
    document["arms"] = {
        arm: {key: value for key, value in own.items() if key not in base or base[key] != value}
        for arm, own in rows.items()
    }
    return as_yaml(document)


def arm_spec(plan: Plan, cell: Cell, suffix: str) -> str:
    """A spec of one arm alone, named after the plan with a suffix."""
    own = {"name": f"{plan.name}-{suffix}", "objective": cell.objective, "base": cell.settings}
    varied = dict.fromkeys(("leave_one_out", "arms", "grid", "search", "quick"))
    return as_yaml(YAML(typ="safe", pure=True).load(recorded_spec(plan)) | varied | own)


def as_yaml(document: Mapping[str, Any]) -> str:
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.width = 1_000_000
    writer.dump(_plain({key: value for key, value in document.items() if _is_set(value)}), text)
    return text.getvalue()


def _document(spec: Spec) -> dict[str, Any]:
    given = [each.name for each in fields(spec) if getattr(spec, each.name) != each.default]
    names = [name for name in given if name not in (*RESHAPED, *ORIGIN)]
    variants = {name: changes for name, changes in spec.arms.items() if name != BASE}
    document = {name: getattr(spec, name) for name in names} | {
        "leave_one_out": [key for n in variants if n in spec.left_out for key in variants[n]],
        "arms": {name: changes for name, changes in variants.items() if name not in spec.left_out},
        "search": spec.space and _plain(spec.budget) | spec.space,
    }
    return {key: _plain(value) for key, value in document.items() if _is_set(value)}


def _is_set(value: Any) -> bool:
    return value not in (None, [], {}, "")


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        value = {name: part for name, part in vars(value).items() if part is not None}
    if isinstance(value, Mapping):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple | frozenset):
        return [_plain(part) for part in (sorted(value) if isinstance(value, frozenset) else value)]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return "none" if value is None else value


def _resolved(value: Any) -> Any:
    """With each path free of `..` and of links."""
    if isinstance(value, dict):
        return {key: _resolved(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_resolved(part) for part in value]
    return os.path.realpath(value) if isinstance(value, str) and value.startswith("/") else value


def _without_action(settings: dict[str, Any], action: str | None) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if not action or key != "data.action"}
