"""A plan beside the results of other code: counting them, taking them, or replacing its own."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from casa.config import BodyConfig, restore
from casa.data.dataset import Dataset
from casa.data.twins import has_twins
from casa.errors import InputError
from casa.training.key import TRAINING_DIGITS, identity
from casa_tune.console.messages import count
from casa_tune.plan.keys import Planner
from casa_tune.store import Store
from casa_tune.store.records import Cell, Plan, Result, content_key
from casa_tune.tally import is_settled, stored_keys

_TELLING = ("seed", "train.lr", "train.steps")  # cheap to compare, and never idle


def older_runs(
    store: Store, plan: Plan, planner: Planner, datasets: Sequence[Dataset]
) -> dict[str, str]:
    """For each run that only other code has trained: the key that would take that result."""
    stored, by_digest = stored_keys(store), {dataset.digest: dataset for dataset in datasets}
    planned = {key[:TRAINING_DIGITS] for key in plan.keys}
    others = [key for start, keys in stored.items() if start not in planned for key in keys]
    if not others:
        return {}
    present = store.results(key for start in planned for key in stored.get(start, ()))
    trained = {key[:TRAINING_DIGITS] for key, result in present.items() if is_settled(result)}
    wanted, telling = dict[str, list[str]](), set[tuple[Any, ...]]()
    for cell in plan.cells:
        dataset = by_digest[cell.digest]
        for seed, key in zip(plan.seeds, cell.keys, strict=True):
            if key[:TRAINING_DIGITS] not in trained:
                config = replace(planner.resolve(cell.settings), seed=seed)
                telling.add((cell.digest, *map(config.get, _TELLING)))
                wanted.setdefault(
                    content_key(identity(config, dataset, cell.objective)), []
                ).append(key)
    found = {}
    for result in sorted(
        store.results(others if wanted else ()).values(), key=lambda each: each.ended
    ):
        if is_settled(result) and (result.digest, *map(result.config.get, _TELLING)) in telling:
            for key in wanted.get(_identity_now(result, by_digest[result.digest], planner), ()):
                found[key] = result.key[:TRAINING_DIGITS] + key[TRAINING_DIGITS:]
    return found


def _identity_now(result: Result, dataset: Dataset, planner: Planner) -> str:
    """Under today's rules, with a setting that was added since at its old behaviour."""
    # Up to 0.2.0, copies of a recording could lie on both sides of a split.
    if "baseline" in result.info or (not result.inputs and has_twins(dataset.recordings)):
        return ""
    try:
        config = restore(result.config, planner.plugins)
        config = replace(config, body=BodyConfig()) if result.inputs else config
        return content_key(identity(config, dataset, result.objective) | result.inputs)
    except InputError:
        return ""


def code_note(plan: Plan, older: Mapping[str, str], reuse: bool) -> str:
    runs = f"{len(older):,} of {count(len(plan.keys), 'run')}"
    if reuse:
        return f"{plan.name}: taking the results of other code for {runs}."
    return (
        f"{plan.name}: {runs} {'is' if len(older) == 1 else 'are'} new because the code has "
        "changed. --reuse takes the results of the other code instead."
    )


def reusing(plan: Plan, older: Mapping[str, str]) -> Plan:
    cells = [replace(cell, keys=[older.get(key, key) for key in cell.keys]) for cell in plan.cells]
    return replace(plan, cells=cells, reused=sorted(set(older.values())))


def keys_of_arms(plan: Plan, arms: Sequence[str]) -> set[str]:
    """An arm is named as its row is, or without its grid point."""
    keys = set()
    for arm in arms:
        cells = [cell for cell in plan.cells if cell.arm == arm] or [
            cell for cell in plan.cells if cell.variant == arm
        ]
        if not cells:
            nearest = difflib.get_close_matches(arm, {cell.arm for cell in plan.cells}, 8, 0)
            raise InputError(
                f"there is no arm {arm!r}. The nearest names are: {'; '.join(nearest)}"
            )
        keys |= {key for cell in cells for key in cell.keys}
    return keys


def retraining(store: Store, plan: Plan, keys: set[str]) -> Plan:
    results = store.results(keys)
    return replace(
        plan, replaces={key: results[key].ended if key in results else 0.0 for key in keys}
    )


def mixed_versions(plan: Plan) -> list[str]:
    """The sentence that a table needs if --reuse gave it results of other code."""
    reused = set(plan.reused)

    def share(cell: Cell) -> str:
        return (
            f"{plan.label(cell)} ({len(reused.intersection(cell.keys))} of {len(cell.keys)} seeds)"
        )

    arms = list(dict.fromkeys(share(cell) for cell in plan.cells if reused.intersection(cell.keys)))
    if not arms:
        return []
    more = f"; and {len(arms) - 12:,} more" if len(arms) > 12 else ""
    return [
        f"This table mixes versions of the code. Trained by other code (--reuse): "
        f"{'; '.join(arms[:12])}{more}."
    ]
