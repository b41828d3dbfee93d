"""Replaying a plan's records into MLflow, whatever it holds of them so far."""

from __future__ import annotations

import sqlite3
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from casa_tune.console.messages import say
from casa_tune.store import Store
from casa_tune.store.claims import held_keys
from casa_tune.store.records import Plan, content_key
from casa_tune.tracking.client import VIEW, database, describe_failure, locked, team_uri
from casa_tune.tracking.layout import Parent, layout, saved_view
from casa_tune.tracking.writer import take_turn

if TYPE_CHECKING:
    from casa_tune.tracking.mirror import Mirror

SYNCED_TAG, STAMP_TAG = "casa.synced", "casa.stamp"
REPORT_COPIES = 12
"""The report goes on this many parents at most, since each keeps its own copy."""
LOCAL_STATE = """
    SELECT key, value FROM experiment_tags JOIN experiments USING (experiment_id)
    WHERE name = :name AND lifecycle_stage = 'active'
    UNION SELECT 'runs', COUNT(*) || ' ' || TOTAL(status = 'RUNNING')
    FROM runs JOIN experiments e USING (experiment_id)
    WHERE e.name = :name AND runs.lifecycle_stage = 'active'
"""


def sync(store: Store, plan: Plan | str, report: bool = True) -> None:
    """Make MLflow show the plan as the store has it. `report` adds the summaries and pictures."""
    plan = store.plan(plan) if isinstance(plan, str) else plan
    parents, children = layout(store, plan)
    with locked(store):
        training = held_keys(store)
        results = store.results([*children, *plan.baseline_keys])
        names = [(key, child.name, child.parent.identity) for key, child in children.items()]
        ends = [(key, result.ended) for key, result in results.items()]
        state = content_key([store.uri, [each.name for each in parents], names, ends])
        local = _local_state(store, plan.name)
        if local.get(SYNCED_TAG) == state and local.get(STAMP_TAG) == _stamp(store, local):
            return  # Spares the seconds that it takes to import MLflow.

        from casa_tune.tracking.mirror import Mirror

        take_turn(store, "sync")
        mirror = Mirror(store, plan.name)
        view = f"mlflow.sharedViewState.{VIEW}"
        mirror.client.set_experiment_tag(mirror.experiment, view, saved_view(plan))
        runs_before = {run.id for run in (*mirror.parents.values(), *mirror.children.values())}
        searching = plan.search is not None and plan.search["id"] in training
        training |= set(children) if searching else set()
        for key, child in children.items():
            mirror.child(key, child, results.get(key), key in training)
        for parent in parents:
            mirror.parent(parent)
        mirror.tidy({parent.identity for parent in parents}, training)
        if not report or training & (children.keys() - results.keys()):
            return  # The driver that is still at work reports when it ends.
        runs_after = {run.id for run in (*mirror.parents.values(), *mirror.children.values())}
        reported = mirror.client.get_experiment(mirror.experiment).tags.get(SYNCED_TAG) == state
        if results and not (reported and runs_after <= runs_before):
            _publish(store, plan, mirror, parents)
        _restore_promotions(store, mirror)
        stamp = _stamp(store, _local_state(store, plan.name))
        mirror.client.set_experiment_tag(mirror.experiment, STAMP_TAG, stamp)
        mirror.client.set_experiment_tag(mirror.experiment, SYNCED_TAG, state)


def try_sync(store: Store, plan: Plan | str, report: bool = True) -> bool:
    """`sync`, but a failure only gets a message: the store has everything."""
    try:
        sync(store, plan, report)
    except Exception as error:
        say(f"{describe_failure(store, error)} Nothing is lost: `casa sync` catches up.")
        return False
    return True


def _local_state(store: Store, name: str) -> dict[str, str]:
    """The experiment's tags and its counts of `runs`, straight from the store's database."""
    if not team_uri():
        uri = f"{database(store).as_uri()}?mode=ro"
        with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
            return dict(connection.execute(LOCAL_STATE, {"name": name}))
    return {}


def _stamp(store: Store, local: dict[str, str]) -> str:
    """Changes when MLflow needs another look, though the results are as they were."""
    return content_key([local.get("runs"), store.sizes("promotions")])


def _publish(store: Store, plan: Plan, mirror: Mirror, parents: list[Parent]) -> None:
    from casa_tune.reporting import publish

    published = publish(store, plan)
    for index, parent in enumerate(parents):
        run, cell = mirror.parent(parent), parent.cell
        row = cell.dataset, cell.action, cell.arm
        mirror.summarise(run, published.metrics.get(row, {}))
        mirror.retag(run, published.tags.get(row, {}))
        if index < REPORT_COPIES:
            mirror.upload(run, {"report.html": published.html.encode()})
    for key, pictures in published.pictures.items():
        if key in mirror.children:
            mirror.upload(mirror.children[key], pictures)


def _restore_promotions(store: Store, mirror: Mirror) -> None:
    if store.sizes("promotions"):
        from casa_tune.tracking.registry import restore

        restore(store, mirror.client)
