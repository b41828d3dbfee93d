import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from casa.data.demo import demo_dataset
from casa.errors import InputError
from casa_tune.store import MODEL, open_store, result_path, run_path
from casa_tune.store.claims import EXPIRY_SECONDS, Claim, held_keys
from casa_tune.store.records import Cell, Plan, Result
from casa_tune.tally import is_done, tally


@pytest.fixture
def store(tmp_path):
    return open_store(tmp_path / "a store [é]*")


def plan_of(keys, name="spec"):
    cell = Cell(dataset="d", digest="0", arm="base", objective="event_error", keys=list(keys))
    return Plan(name=name, seeds=list(range(len(keys))), cells=[cell])


def finish(store, key, state="finished"):
    return store.save_result(
        Result(key=key, state=state, objective="event_error"), {MODEL: b"weights"}
    )


@pytest.mark.parametrize("name", ["plain", "../up", "a/b c%20é", "."])
def test_a_plan_comes_back_under_any_name(store, name):
    store.save_plan(plan_of("ab", name))
    assert store.plan_names() == [name]
    assert store.plan(name) == plan_of("ab", name)


def test_an_unknown_name_lists_the_known_ones(store):
    store.save_plan(plan_of("a", "heads"))
    with pytest.raises(InputError, match="it has heads"):
        store.plan("head")


def test_a_newer_format_is_refused_but_a_new_field_is_not(store):
    store.write_json(result_path("a"), finish(store, "a").to_json() | {"later": 1})
    assert store.result("a").state == "finished"
    store.write_json("format.json", {"format": 3})
    with pytest.raises(InputError, match=r"format 3.*upgrade"):
        open_store(store.uri)


def test_credentials_in_the_address_are_refused_and_not_repeated():
    with pytest.raises(InputError, match="keep credentials out") as refusal:
        open_store("s3://id:hunter2@bucket/runs")
    assert "hunter2" not in str(refusal.value)


def test_a_dataset_is_kept_by_content_and_mended_if_cut_short(store):
    dataset = demo_dataset(recordings=4, frames=24)
    store.write(f"datasets/{dataset.digest}.npz", b"PK")
    store.save_dataset(dataset)
    assert store.dataset(dataset.digest).digest == dataset.digest


def test_what_was_cut_short_is_not_done_but_what_was_cleaned_is(store):
    result = finish(store, "a")
    assert is_done(store, result)
    store.write(run_path("a", MODEL), b"weig")
    assert not is_done(store, result)
    with pytest.raises(InputError, match="is damaged"):
        store.model("a")
    store.delete(run_path("a", MODEL))
    assert is_done(store, result)
    store.write(result_path("a"), store.read(result_path("a"))[:20])
    assert store.result("a") is None


def test_a_pruned_run_is_left_to_do(store):
    for key, state in zip("abcd", ["finished", "failed", "diverged", "pruned"], strict=True):
        finish(store, key, state)
    counts = tally(store, plan_of("abcde"))
    assert str(counts) == "1 finished, 1 failed, 1 diverged, 2 left"
    assert (counts.exit_status, tally(store, plan_of("a")).exit_status) == (1, 0)


def test_of_drivers_that_start_together_exactly_one_gets_a_key(store):
    together = Barrier(6)

    def gets_it(_):
        together.wait()
        with Claim(store, ["shared"]) as claim:
            mine = bool(claim.take(["shared"]))
            together.wait()
        return mine

    with ThreadPoolExecutor(6) as pool:
        for _ in range(5):
            assert sum(pool.map(gets_it, range(6))) == 1
    assert not held_keys(store)


def test_the_claim_of_a_dead_driver_lapses_at_once(store):
    script = (
        "import os, sys; from casa_tune.store.claims import Claim;"
        "from casa_tune.store import Store;"
        "Claim(Store(sys.argv[1]), ['a']).__enter__(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, store.uri], check=True)
    assert not held_keys(store)
    assert store.sizes("claims")  # A reader removes nothing.
    with Claim(store, []):
        pass
    assert not store.sizes("claims")


@pytest.mark.parametrize(("age", "held"), [(0, {"a"}), (EXPIRY_SECONDS + 1, set())])
def test_a_claim_from_another_machine_lasts_while_its_heart_beats(store, age, held):
    driver = {"held": ["a"], "time": time.time() - age, "space": "elsewhere", "pid": 1, "born": 0}
    store.write_json("drivers/other", driver)
    store.write_json("claims/other", ["a"])
    with Claim(store, ["a", "b"]) as claim:
        assert claim.taken() == held
