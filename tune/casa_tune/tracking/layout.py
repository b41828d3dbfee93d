"""What MLflow should show for a plan: a parent run for each arm, and a child for each key."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from casa_tune.store import Store
from casa_tune.store.records import Cell, Plan, Result, content_key
from casa_tune.store.search_log import SearchLog

MAX_NAME, MAX_VALUE = 250, 5000
STATUS = {"finished": "FINISHED", "failed": "FAILED", "diverged": "FAILED", "pruned": "KILLED"}
Point = tuple[str, float, int, int]
"""A metric's name, value, time in milliseconds, and step."""


@dataclass(frozen=True)
class Parent:
    identity: str
    """Follows from the settings, since MLflow's params can never change."""
    name: str
    cell: Cell
    search: bool = False
    """It holds the trials of a search, and is no arm."""


@dataclass(frozen=True)
class Child:
    name: str
    parent: Parent
    settings: dict[str, Any]


def layout(store: Store, plan: Plan) -> tuple[list[Parent], dict[str, Child]]:
    """The parents, and the children by key. A key that arms share is under the first of them."""
    quick = " (quick)" if plan.quick else ""
    parents, children = [], dict[str, Child]()
    arms = defaultdict(list)
    for cell in plan.cells:
        arms[cell.target, cell.arm, cell.fold is None].append(cell)
    for folds in arms.values():
        parents.append(parent := _parent(plan, folds, quick))
        for cell in folds:
            for seed, key in zip(plan.seeds, cell.keys, strict=True):
                label = plan.label(cell)
                name = label[: MAX_NAME - 40] + plan.run_label(cell, seed).removeprefix(label)
                children.setdefault(
                    key, Child(name + quick, parent, cell.settings | {"seed": seed})
                )
    if plan.search:
        trials = Parent(plan.search["id"], f"search trials{quick}", plan.cells[0], search=True)
        for trial in SearchLog(store, plan.search).trials:
            for job in trial.jobs(plan):
                children.setdefault(job.key, Child(job.label + quick, trials, job.settings))
    return parents, children


def _parent(plan: Plan, folds: list[Cell], suffix: str) -> Parent:
    """An arm has one parent for all its folds."""
    cell = folds[0]
    if cell.fold:
        settings = {key: value for key, value in cell.settings.items() if key != "data.fold"}
        cell = replace(cell, settings=settings, keys=[key for own in folds for key in own.keys])
    decisive: list[Any] = [cell.digest, cell.objective, cell.variant, cell.settings]
    decisive += filter(None, [cell.test_digest, plan.folds])
    return Parent(content_key(decisive), (plan.label(cell) + suffix)[:MAX_NAME], cell)


def joint_layout(store: Store, plans: list[Plan]) -> tuple[list[list[Parent]], dict[str, Child]]:
    """Each plan's own parents, and all the children. What plans share belongs to the first."""
    owned: list[list[Parent]] = []
    children, taken = dict[str, Child](), set[str]()
    for plan in plans:
        parents, own = layout(store, plan)
        new = {key: child for key, child in own.items() if key not in children}
        if owned:
            in_use = {child.parent.identity for child in new.values()} - taken
            parents = [parent for parent in parents if parent.identity in in_use]
        owned.append(parents)
        taken |= {parent.identity for parent in parents}
        first = {parent.identity: parent for each in reversed(owned) for parent in each}
        for key, child in new.items():
            children[key] = replace(child, parent=first.get(child.parent.identity, child.parent))
    return owned, children


def canonical(settings: Mapping[str, Any]) -> dict[str, str]:
    return {
        key: (value if isinstance(value, str) else json.dumps(value))[:MAX_VALUE]
        for key, value in settings.items()
    }


def points(history: list[dict[str, float]], result: Result | None) -> Iterator[Point]:
    """Curves as `train/NAME` and `val_curve/NAME`, so that `val/NAME` is the checkpoint's score."""
    for entry in history:
        for name, value in entry.items():
            if name not in ("step", "time") and value is not None and math.isfinite(value):
                curve = name.replace("val/", "val_curve/") if "/" in name else f"train/{name}"
                yield curve, value, int(entry["time"] * 1000), int(entry["step"])
    if result:
        for split, scores in (("val", result.val), ("test", result.test)):
            for name, score in scores.items():
                if score is not None:
                    yield f"{split}/{name}", score, int(result.ended * 1000), result.steps


def result_tags(result: Result) -> dict[str, str]:
    tags = {
        "casa.state": result.state,
        "casa.code_version": result.code,
        "casa.error": result.error,
        "casa.pose_prior": result.info.get("pose_prior"),
    }
    return canonical({name: value for name, value in tags.items() if value})
