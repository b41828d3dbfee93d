"""Several processes and machines on one store."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest
from fsspec.implementations.local import LocalFileSystem

from casa_tune.execution.runtime import on_signals
from casa_tune.plan import prepare
from casa_tune.store import HISTORY, MODEL, claims, open_store, run_path
from casa_tune.store.claims import Claim, held_keys
from casa_tune.store.records import Result
from casa_tune.tally import missing, tally
from casa_tune.trial import train_jobs
from casa_tune.trial.group import work
from stores import ablation, command, save_run
from sweeps import small_spec


@pytest.fixture
def store(tmp_path):
    return open_store(tmp_path / "store")


@pytest.fixture
def jobs(store, tmp_path):
    plan = prepare(small_spec(tmp_path, seeds=3, base={"train.steps": 2}), store)
    return [job for job in plan.jobs() if not job.baseline]


def test_processes_that_take_keys_at_once_get_each_exactly_once(store):
    keys = [str(number) for number in range(40)]

    def take_all(claim):
        mine = []
        while more := claim.take([key for key in keys if key not in mine], most=3):
            mine += more
        return mine

    with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        rivals = [stack.enter_context(Claim(open_store(store.uri), keys)) for _ in range(4)]
        with Claim(store, ["other work"]):
            assert rivals[0].company() == 3
        shares = list(pool.map(take_all, rivals))
    assert sorted(key for share in shares for key in share) == sorted(keys)


def test_two_train_jobs_divide_the_runs(store, jobs):
    first = train_jobs(store, jobs, together=2)
    done = [next(first).key]
    assert held_keys(store) == {job.key for job in jobs}
    assert [result.key for result in train_jobs(store, jobs)] == [jobs[2].key]
    theirs = store.result(jobs[2].key)
    assert sorted(done + [result.key for result in first]) == sorted(job.key for job in jobs[:2])
    assert store.result(jobs[2].key) == theirs
    assert not held_keys(store)


def test_a_result_that_another_machine_finished_meanwhile_stays(store, jobs):
    events = work(store, jobs[:2], together=1)
    next(events)  # The first job is in training, and the second is waiting.
    for job in jobs[:2]:
        save_run(store, job.key, 1.0)
    theirs = [store.result(job.key) for job in jobs[:2]]
    assert [event for event in events if isinstance(event, Result)] == theirs
    assert [store.model(job.key) for job in jobs[:2]] == [
        f"model {job.key}".encode() for job in jobs[:2]
    ]


def test_a_claim_from_a_container_on_this_host_is_live_and_stays(store, monkeypatch):
    plan = ablation(store, {"base": [None]})
    with Claim(store, plan.keys) as claim:
        monkeypatch.setattr(claims, "_born", lambda pid: None)  # Its ids mean nothing out here.
        monkeypatch.setattr(Path, "readlink", lambda _: Path("pid:[1]"))
        monkeypatch.setattr(claims, "_process_space", claims._process_space.__wrapped__)
        assert "running" in command(store, "list").stdout
        with Claim(store, []):
            assert store.size(claim.path)


def test_a_file_that_was_asked_for_too_early_is_seen_once_it_is_there(store, monkeypatch):
    """NFS answers a lookup that once failed from its cache, for up to a minute."""
    plan, failed = ablation(store, {"base": [None, None]}), set()

    def with_lookup_cache(method):
        def lookup(filesystem, path, *arguments, **options):
            for step in reversed([Path(path), *Path(path).parents]):
                if step in failed or not step.exists():
                    failed.add(step)
                    raise FileNotFoundError(path)
            return method(filesystem, path, *arguments, **options)

        return lookup

    for name in ("cat_file", "size"):
        monkeypatch.setattr(
            LocalFileSystem, name, with_lookup_cache(getattr(LocalFileSystem, name))
        )
    assert tally(store, plan).left == 2
    assert store.history(plan.keys[0]) == []
    worker = open_store(store.uri)
    for key in plan.keys:
        worker.write_json(run_path(key, HISTORY), [{"step": 1}])
        save_run(worker, key, 1.0)
    assert str(tally(store, plan)) == "2 finished"
    assert store.history(plan.keys[0])
    assert store.model(plan.keys[0])


def test_a_removed_checkpoint_is_trained_again_if_it_is_its_arms_best(store, jobs):
    plan = store.plan("small")
    results = [run for run in train_jobs(store, missing(store, plan)) if MODEL in run.files]
    best = min(results, key=lambda result: result.score)
    checkpoint = store.model(best.key)
    for result in results:
        store.delete(run_path(result.key, MODEL))
    (job,) = missing(store, plan)
    (failure,) = train_jobs(store, [replace(job, settings=job.settings | {"seed": 99})])
    assert (failure.state, store.result(best.key)) == ("failed", best)
    list(train_jobs(store, [job]))
    assert store.model(best.key) == checkpoint
    assert not missing(store, plan)


@pytest.mark.parametrize(("before", "calls"), [(signal.SIG_DFL, 1), (signal.SIG_IGN, 0)])
def test_a_hang_up_interrupts_once_and_not_under_nohup(before, calls):
    heard, usual = [], signal.signal(signal.SIGHUP, before)
    try:
        with on_signals(lambda *_: heard.append(1)):
            signal.raise_signal(signal.SIGHUP)
            signal.raise_signal(signal.SIGHUP)
        assert (len(heard), signal.getsignal(signal.SIGHUP)) == (calls, before)
    finally:
        signal.signal(signal.SIGHUP, usual)
