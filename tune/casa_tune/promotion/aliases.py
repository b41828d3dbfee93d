"""Moving an alias: forward through the gate, or back to the model that held it before."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

from casa_tune.promotion import gate
from casa_tune.promotion.names import check_alias, model_names
from casa_tune.promotion.purpose import other_purpose
from casa_tune.reporting.model import Report, Section
from casa_tune.reporting.summary import summarize
from casa_tune.reporting.text import plain
from casa_tune.spec.writing import recorded_spec
from casa_tune.store import Store
from casa_tune.store.claims import exclusively
from casa_tune.store.inputs import stored_plugins
from casa_tune.store.ledger import Ledger, Version
from casa_tune.store.records import Plan
from casa_tune.tracking import package, registry


@dataclass(frozen=True)
class Outcome:
    summary: str
    details: list[str] = field(default_factory=list)
    refused: bool = False


def promote(
    store: Store,
    plan: Plan,
    arm: str | None = None,
    model: str | None = None,
    alias: str = "champion",
    force: bool = False,
) -> Iterator[Outcome]:
    """Promote one model for each dataset and action of the plan."""
    check_alias(alias)
    report = summarize(store, plan)
    names = model_names(report.plan, model)
    for section in report.sections:
        if section.actions == 1:
            name = names[section.dataset, section.action]
            candidate = gate.choose(report, section, arm, store)
            if candidate is None:
                reasons = ["no run to promote has finished", *gate.unfinished(report, section)]
                yield Outcome(f"Refused to promote {name}:", reasons, refused=True)
            else:
                yield _promote(store, report, section, candidate, name, alias, force)


def roll_back(
    store: Store, plan: Plan, model: str | None = None, alias: str = "champion"
) -> Iterator[Outcome]:
    check_alias(alias)
    for name in model_names(plan, model).values():
        uri = f"models:/{name}@{alias}"
        with _alone(store, name), registry.connected(store) as client:
            ledger = Ledger.read(store, name)
            succession = ledger.aliases.get(alias, [])
            if len(succession) < 2:
                outcome = Outcome(
                    f"Refused: {uri} has no earlier model to go back to.", refused=True
                )
            elif number := registry.foreign_holder(client, ledger, alias):
                outcome = Outcome(f"Refused: {uri} is {_foreign(number)}.", refused=True)
            else:
                remarks = _move(store, ledger, alias, succession[:-1])
                holder = _describe(ledger.versions[succession[-2] - 1])
                outcome = Outcome(
                    f"{uri} is back from version {succession[-1]} to {holder}", remarks
                )
        yield outcome


def _promote(
    store: Store,
    report: Report,
    section: Section,
    candidate: gate.Candidate,
    name: str,
    alias: str,
    force: bool,
) -> Outcome:
    uri, result = f"models:/{name}@{alias}", candidate.result
    checkpoint = store.model(result.key)
    sha256 = hashlib.sha256(checkpoint).hexdigest()
    refused = f"Refused to promote {plain(candidate.row.arm)} to {uri}:"
    with registry.connected(store) as client:
        ledger = Ledger.read(store, name)
        holder, foreign = ledger.holder(alias), registry.foreign_holder(client, ledger, alias)
        if holder and holder.sha256 == sha256 and not foreign:
            registry.mirror(store, client, ledger)
            return Outcome(f"{uri} is already {_describe(holder)}")

    dataset = store.dataset(candidate.row.cell.digest)
    refusals = gate.unfinished(report, section) + gate.behind_baselines(report, candidate)
    remarks = []
    if candidate.passed_over:
        remarks.append(
            "this is the arm's best seed that has a checkpoint; `casa run` restores the better one"
        )
    if foreign:
        refusals.append(f"it cannot be compared with the present {alias}, {_foreign(foreign)}")
    elif holder:
        rival = f"the {alias} (version {holder.number})"
        passed, reason = gate.against_holder(candidate, dataset, holder, rival, store)
        if other := other_purpose(result, dataset, holder, store):
            refusals.append(f"{rival} {other}; --model gives this one a name of its own")
        if not (passed and other):
            (remarks if passed else refusals).append(reason)
    if refusals and not force:
        return Outcome(refused, [*refusals, "--force promotes it all the same"], refused=True)

    with package.packaged(checkpoint, stored_plugins(store, result.plugins)) as folder:
        if fault := package.fault(folder, dataset, result.objective, candidate.score):
            return Outcome(refused, [fault], refused=True)
        with _alone(store, name):
            if Ledger.read(store, name) != ledger:
                return Outcome(refused, ["another promotion came first; try again"], refused=True)
            version = ledger.version_of(sha256)
            if version is None:
                version = _version(report, candidate, len(ledger.versions) + 1, sha256, refusals)
                ledger.versions.append(version)
            store.write(version.path, checkpoint)
            ledger.write(store)
            with registry.connected(store) as client:  # All that needs room, before an alias moves.
                registry.register(store, client, ledger, built={sha256: folder})
            succession = ledger.aliases.get(alias, []) + [version.number] * (version != holder)
            remarks += _move(store, ledger, alias, succession)
    remarks += [f"forced, although {refusal}" for refusal in refusals]
    remarks.append("the packaged model reproduced its validation score in a fresh process")
    return Outcome(f"{uri} is now {_describe(version)}", remarks)


def _alone(store: Store, name: str) -> AbstractContextManager[object]:
    """MLflow's lock holds on one machine only; this one holds on all that share the store."""
    return exclusively(store, f"promotion of {name}", f"Waiting for another promotion of {name}.")


def _move(store: Store, ledger: Ledger, alias: str, succession: list[int]) -> list[str]:
    """Move the alias in the store and in MLflow. If this raises, it has moved in neither."""
    moved = replace(ledger, aliases=ledger.aliases | {alias: succession})
    moved.write(store)
    try:
        with registry.connected(store) as client:
            registry.mirror(store, client, moved, seize=alias)
    except OSError as error:
        try:
            ledger.write(store)
        except OSError:
            return [f"MLflow still serves the former model, until `casa sync` works. {error}"]
        raise
    return []


def _version(
    report: Report, candidate: gate.Candidate, number: int, sha256: str, overridden: list[str]
) -> Version:
    result = candidate.result
    pooled = {name: interval.mean for name, interval in candidate.row.test.metrics.items()}
    return Version(
        number=number,
        sha256=sha256,
        spec=report.plan.name,
        plan=report.plan.handle,
        source=recorded_spec(report.plan),
        arm=candidate.row.arm,
        key=result.key,
        digest=candidate.row.cell.digest,
        data=candidate.row.cell.target,
        objective=result.objective,
        config=result.config,
        val=result.val,
        test={} if report.plan.folds else result.test,
        cross_validated=pooled if report.plan.folds else {},
        test_data=report.plan.test_data,
        quick=report.plan.quick,
        code=result.code,
        created=time.time(),
        overridden=overridden,
    )


def _describe(version: Version) -> str:
    tested = f"test on {plain(version.test_data)}" if version.test_data else "test"
    splits = (
        ("validation", version.val),
        (tested, version.test),
        ("cross-validated", version.cross_validated),
    )
    scores = [(name, own.get(version.objective)) for name, own in splits]
    figures = ", ".join(f"{name} {value:.3f}" for name, value in scores if value is not None)
    run = f"{plain(version.arm)}, seed {version.config.get('seed')}"
    quick = ", a --quick run" if version.quick else ""
    return f"version {version.number}: {run}{quick} ({version.objective}: {figures})"


def _foreign(number: str) -> str:
    return f"MLflow's version {number}, which was not promoted from this store"
