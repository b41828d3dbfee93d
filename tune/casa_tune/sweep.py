"""Running a spec: plan it, train what the store lacks, and bring MLflow up to date.

Nothing here remembers an earlier attempt. To continue after any fault, run the same spec again.
"""

import os
import signal
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from casa.config.plugins import Plugin, PluginFile
from casa_tune.console.messages import say
from casa_tune.execution.driver import Driver
from casa_tune.execution.runtime import check_address, on_signals
from casa_tune.plan import prepare
from casa_tune.plan.folds import with_winners
from casa_tune.reporting.summary import summarize
from casa_tune.search.stages import conclude, explore
from casa_tune.spec import Location
from casa_tune.store import Store, open_store
from casa_tune.store.records import Plan
from casa_tune.tally import Tally, missing, tally
from casa_tune.tracking import try_sync


def run(
    spec: Location,
    *,
    data: Location | Sequence[Location] = (),
    settings: Mapping[str, Any] | None = None,
    quick: bool = False,
    store: Store | Location | None = None,
    address: str | None = None,
    plugins: PluginFile | Sequence[PluginFile] = (),
    reuse: bool = False,
    retrain: str | Sequence[str] = (),
) -> Tally:
    """Train what is missing of a spec, as `casa run` does. `casa_tune.report` has the table.

    A failed or diverged run raises nothing: it is counted in the tally that is returned.
    """
    check_address(address)
    opened = open_store(store)
    paths = [data] if isinstance(data, str | os.PathLike) else data
    files = [plugins] if isinstance(plugins, str | os.PathLike | Plugin) else plugins
    arms = [retrain] if isinstance(retrain, str) else retrain
    plan = prepare(spec, opened, paths, settings, quick, plugins=files, reuse=reuse, retrain=arms)
    return execute(opened, plan, address)


def execute(
    store: Store,
    plan: Plan,
    address: str | None = None,
    on_ready: Callable[[], object] = lambda: None,
) -> Tally:
    """Carry out a plan whose data is in the store, on the Ray cluster at `address` or here.

    `on_ready` is called once there is work and the cluster has passed its checks.
    Ctrl-C and SIGTERM checkpoint the runs in training, then raise KeyboardInterrupt.
    """
    driver = Driver(store, plan, address, on_ready)
    with on_signals(signal.default_int_handler):
        try:
            with driver:
                if plan.searching:
                    plan = driver.plan = driver.writer.plan = explore(driver)
                    store.save_plan(plan)
                _finish(driver, store, plan)
                if plan.folds:
                    plan = driver.plan = driver.writer.plan = with_winners(
                        plan, winners(store, plan)
                    )
                    store.save_plan(plan)
                    _finish(driver, store, plan)
        except (KeyboardInterrupt, OSError):
            if driver.writer.reachable:
                try_sync(store, plan, report=False)
            say(f"{plan.name}: {tally(store, plan)}. Run the same command again to continue.")
            raise
        if plan.search:
            plan = conclude(store, plan)
        try_sync(store, plan)
    counts = tally(store, plan)
    say(f"{plan.name}: {counts}.")
    return counts


def winners(store: Store, plan: Plan) -> dict[str, str]:
    """The best arm by validation for each target, once none of its runs is left to train."""
    sections = summarize(store, plan, "seeds").sections
    return {
        section.best.cell.target: section.best.arm
        for section in sections
        if section.best
        and section.actions == 1
        and all(row.unfinished.keys() <= {"diverged"} for row in section.rows)
    }


def _finish(driver: Driver, store: Store, plan: Plan) -> None:
    jobs = missing(store, plan)
    keys = {job.key for job in jobs}
    # A job that only scores another's checkpoint has to wait for that.
    driver.finish([job for job in jobs if job.source not in keys])
    driver.finish([job for job in jobs if job.source in keys])
