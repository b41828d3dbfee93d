"""Replaying a plan's records into MLflow, whatever it holds of them so far."""

from __future__ import annotations

import sqlite3
from collections import defaultdict
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from casa_tune.console.messages import say
from casa_tune.store import Store
from casa_tune.store.claims import held_keys
from casa_tune.store.precedence import by_precedence
from casa_tune.store.records import Plan, Result, content_key
from casa_tune.tracking.client import (
    artifact_root,
    database,
    describe_failure,
    follow_move,
    locked,
    team_uri,
)
from casa_tune.tracking.curves import mean_curves
from casa_tune.tracking.layout import Child, Parent, joint_layout
from casa_tune.tracking.view import NOTE_TAG, VIEW_TAG, saved_view
from casa_tune.tracking.writer import take_turn

if TYPE_CHECKING:
    from casa_tune.tracking.mirror import Mirror

SYNCED_TAG, STAMP_TAG, REPORTED_TAG = "casa.synced", "casa.stamp", "casa.reported"
LOOK = 2
"""Raised when MLflow is to show more of the same results, so that old experiments catch up."""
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
    """Make an experiment show all the plans of its name. `report` adds summaries and pictures."""
    name = store.plan(plan).name if isinstance(plan, str) else plan.name
    stored = {each.id: each for each in store.plans(name, skip_damaged=True)}
    plans = by_precedence(
        [*(stored if isinstance(plan, str) else stored | {plan.id: plan}).values()]
    )
    owned, children = joint_layout(store, plans)
    parents = [parent for own in owned for parent in own]
    with locked(store):
        follow_move(store)
        training = held_keys(store)
        results = store.results([*children, *(key for each in plans for key in each.baseline_keys)])
        names = [(key, child.name, child.parent.identity) for key, child in children.items()]
        ends = [(key, result.ended) for key, result in results.items()]
        described = [each.description for each in plans]
        arms = [each.name for each in parents]
        state = content_key([store.uri, arms, names, ends, described, LOOK])
        local = _local_state(store, name)
        if local.get(SYNCED_TAG) == state and local.get(STAMP_TAG) == _stamp(store, local):
            return  # Spares the seconds that it takes to import MLflow.

        from casa_tune.tracking.mirror import Mirror

        take_turn(store, "sync")
        mirror = Mirror(store, name)
        _introduce(mirror, plans[0])
        runs_before = {run.id for run in (*mirror.parents.values(), *mirror.children.values())}
        searching = any(each.search and each.search["id"] in training for each in plans)
        training |= set(children) if searching else set()
        begun = {path.partition("/")[0] for path in store.names("runs")}
        for key, child in children.items():
            if key in begun or key in results or key in mirror.children:
                mirror.child(key, child, results.get(key), key in training)
        for parent in parents:
            mirror.parent(parent)
        _time_searches(mirror, children, results)
        mirror.tidy({parent.identity for parent in parents}, training)
        if not report:
            return
        _restore_promotions(store, mirror)
        made = {
            run.id for run in (*mirror.parents.values(), *mirror.children.values())
        } - runs_before
        at_work = training & (children.keys() - results.keys())
        for each, own in zip(plans, owned, strict=True):
            if at_work.isdisjoint(each.keys):  # A driver that is at work reports when it ends.
                _publish(store, each, mirror, own, made)
        if not at_work:
            stamp = _stamp(store, _local_state(store, name))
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
    packages = len(list(artifact_root(store).glob("*/models/*/artifacts/MLmodel")))
    ledgers = [
        store.read_json(f"promotions/{name}")
        for name in sorted(store.names("promotions"))
        if name.endswith(".json")
    ]
    return content_key([local.get("runs"), ledgers, packages])


def _introduce(mirror: Mirror, plan: Plan) -> None:
    """The experiment's saved view and description."""
    from casa_tune.reporting.formats import markdown_text

    tags = {VIEW_TAG: saved_view(plan), "mlflow.experimentKind": "custom_model_development"}
    if plan.description:
        tags[NOTE_TAG] = markdown_text(plan.description)
    for name, text in tags.items():
        mirror.client.set_experiment_tag(mirror.experiment, name, text)


def _time_searches(mirror: Mirror, children: dict[str, Child], results: dict[str, Result]) -> None:
    """The parent of a search's trials lasts as long as they do together, as an arm's does."""
    seconds = defaultdict[str, float](float)
    for key, child in children.items():
        if child.parent.search and key in results:
            seconds[child.parent.identity] += results[key].seconds
    for identity, total in seconds.items():
        mirror.last(mirror.parents[identity], total)


def _publish(
    store: Store, plan: Plan, mirror: Mirror, parents: list[Parent], made: set[str]
) -> None:
    """Put a plan's report on its parents, if its results have changed or its runs were `made`."""
    from casa_tune.reporting import publish

    results = store.results([*plan.keys, *plan.baseline_keys])
    if not results or not parents:
        return
    runs = [*map(mirror.parent, parents), *filter(None, map(mirror.children.get, plan.keys))]
    state = content_key(
        [plan.id, plan.description, [(key, result.ended) for key, result in results.items()], LOOK]
    )
    reported = all(run.tags.get(REPORTED_TAG) == state for run in runs[: len(parents)])
    if reported and made.isdisjoint(run.id for run in runs):
        return
    published = publish(store, plan)
    for index, parent in enumerate(parents):
        cell = parent.cell
        own = [results[key] for key in cell.keys if key in results]
        histories = (store.history(each.key) for each in own if each.state == "finished")
        curves = mean_curves(histories, cell.objective)
        run = runs[index] = mirror.parent_for(parent, curves)
        mirror.last(run, sum(each.seconds for each in own))
        row = cell.dataset, cell.action, cell.arm
        if cell.fold or not plan.folds:  # The winner on the ordinary split is no row of the table.
            mirror.summarise(run, published.metrics.get(row, {}))
            mirror.retag(run, published.tags.get(row, {}))
        mirror.draw(run, curves)
        if index < REPORT_COPIES:
            mirror.upload(run, {"report.html": published.html.encode()})
    for key, pictures in published.pictures.items():
        if key in mirror.children:
            mirror.upload(mirror.children[key], pictures)
    for run in runs[: len(parents)]:
        mirror.retag(run, {REPORTED_TAG: state, "casa.plan": plan.handle})


def _restore_promotions(store: Store, mirror: Mirror) -> None:
    if store.sizes("promotions"):
        from casa_tune.tracking.registry import restore

        restore(store, mirror.client)
