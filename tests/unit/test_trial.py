import dataclasses
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import casa
from casa.data.splits import split
from casa.training.engine import CpuEngine
from casa.training.loop import Turns
from casa_tune.plan import prepare
from casa_tune.store import RESUME, open_store, run_path
from casa_tune.tally import missing
from casa_tune.trial import train_jobs
from casa_tune.trial.events import Tick
from casa_tune.trial.group import work
from sweeps import small_spec


def prepared(folder, store_name, **sections):
    store = open_store(folder / store_name)
    plan = prepare(small_spec(folder, base={"train.steps": 20}, **sections), store)
    return store, [job for job in plan.jobs() if not job.baseline]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    store, _ = prepared(tmp_path_factory.mktemp("undisturbed"), "store")
    list(train_jobs(store, missing(store, store.plan("small"))))
    return store


def assert_same(store, undisturbed, jobs):
    for job in jobs:
        assert store.model(job.key) == undisturbed.model(job.key)
        assert store.result(job.key).test == undisturbed.result(job.key).test
        assert [e["loss"] for e in store.history(job.key)] == [
            e["loss"] for e in undisturbed.history(job.key)
        ]
        assert store.read(run_path(job.key, RESUME)) is None


def test_a_result_describes_the_stored_model(undisturbed):
    plan = undisturbed.plan("small")
    assert not missing(undisturbed, plan)
    assert not list(train_jobs(undisturbed, plan.jobs()))
    result = undisturbed.result(plan.keys[0])
    model, dataset = (
        casa.load_model(undisturbed.model(result.key)),
        undisturbed.dataset(result.digest),
    )
    assert casa.evaluate(model, dataset, split="validation") == pytest.approx(result.val)
    curve = [
        e["val/event_error"] for e in undisturbed.history(result.key) if "val/event_error" in e
    ]
    assert result.score == pytest.approx(min(curve))
    first = split(dataset, model.config.data).test[0]
    assert undisturbed.embeddings(result.key)[first.name] == pytest.approx(
        model.embed(first), abs=1e-4
    )


@pytest.mark.parametrize("truncated", [False, True])
def test_an_interrupted_run_ends_as_an_undisturbed_one(tmp_path, undisturbed, truncated):
    store, jobs = prepared(tmp_path, "store")
    events = work(store, jobs, together=2)
    stopped = next(event for event in events if event.step >= 8)
    events.close()
    path = run_path(stopped.key, RESUME)
    if truncated:
        store.write(path, store.read(path)[:-100])
    ticks = [
        e for e in work(store, jobs, together=1) if isinstance(e, Tick) and e.key == stopped.key
    ]
    assert ticks[0].step == (0 if truncated else stopped.step)
    assert_same(store, undisturbed, jobs)


@pytest.mark.parametrize("writes", range(4))
def test_dying_between_the_last_writes_of_a_run_leaves_no_half_result(
    tmp_path, undisturbed, monkeypatch, writes
):
    store, jobs = prepared(tmp_path, "store", seeds=1)
    allowed, replace = iter(range(writes)), Path.replace

    def dying(draft, target):
        if next(allowed, None) is None:
            raise SystemExit
        return replace(draft, target)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "replace", dying)
        list(train_jobs(store, jobs))
    assert store.result(jobs[0].key) is None
    list(train_jobs(store, jobs))
    assert_same(store, undisturbed, jobs)


def test_a_worker_that_would_train_something_else_refuses(tmp_path):
    store, [job] = prepared(tmp_path, "store", seeds=1)
    [result] = train_jobs(store, [dataclasses.replace(job, key="planned-elsewhere")])
    assert result.state == "failed"
    assert "something else than was planned" in result.error


def test_a_gpu_out_of_memory_retries_with_fewer_runs(tmp_path, undisturbed, monkeypatch):
    store, jobs = prepared(tmp_path, "store", seeds=4)
    turn, sizes = Turns.round, []

    def measured(turns):
        sizes.append(len(turns))
        return turn(turns)

    def cramped(*arguments):
        if sizes[-1] > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return step(*arguments)

    step = CpuEngine.step
    monkeypatch.setattr(Turns, "round", measured)
    monkeypatch.setattr(CpuEngine, "step", cramped)
    assert [result.state for result in train_jobs(store, jobs, together=4)] == ["finished"] * 4
    assert (sizes[0], max(sizes[1:])) == (4, 2)
    assert_same(store, undisturbed, jobs[:2])


def test_a_run_that_does_not_fit_alone_fails_and_is_tried_again_next_time(tmp_path, monkeypatch):
    store, jobs = prepared(tmp_path, "store")

    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    with monkeypatch.context() as patch:
        patch.setattr(CpuEngine, "step", full)
        results = list(train_jobs(store, jobs, together=2))
    assert [(r.state, r.error) for r in results] == [
        ("failed", "OutOfMemoryError: CUDA out of memory")
    ] * 2
    assert [result.state for result in train_jobs(store, jobs)] == ["finished"] * 2


def test_a_diverged_run_leaves_the_others_alone_and_is_not_repeated(tmp_path, undisturbed):
    store, jobs = prepared(tmp_path, "store", seeds=1, arms={"wild": {"train.lr": 1e12}})
    states = {result.key: result.state for result in train_jobs(store, jobs, together=2)}
    assert [states[job.key] for job in jobs] == ["finished", "diverged"]
    assert_same(store, undisturbed, jobs[:1])
    assert not list(train_jobs(store, jobs))


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("casa_tune.cli", {"numpy", "fsspec", "rich", "pydantic"}),
        (
            "casa_tune.sweep, casa_tune.plan.listing",
            {"torch", "ray", "mlflow", "optuna", "sklearn"},
        ),
        ("casa_tune.plan, casa_tune.trial.group", {"ray", "mlflow", "optuna"}),
    ],
)
def test_heavy_libraries_stay_out_of_what_does_not_need_them(modules, absent):
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert not absent & set(loaded.stdout.split())
