"""Trying a plan's plugins and first checkpoints here, before any worker starts."""

from collections.abc import Sequence

from casa.config.declared import in_use, keywords, training_plugins
from casa.data.dataset import Dataset
from casa.data.splits import Splits
from casa.errors import InputError
from casa.training.fitting import prepared
from casa_tune.plan.keys import Planner
from casa_tune.spec import Spec
from casa_tune.store.records import Cell, Plan

MOST_STEPS = 24
"""Each takes a moment, and a large grid over a plugin's settings would repeat it for minutes."""


def rehearse(spec: Spec, plan: Plan, planner: Planner, datasets: Sequence[Dataset]) -> None:
    if not planner.plugins and not planner.initials:
        return
    from casa.training.initial import Initial
    from casa.training.rehearsal import rehearse_metrics, rehearse_training

    by_digest, tried = {dataset.digest: dataset for dataset in datasets}, set[str]()

    def is_new(*case: object) -> bool:
        before = len(tried)
        tried.add(repr(case))
        return len(tried) > before

    searched = [
        {key: value}
        for key, bounds in spec.space.items()
        for ends in bounds.values()
        for value in ends
    ]
    cases: list[tuple[Cell, dict[str, object]]] = [(cell, {}) for cell in plan.cells] + [
        (plan.cells[0], each) for each in searched
    ]
    steps, held_out = 0, dict[Splits, Splits]()
    for cell, change in cases:
        dataset = by_digest[cell.digest]
        try:
            config = planner.config(cell.settings | change, dataset)
        except InputError:
            continue  # a search skips such a combination
        if planner.initials and not change:
            key, splits = "train.init", prepared(dataset, config.data)[0]
            with spec.blamed(("grid", key), ("arms", cell.variant, key), ("base", key)):
                left = Initial(config, dataset).held_out(splits) if config.initial else splits
                if held_out.setdefault(splits, left) != left:
                    raise InputError(
                        f"{key}: a model that one arm starts from has seen validation or test "
                        f"recordings of {dataset.name}, so the arms would be scored on "
                        "different ones"
                    )
        used = training_plugins(config)
        names = cell.digest, [each.name for each in used]
        values = config.model.width, config.loss.kind, [keywords(each, config) for each in used]
        if used and (is_new(names) | (is_new(names, values) and steps < MOST_STEPS)):
            steps += 1
            rehearse_training(config, dataset)
        if is_new(cell.digest, [keywords(each, config) for each in in_use(config, "metric")]):
            rehearse_metrics(config, dataset)
