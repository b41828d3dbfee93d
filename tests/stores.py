"""Stores for tests: with results written by hand, so the right report is known, or trained."""

from click.testing import CliRunner

from casa.metrics import METRICS
from casa_tune.cli import main
from casa_tune.plan import prepare
from casa_tune.store import EMBEDDINGS, MODEL
from casa_tune.store.records import Cell, Plan, Result
from casa_tune.tally import missing
from casa_tune.trial import train_jobs


def command(store, *arguments, status=0, input=None):
    """Run `casa` in this process."""
    arguments = [*map(str, arguments), "--store", store.uri]
    ran = CliRunner().invoke(main, arguments, input=input, catch_exceptions=False)
    assert ran.exit_code == status, ran.output
    return ran


def save_run(store, key, outcome, objective="event_error"):
    """`outcome`: a score, (validation, test), a state such as "failed", or None for no result."""
    if isinstance(outcome, str):
        store.save_result(Result(key=key, state=outcome, objective=objective, error="it broke"))
    elif outcome is not None:
        scores = outcome if isinstance(outcome, tuple) else (outcome, outcome)
        val, test = (dict.fromkeys(METRICS, score) | {"progress": None} for score in scores)
        result = Result(key=key, state="finished", objective=objective, val=val, test=test)
        store.save_result(result, {MODEL: f"model {key}".encode(), EMBEDDINGS: key.encode()})


def cell(store, arm, outcomes, tag="run", objective="event_error", **fields):
    """An arm with one of `save_run`'s outcomes for each seed."""
    stem = f"{tag}-{fields.get('action')}-{arm.encode().hex()[:60]}"
    keys = [f"{stem}-{seed}" for seed in range(len(outcomes))]
    for key, outcome in zip(keys, outcomes, strict=True):
        save_run(store, key, outcome, objective)
    save_run(store, "clock", 30.0, objective)
    save_run(store, "pose", 10.0, objective)
    usual = {
        "dataset": "swings",
        "digest": "none",
        "reference": None if arm == "base" else "base",
        "baselines": {"clock": "clock", "pose": "pose"},
    }
    return Cell(arm=arm, keys=keys, objective=objective, **usual | fields)


def save_plan(store, cells, name="study", **fields):
    plan = Plan(name=name, seeds=list(range(len(cells[0].keys))), cells=cells, **fields)
    store.save_plan(plan)
    return plan


def ablation(store, arms, name="study", **fields):
    cells = [
        cell(store, arm, outcomes, name.encode().hex(), **fields) for arm, outcomes in arms.items()
    ]
    return save_plan(store, cells, name)


def trained(store, spec, **options):
    """Train a spec for real, in this process and without Ray."""
    plan = prepare(spec, store, **options)
    assert all(run.state == "finished" for run in train_jobs(store, missing(store, plan)))
    return plan
