from statistics import fmean
from types import SimpleNamespace

import pytest

import casa_tune
from casa.data.demo import demo_dataset
from casa_tune.execution.trainable import decode_jobs
from casa_tune.plan import prepare
from casa_tune.search.searcher import Searcher
from casa_tune.search.study import importances
from casa_tune.store import open_store
from casa_tune.store.ledger import Ledger
from casa_tune.store.records import Result
from casa_tune.store.search_log import SearchLog, SearchTrial
from sweeps import assert_mirrored, casa, mlflow_runs, planned, small_spec

# With the encoding, runs this short would all be the same clock, and a tie is never pruned.
BASE = {"train.steps": 30, "model.positional_encoding": False}
SEARCH = {
    "trials": 10,
    "finalists": 2,
    "train.lr": {"log": [1e-5, 3e-2]},
    "augment.drop": {"uniform": [0.1, 0.6]},
    "model.depth": {"integer": [1, 2]},
    "augment.flip": ["on", "off"],
}


def test_a_search_prunes_trains_its_finalists_and_writes_the_winner(tmp_path):
    spec, store = (
        small_spec(tmp_path, base=BASE, search=SEARCH),
        open_store(tmp_path / "s"),
    )
    done = casa("run", spec, "--store", store.uri)
    plan = store.plan("small")
    trials = plan.search["trials"]
    pruned = [trial for trial in trials if trial["state"] == "pruned"]
    finished = sorted((t for t in trials if t["state"] == "finished"), key=lambda t: t["score"])
    assert pruned
    assert len(pruned) + len(finished) == 10
    assert all(0 < trial["steps"] < 30 for trial in pruned)
    assert [cell.keys[0] for cell in plan.cells[1:]] == [trial["key"] for trial in finished[:2]]

    results = store.results(plan.keys)
    best = min(plan.cells, key=lambda cell: fmean(results[key].score for key in cell.keys))
    assert plan.search["winner"] == best.arm
    assert planned(tmp_path / "s" / "winners" / "small.yaml").keys == best.keys

    assert_mirrored(store, "small")
    children = mlflow_runs(store, "small")[2]
    for trial in pruned:
        run = children[trial["key"]]
        assert (run.info.status, run.data.tags["casa.state"]) == ("KILLED", "pruned")
        assert "val/event_error" not in run.data.metrics

    again = casa("run", spec, "--store", store.uri)
    assert "searching" not in again.err
    assert again.out == done.out


def test_a_search_over_folds_promotes_its_winner_with_the_cross_validated_score(tmp_path):
    demo_dataset(recordings=16, frames=24).save(tmp_path / "small.npz")
    search = {"trials": 2, "finalists": 1, "train.lr": {"log": [1e-3, 3e-2]}}
    spec, store = small_spec(tmp_path, search=search, folds=2, seeds=1), open_store(tmp_path / "s")
    casa("run", spec, "--store", store.uri)
    runs = casa_tune.results(spec, store=store).dropna(subset="seed").groupby("arm")
    scores = runs[["val/event_error", "test/event_error"]].mean().sort_values("val/event_error")
    search = store.plan("small").search
    assert runs.size().tolist() == [2, 2] and search["winner"] == scores.index[0]
    best = min(trial["score"] for trial in search["trials"])
    assert best == pytest.approx(scores.drop("base")["val/event_error"].item())

    casa("promote", spec, "--force", "--store", store.uri)
    version = Ledger.read(store, "small").holder("champion")
    assert version.cross_validated["event_error"] == pytest.approx(scores.iloc[0, 1])
    assert not version.test and version.config["data.folds"] is None


def searcher_for(folder, search, **sections):
    store = open_store(folder / "store")
    plan = prepare(small_spec(folder, search=search, **sections), store)
    idle = SimpleNamespace(verdict=None, labels={})
    return Searcher(plan, SearchLog(store, plan.search), idle, idle)


def end(searcher, trial_id, score, state="finished"):
    key = searcher.live[trial_id][1].key
    result = Result(key=key, state=state, objective="event_error", val={"event_error": score})
    searcher.log.store.save_result(result)
    searcher.on_trial_complete(trial_id, {"done": True})


def test_only_valid_and_untried_settings_are_proposed_until_there_are_none(tmp_path):
    searcher = searcher_for(
        tmp_path, {"trials": 50, "model.width": [8, 12], "model.heads": [2, 3, 4]}
    )
    for number in range(5):
        searcher.suggest(str(number))
        end(searcher, str(number), number, "diverged" if number == 2 else "finished")
    assert searcher.suggest("one more") == searcher.FINISHED
    tried = sorted(tuple(trial.settings.values()) for trial in searcher.log.trials)
    assert tried == [(8, 2), (8, 4), (12, 2), (12, 3), (12, 4)]
    assert searcher.log.trials[2].state == "diverged"
    assert searcher.log.room == 0


def test_a_continued_search_takes_up_the_interrupted_trial_and_keeps_its_rungs(tmp_path):
    first = searcher_for(tmp_path, SEARCH)
    first.suggest("a")
    interrupted = first.suggest("b")
    first.on_trial_result("a", {"percent": 20, "score": 5.0})
    end(first, "a", 4.0)

    second = searcher_for(tmp_path, SEARCH | {"trials": 20})
    assert second.suggest("c") == interrupted
    assert second.log.room == 18
    asha, behind = second.scheduler(), SimpleNamespace(trial_id="c")
    asha.on_trial_add(None, behind)
    assert asha.on_trial_result(None, behind, {"percent": 20, "score": 9.0}) == asha.STOP


def test_a_time_budget_counts_the_time_of_earlier_attempts(tmp_path):
    search = {"minutes": 10, "train.lr": {"log": [1e-4, 1e-2]}}
    first = searcher_for(tmp_path, search)
    first.suggest("a")
    first.clock -= 601
    end(first, "a", 1.0)
    assert searcher_for(tmp_path, search).suggest("b") == first.FINISHED


def test_pruned_trials_do_not_make_a_dummy_setting_important(tmp_path):
    space = {"real": {"uniform": [0.0, 1.0]}, "dummy": {"choice": [True, False]}}
    log = SearchLog(open_store(tmp_path), {"id": "0", "space": space, "budget": {}})
    for number in range(30):
        settings = {"real": number / 30, "dummy": number % 2 == 0}
        pruned = settings["dummy"] and number % 3 > 0
        ending = (
            {"state": "pruned", "score": 50}
            if pruned
            else {"state": "finished", "score": number / 30}
        )
        log.trials.append(SearchTrial(number=number, key=str(number), settings=settings, **ending))
    assert importances(log)["real"] == pytest.approx(1, abs=0.1)
    del log.trials[4:]
    assert importances(log) == {}


def test_under_folds_a_trial_has_a_run_for_each_and_scores_their_mean(tmp_path):
    searcher = searcher_for(tmp_path, {"trials": 2, "train.lr": {"log": [1e-5, 1e-2]}}, folds=2)
    jobs = decode_jobs(searcher.suggest("a"))
    assert [job.settings["data.fold"] for job in jobs] == [1, 2]
    for job, score in zip(jobs, (1.0, 4.0), strict=True):
        searcher.log.store.save_result(Result.of(job, "finished", val={job.objective: score}))
    searcher.on_trial_complete("a", {"done": True})
    assert [(trial.state, trial.score) for trial in searcher.log.trials] == [("finished", 2.5)]
