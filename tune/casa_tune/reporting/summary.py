"""From a plan and its results to the figures of a report."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from casa.metrics import METRICS
from casa_tune.reporting import stats
from casa_tune.reporting.model import Effect, Figures, Report, Row, Section
from casa_tune.store import Store
from casa_tune.store.records import Cell, Plan, Result

NAMES = list(METRICS)
Results = Mapping[str, Result]
Arm = Sequence[Cell]  # an arm's cell in each action that a section covers


def summarize(store: Store, plan: Plan) -> Report:
    results = store.results([*plan.keys, *plan.baseline_keys])
    datasets: dict[str, dict[str | None, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in plan.cells:
        datasets[cell.dataset][cell.action].append(cell)
    sections = []
    for actions in datasets.values():
        if len(actions) > 1:
            arms = defaultdict(list)
            for cells in actions.values():
                for cell in cells:
                    arms[cell.arm].append(cell)
            sections.append(_section(plan, list(arms.values()), results))
        sections += [_section(plan, [[c] for c in cells], results) for cells in actions.values()]
    return Report(plan=plan, sections=sections, results=results)


def _section(plan: Plan, arms: Sequence[Arm], results: Results) -> Section:
    first, actions = arms[0][0], max(map(len, arms))
    objectives = {cell.objective for arm in arms for cell in arm}
    # Actions differ in their objective only where some have no labels.
    objective = first.objective if len(objectives) == 1 else "cycle_error"
    keys = [list(zip(*(cell.keys for cell in arm), strict=True)) for arm in arms]
    values = np.stack([_values(own, results) for own in keys], axis=1)  # [seed, arm, split, metric]
    states = [[_state(seed, results) for seed in own] for own in keys]

    places = {arm[0].arm: index for index, arm in enumerate(arms)}
    references = [places.get(arm[0].reference or "", i) for i, arm in enumerate(arms)]
    differences = values - values[:, references]
    means, changes = _by_metric(values), _by_metric(differences)
    sign = METRICS[objective].loss(1)
    column = NAMES.index(objective)
    judged = [i for i, other in enumerate(references) if keys[i] != keys[other]]
    found = dict(zip(judged, stats.findings(sign * differences[:, judged, 0, column]), strict=True))

    rows = []
    for index, (arm, other) in enumerate(zip(arms, references, strict=True)):
        counts, compared = Counter(states[index]), other != index
        both = zip(states[index], states[other], strict=True)
        by_seed = differences[:, index, 0, column]
        test, validation = (
            Figures(means[index][split], changes[index][split] if compared else {})
            for split in (0, 1)
        )
        rows.append(
            Row(
                arm=arm[0].arm,
                cell=arm[0] if actions == 1 else _of_all_actions(arm[0]),
                test=test,
                validation=validation,
                seeds=counts.pop("finished", 0),
                unfinished=dict(counts),
                reference=arm[0].reference if compared else None,
                paired=sum(a == b == "finished" for a, b in both) if compared else 0,
                by_seed=by_seed[np.isfinite(by_seed)].tolist() if compared else [],
                twin=compared and index not in found,
                finding=found.get(index, stats.Finding()),
            )
        )
    return Section(
        dataset=first.dataset,
        action=first.action if actions == 1 else None,
        actions=actions,
        objective=objective,
        rows=rows,
        baselines=_baselines(arms, results),
        effects=_effects(plan, [arm[0] for arm in arms], values[:, :, 0, column], sign),
        best=_best(rows, objective),
    )


def _of_all_actions(cell: Cell) -> Cell:
    return replace(cell, settings={k: v for k, v in cell.settings.items() if k != "data.action"})


def _state(keys: Sequence[str], results: Results) -> str:
    """A seed has finished when it has in every action."""
    states = (results[key].state if key in results else "missing" for key in keys)
    return next((state for state in states if state != "finished"), "finished")


def _values(seeds: Sequence[Sequence[str]], results: Results) -> np.ndarray:
    """[seed, test or validation, metric]: the mean over each seed's keys, one for each action."""
    values = np.full((len(seeds), len(seeds[0]), 2, len(NAMES)), np.nan)
    for index, keys in enumerate(seeds):
        if _state(keys, results) == "finished":
            splits = [(results[key].test, results[key].val) for key in keys]
            values[index] = [[[*map(scores.get, NAMES)] for scores in pair] for pair in splits]
    return stats.mean_of_known(np.where(np.isfinite(values), values, np.nan), axis=1)


def _by_metric(values: np.ndarray) -> list[list[dict[str, stats.Interval]]]:
    """Intervals of `values` [seed, arm, split, metric], as [arm][split][metric name]."""
    found = iter(stats.intervals(values.reshape(len(values), -1)))
    _, arms, splits, _ = values.shape
    return [[{name: next(found) for name in NAMES} for _ in range(splits)] for _ in range(arms)]


def _best(rows: Sequence[Row], objective: str) -> Row | None:
    """An arm that lost seeds has a mean of its survivors, so it ranks behind those that did not."""
    ranked = [
        (bool(row.unfinished.keys() - {"missing"}), METRICS[objective].loss(mean), index)
        for index, row in enumerate(rows)
        if (mean := row.validation.metrics[objective].mean) is not None
    ]
    return rows[min(ranked)[-1]] if ranked else None


def _baselines(arms: Sequence[Arm], results: Results) -> list[Row]:
    """`clock` and `pose`, and again for each arm whose settings change what they score."""
    rows = []
    for name in arms[0][0].baselines:
        users: dict[tuple[str, ...], Cell] = {}
        for arm in arms:
            users.setdefault(tuple(cell.baselines[name] for cell in arm), arm[0])
        distinct: list[Row] = []
        for keys, cell in users.items():
            test, validation = map(Figures, _by_metric(_values([keys], results)[:, None])[0])
            state = _state(keys, results)
            row = Row(arm=name, cell=cell, test=test, validation=validation, seeds=1, baseline=True)
            if state != "finished":
                row = replace(row, seeds=0, unfinished={state: 1})
            if all((test, validation) != (seen.test, seen.validation) for seen in distinct):
                distinct.append(replace(row, arm=f"{name} (as in {cell.arm})") if distinct else row)
        rows += distinct
    return rows


def _effects(plan: Plan, cells: Sequence[Cell], scores: np.ndarray, sign: float) -> list[Effect]:
    """Main effects from `scores` [seed, arm]: a seed gives its mean over pairs of runs."""
    contrasts, samples = [], []
    for setting, levels in plan.grid.items():
        at_level: dict[str, dict[str, int]] = defaultdict(dict)
        for index, cell in enumerate(cells):
            rest = json.dumps([cell.variant, {**cell.point, setting: None}], sort_keys=True)
            at_level[json.dumps(cell.point.get(setting))][rest] = index
        first = at_level[json.dumps(levels[0])]
        for level in levels[1:]:
            here = at_level[json.dumps(level)]
            shared = [rest for rest in here if rest in first]
            pairs = scores[:, [here[r] for r in shared]] - scores[:, [first[r] for r in shared]]
            contrasts.append((setting, level, int(np.isfinite(pairs).sum()), pairs.size))
            samples.append(stats.mean_of_known(pairs, axis=1))
    if not samples:
        return []
    by_seed = np.stack(samples, axis=1)
    judged = zip(contrasts, stats.intervals(by_seed), stats.findings(sign * by_seed), strict=True)
    return [
        Effect(
            setting=setting,
            value=level,
            against=plan.grid[setting][0],
            difference=difference,
            finding=finding,
            pairs=pairs_found,
            planned=planned,
        )
        for (setting, level, pairs_found, planned), difference, finding in judged
    ]
