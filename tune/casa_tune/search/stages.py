"""The stages of a search: the trials, then the finalists as arms of the plan, then the winner."""

import time
from collections import Counter
from dataclasses import replace
from itertools import product
from statistics import fmean
from urllib.parse import quote

from casa_tune.console.messages import count, say
from casa_tune.execution.driver import POLL_SECONDS, Driver
from casa_tune.execution.progress import Display
from casa_tune.plan import describe
from casa_tune.plan.keys import Planner
from casa_tune.spec.writing import arm_spec
from casa_tune.store import Store
from casa_tune.store.claims import Claim
from casa_tune.store.precedence import foremost
from casa_tune.store.records import Cell, Plan
from casa_tune.store.search_log import SearchLog


def explore(driver: Driver) -> Plan:
    """Spend what is left of the budget, and return the plan with the finalists added."""
    store, plan, search = driver.store, driver.plan, driver.plan.search or {}
    with Claim(store, [search["id"]]) as claim:
        if not claim.take([search["id"]]):
            say("Another `casa run` is on this search; waiting for it.")
            driver.ready()
            while not claim.take([search["id"]]):
                time.sleep(POLL_SECONDS)
        log = SearchLog(store, search)
        if left := len(log.in_state("running", "failed")) + log.room:
            _run_trials(driver, claim, log, left)
        if log.importances is None:
            from casa_tune.search.study import importances

            log.importances = importances(log)
            log.save()
    states = Counter(trial.state for trial in log.trials)
    summary = ", ".join(f"{number} {state}" for state, number in sorted(states.items()))
    say(f"{plan.name}: {count(len(log.trials), 'trial')}: {summary}.")
    found = {"trials": [trial.to_json() for trial in log.trials], "importances": log.importances}
    cells = plan.cells + _finalists(plan, log, plan.first_arm)
    reserves = plan.reserves + _finalists(plan, log, plan.reserves[:1])
    return replace(plan, cells=cells, reserves=reserves, search=search | found)


def _run_trials(driver: Driver, claim: Claim, log: SearchLog, left: int) -> None:
    from ray.tune.search import ConcurrencyLimiter

    from casa_tune.execution.tuner import run_tune
    from casa_tune.search.searcher import Searcher

    plan, limit = driver.plan, log.budget["trials"]
    say(f"{plan.name}: searching, after {count(len(log.trials), 'stored trial')}.")
    slots = driver.start(claim).slots
    deadline = None if log.seconds_left is None else time.monotonic() + log.seconds_left
    with Display(plan.name, left * (plan.folds or 1) if limit else None, deadline) as display:
        supervisor = driver.supervisor(claim, display)
        searcher = Searcher(plan, log, supervisor, display)
        # With all trials at once, neither the sampler nor ASHA would have anything to go on.
        at_once = min(slots, max(2, limit // 3)) if limit else slots
        limited = ConcurrencyLimiter(searcher, at_once)
        run_tune(supervisor, claim.path, limited, left, searcher.scheduler())


def _finalists(plan: Plan, log: SearchLog, bases: list[Cell]) -> list[Cell]:
    dataset, loss = log.store.dataset(plan.cells[0].digest), plan.cells[0].scale.loss
    ranked = sorted(log.in_state("finished"), key=lambda trial: loss(trial.score or 0.0))
    cells, planner = [], Planner.of_plan(plan, log.store)
    for trial, base in product(ranked[: log.budget["finalists"]], bases):
        settings = base.settings | trial.settings
        config = planner.config(settings, dataset)
        cell = replace(
            base,
            arm=trial.name,
            variant=trial.name,
            changes=trial.settings,
            settings=settings,
            reference=base.arm,
            keys=planner.run_keys(config, dataset, base.objective, plan.seeds),
            baselines=planner.baseline_keys(config, dataset),
        )
        cells.append(cell)
    return cells


def conclude(store: Store, plan: Plan) -> Plan:
    """Choose the arm with the best mean validation objective over all seeds, and write its spec."""
    results = store.results(plan.keys)
    means = []
    for cell in plan.reserves or plan.cells:  # one for each arm, without a fold's settings
        keys = [key for each in plan.compared if each.arm == cell.arm for key in each.keys]
        scores = [results[key].score if key in results else None for key in keys]
        if None not in scores:
            means.append((fmean(each or 0.0 for each in scores), cell))
    if not means:
        return plan
    mean, best = min(means, key=lambda pair: pair[1].scale.loss(pair[0]))
    stem, spec = f"winners/{quote(plan.name, safe='')}", arm_spec(plan, best, "winner").encode()
    store.write(path := f"{stem}@{plan.id}.yaml", spec)
    if foremost([plan, *store.plans(plan.name, skip_damaged=True)]).id == plan.id:
        store.write(f"{stem}.yaml", spec)
    changes = f" ({describe(best.changes)})" if best.changes else ""
    say(f"Winner: {best.arm}{changes}, validation {best.objective} {mean:.4g}.")
    say(f"Its spec: {store.uri}/{path}")
    plan = replace(plan, search=(plan.search or {}) | {"winner": best.arm})
    store.save_plan(plan)
    return plan
