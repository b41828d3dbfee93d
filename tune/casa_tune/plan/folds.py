"""Cross-validation in a plan: every arm on every fold, and one arm on the ordinary split."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from casa.errors import InputError
from casa.metrics import METRICS
from casa_tune.spec import Spec
from casa_tune.store.records import Cell, Plan

SETTINGS = ("data.folds", "data.fold")


def cross_validated(
    spec: Spec, cells_of: Callable[[Spec], list[Cell]]
) -> tuple[list[Cell], list[Cell]]:
    """The cells to train, and under `folds` the reserves: the arms on the ordinary split."""
    if not spec.folds:
        return cells_of(spec), []
    given = {
        key for each in (spec.base, spec.grid, spec.space, *spec.arms.values()) for key in each
    }
    if clash := given.intersection(SETTINGS):
        raise InputError(f"{spec.place(('folds',))}: `folds` sets {min(clash)} itself; remove one")
    places = spec.places | {("data.folds",): spec.place(("folds",))}
    cells = []
    for fold in range(1, spec.folds + 1):
        base = spec.base | dict(zip(SETTINGS, (spec.folds, fold), strict=True))
        own = cells_of(replace(spec, base=base, places=places))
        cells += [replace(cell, fold=fold) for cell in own]
    reserves = cells_of(spec)
    objectives = dict.fromkeys(cell.objective for cell in cells + reserves)
    if len(objectives) > 1:  # One fold's validation lacks the labels, and the folds must agree.
        unlabelled = next((name for name in objectives if not METRICS[name].needs_labels), None)
        return cross_validated(replace(spec, objective=unlabelled or "match_error"), cells_of)
    return cells, reserves


def with_winners(plan: Plan, winners: Mapping[str, str]) -> Plan:
    """The plan with the reserve of one arm for each target."""
    chosen = [cell for cell in plan.reserves if winners.get(cell.target) == cell.arm]
    return replace(plan, cells=plan.compared + chosen)
