"""From a spec to a plan: every arm on every dataset, checked, with the key of each run."""

import itertools
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from casa.config import QUICK, Config
from casa.config.plugins import PluginFile
from casa.config.quick import shrunk
from casa.data import load_dataset
from casa.data.dataset import Dataset
from casa.errors import InputError, SettingError
from casa.metrics import METRICS, metrics_of
from casa.metrics.other_data import recordings_to_test
from casa.training.fitting import choose_objective
from casa_tune.console.messages import say
from casa_tune.plan.folds import cross_validated
from casa_tune.plan.keys import Planner
from casa_tune.plan.rehearsals import rehearse
from casa_tune.plan.search_space import describe_search
from casa_tune.plan.versions import code_note, keys_of_arms, older_runs, retraining, reusing
from casa_tune.plan.void import refuse_other_splits, refuse_void
from casa_tune.spec import Location, Spec, load_spec
from casa_tune.spec.schema import BASE, MAX_RUNS
from casa_tune.spec.sections import short_names
from casa_tune.spec.writing import fingerprint, spec_text
from casa_tune.store import Store
from casa_tune.store.inputs import save_inputs
from casa_tune.store.records import Cell, Plan


def prepare(
    spec: Location,
    store: Store,
    data: Sequence[Location] = (),
    settings: Mapping[str, Any] | None = None,
    quick: bool = False,
    *,
    plugins: Sequence[PluginFile] = (),
    reuse: bool = False,
    retrain: Sequence[str] = (),
    dry_run: bool = False,
) -> Plan:
    """Plan a spec, and put the plan and all it needs in the store, where any worker finds them.

    `reuse` takes the results of other code, and `retrain` names arms to train again.
    """
    parsed = load_spec(spec, data, settings, plugins)
    planner = Planner.of_spec(parsed, store)
    plan, datasets = make_plan(parsed, quick, planner)
    again = keys_of_arms(plan, retrain)
    older = {
        new: old
        for new, old in older_runs(store, plan, planner, datasets).items()
        if new not in again
    }
    if older:
        say(code_note(plan, older, reuse))
    plan = retraining(store, reusing(plan, older) if reuse else plan, again)
    if not dry_run:
        for dataset in datasets:
            store.save_dataset(dataset)
        save_inputs(store, planner.plugins, planner.initials)
        store.save_plan(plan)
    return plan


def make_plan(
    spec: Spec, quick: bool = False, planner: Planner | None = None
) -> tuple[Plan, list[Dataset]]:
    """Check all that can be checked before training. Writes nothing."""
    asked, planner = fingerprint(spec), planner or Planner.of_spec(spec)
    refuse_other_splits(spec)
    if quick:
        spec = replace(spec, quick=[key for key in QUICK if key not in spec.pinned])
    _check_size(spec, len(spec.data))
    datasets = _load_datasets(spec)
    targets = [(name, each, action) for name, each in datasets for action in _actions(spec, each)]
    _check_size(spec, len(targets))
    if spec.space and len(targets) > 1:
        raise InputError(
            f"{spec.place(('search',))}: a search tunes on one dataset and one action; "
            "choose them with --data and --set data.action=NAME"
        )
    other = _test_data(spec)
    planner = replace(planner, test_digest=other.digest if other else None)
    cells, reserves = list[Cell](), list[Cell]()
    for target in targets:
        own, spare = cross_validated(spec, partial(_target_cells, planner, *target))
        cells, reserves = cells + own, reserves + spare
        if other:
            _check_test_data(spec, planner, own, target[1], other)
    plan = Plan(
        name=spec.name,
        description=spec.description,
        seeds=spec.seeds,
        cells=cells,
        grid=spec.grid,
        folds=spec.folds,
        reserves=reserves,
        test_data=other.name if other else None,
        margin=spec.margin,
        quick=quick or bool(spec.quick),
        resources={key: value for key, value in vars(spec.resources).items() if value is not None},
        data=spec.data,
        source=spec_text(spec),
        fingerprint=asked,
        path=spec.path,
        text=spec.source,
        overrides=spec.overrides,
        created=time.time(),
        search=describe_search(spec, cells[0], datasets[0][1], planner) if spec.space else None,
        **planner.plan_fields,
    )
    loaded = [dataset for _, dataset in datasets]
    rehearse(spec, plan, planner, loaded)
    return plan, [*loaded, other] if other else loaded


def _check_size(spec: Spec, targets: int) -> None:
    points = math.prod(len(values) for values in spec.grid.values())
    runs = targets * len(spec.arms) * points * len(spec.seeds) * (spec.folds or 1)
    if runs > MAX_RUNS:
        raise InputError(
            f"{spec.place(('grid',), ('seeds',))}: {runs:,} runs (datasets and actions {targets:,}"
            f" × arms {len(spec.arms):,} × grid points {points:,} × seeds {len(spec.seeds):,}"
            f"{f' × folds {spec.folds:,}' if spec.folds else ''}) "
            f"are more than the limit of {MAX_RUNS:,}; use a smaller grid, or `search:`"
        )


def _load_datasets(spec: Spec) -> list[tuple[str, Dataset]]:
    loaded = [load_dataset(path, spec.base.get("body.models")) for path in spec.data]
    named: dict[str, Dataset] = {}
    for number, dataset in enumerate({each.digest: each for each in loaded}.values(), 1):
        named[f"{dataset.name}-{number}" if dataset.name in named else dataset.name] = dataset
    return list(named.items())


def _test_data(spec: Spec) -> Dataset | None:
    with spec.blamed(("test_data",)):
        if spec.test_data and spec.folds:
            raise InputError("`test_data` and `folds` both replace the test split; keep one")
        return (
            load_dataset(spec.test_data, spec.base.get("body.models")) if spec.test_data else None
        )


def _check_test_data(
    spec: Spec, planner: Planner, cells: list[Cell], dataset: Dataset, other: Dataset
) -> None:
    configs = {
        (c.data, cell.objective): c for cell in cells if (c := planner.resolve(cell.settings))
    }
    with spec.blamed(("test_data",)):
        for (_, objective), config in configs.items():
            recordings = recordings_to_test(other, dataset, config).recordings
            if not metrics_of(config)[objective].needs(dataset.recordings, recordings):
                raise InputError(
                    f"{other.name} lacks the labels that {objective} needs; "
                    "label it, or set an `objective` that needs none"
                )


def _actions(spec: Spec, dataset: Dataset) -> Sequence[str | None]:
    chosen = [spec.base, spec.grid, *spec.arms.values()]
    if len(dataset.actions) < 2 or any(each.get("data.action") for each in chosen):
        return [None]
    return dataset.actions


def _points(grid: dict[str, list[Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    for values in itertools.product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        yield describe(point), point


def describe(settings: Mapping[str, Any]) -> str:
    """Settings in short, as in `heads=5, flip=off`."""
    shown = (show(value) for value in settings.values())
    return ", ".join(map("=".join, zip(short_names(settings), shown, strict=True)))


def show(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list):
        return f"[{' '.join(value)}]"
    return "none" if value is None else str(value).removesuffix(".0")


def _target_cells(
    planner: Planner, name: str, dataset: Dataset, action: str | None, spec: Spec
) -> list[Cell]:
    cells: dict[str, Cell] = {}
    for label, point in _points(spec.grid):
        for variant, changes in spec.arms.items():
            arm = ", ".join(filter(None, [variant if len(spec.arms) > 1 else "", label])) or BASE
            if arm in cells:
                raise InputError(f"{spec.place(('arms',))}: two rows would be called {arm!r}")
            settings = spec.base | ({"data.action": action} if action else {}) | changes | point
            if spec.quick:
                compared = changes | point
                settings = shrunk(settings, [key for key in spec.quick if key not in compared])
            try:
                config = planner.config(settings, dataset)
                objective = _objective(config, dataset, spec.objective)
            except InputError as error:
                raise _blame(spec, variant, arm, error) from None
            if variant == BASE:
                reference = next(iter(cells), None) if len(spec.arms) == 1 else None
                base_arm = arm
            cells[arm] = Cell(
                dataset=name,
                digest=dataset.digest,
                test_digest=planner.test_digest,
                action=action,
                arm=arm,
                variant=variant,
                point=point,
                changes=changes | point,
                settings=settings,
                reference=reference if variant == BASE else base_arm,
                objective=objective,
                keys=planner.run_keys(config, dataset, objective, spec.seeds),
                baselines=planner.baseline_keys(config, dataset),
                scales=_plugin_scales(config),
            )
    refuse_void(spec, list(cells.values()), dataset, planner)
    return list(cells.values())


def _plugin_scales(config: Config) -> dict[str, dict[str, Any]]:
    return {
        name: each.to_json() for name, each in metrics_of(config).items() if name not in METRICS
    }


def _objective(config: Config, dataset: Dataset, asked: str | None) -> str:
    try:
        return choose_objective(config, dataset, asked)
    except InputError as error:
        raise SettingError("objective", str(error)) from None


def _blame(spec: Spec, variant: str, arm: str, error: InputError) -> InputError:
    key = error.key if isinstance(error, SettingError) else ""
    place = spec.place(
        ("grid", key), ("arms", variant, key), ("base", key), (key,), ("arms", variant)
    )
    return InputError(f"{place}: {error}" + ("" if arm == BASE else f" (in arm {arm!r})"))
