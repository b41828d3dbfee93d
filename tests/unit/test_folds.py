from dataclasses import replace

import numpy as np
import pytest

import casa
import casa_tune
from casa.config import resolve
from casa.data.demo import demo_dataset
from casa.data.splits import split
from casa.errors import InputError, SettingError
from casa.metrics.scoring import score
from casa_tune.plan import prepare
from casa_tune.plan.folds import with_winners
from casa_tune.promotion import gate
from casa_tune.store import MODEL, open_store, run_path
from casa_tune.sweep import winners
from casa_tune.tally import missing
from casa_tune.trial import train_jobs
from stores import command, trained
from sweeps import planned, small_spec

DATA = demo_dataset(recordings=16, frames=24)


def with_subjects(subjects):
    pairs = zip(DATA.recordings, subjects, strict=True)
    return replace(DATA, recordings=tuple(replace(r, subject=s) for r, s in pairs))


def folded(dataset, count):
    settings = (resolve({"data.folds": count, "data.fold": k + 1}).data for k in range(count))
    return [split(dataset, each) for each in settings]


def test_every_recording_is_tested_once_and_no_subject_is_on_both_sides():
    dataset = with_subjects("aaaaabbbccddefgh")
    folds = folded(dataset, 3)
    tested = [r.name for each in folds for r in each.test]
    assert sorted(tested) == sorted(r.name for r in dataset.recordings)
    assert sorted(len(each.test) for each in folds) == [5, 5, 6]
    for train, validation, test in folds:
        assert len(train) + len(validation) + len(test) == 16
        assert not {r.subject for r in test} & {r.subject for r in train + validation}


def test_one_persons_recordings_are_folded_by_recording_with_their_labels_spread():
    dataset = with_subjects("a" * 16)
    few = [r if n < 8 else replace(r, events=None) for n, r in enumerate(dataset.recordings)]
    folds = folded(replace(dataset, recordings=tuple(few)), 4)
    assert [(len(f.test), sum(r.labelled for r in f.test)) for f in folds] == [(4, 2)] * 4


@pytest.mark.parametrize(
    ("subjects", "count"), [("a" * 15 + "b", 2), ("ab" * 8, 3), ([None] * 16, 9)]
)
def test_a_fold_of_under_two_recordings_is_refused(subjects, count):
    with pytest.raises(SettingError, match=f"{count} folds are too many for 16 recordings"):
        folded(with_subjects(subjects), count)


def test_a_sweep_pools_its_folds_and_ends_with_the_winner_on_the_ordinary_split(tmp_path):
    with_subjects("aabbccddeeffgghh").save(tmp_path / "small.npz")
    store = open_store(tmp_path / "store")
    spec = small_spec(tmp_path, folds=2, arms={"fast": {"train.lr": 0.02}})
    assert winners(store, prepare(spec, store)) == {}
    plan = trained(store, spec)
    report, runs = casa_tune.report(spec, store), casa_tune.results(spec, store=store)
    assert len(plan.keys) == 8
    for row in report.rows:
        own = runs[runs.arm == row["arm"]]
        assert (row["sample_size"], row["seeds"], set(own.fold)) == (8, 2, {1, 2})
        assert row["metrics"]["event_error"]["mean"] == pytest.approx(
            own["test/event_error"].mean()
        )
        assert "data.fold" not in row["settings"]
    recordings = casa_tune.results(spec, "recording", store).query("arm == 'base' and seed == 0")
    assert sorted(recordings.recording) == sorted(r.name for r in DATA.recordings)

    best = runs[runs.seed.notna()].groupby("arm")["val/event_error"].mean().idxmin()
    ended = with_winners(plan, winners(store, plan))
    store.save_plan(ended)
    assert (ended.handle, [c.arm for c in ended.cells if not c.fold]) == (plan.handle, [best])
    after = casa_tune.report(spec, store)
    assert "2 missing" in gate.unfinished(after, after.sections[0])[0]
    list(train_jobs(store, missing(store, ended)))
    after = casa_tune.report(spec, store)
    assert after.rows == report.rows
    candidate = gate.choose(after, after.sections[0], None, store)
    assert (candidate.row.arm, candidate.result.config["data.folds"]) == (best, None)
    with pytest.raises(InputError, match="only the best arm"):
        gate.choose(after, after.sections[0], ({"base", "fast"} - {best}).pop(), store)
    assert "2 folds" in command(store, "report", spec, "--format", "html").stdout


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"folds": 1}, "folds must be a count"),
        ({"folds": 9}, r"line \d+: 9 folds are too many"),
        ({"folds": 2, "base": {"data.fold": 2}}, "sets data.fold itself"),
        ({"folds": 2, "test_data": "small.npz"}, "keep one"),
        ({"margin": "5%"}, "margin must be a number"),
        ({"test_data": "gone.npz"}, "there is no"),
        ({"test_data": "bare.npz"}, "lacks the labels that event_error needs"),
        ({"test_data": "hand.npz"}, r"line \d+: .*joint"),
    ],
)
def test_what_cannot_be_tested_is_refused_before_training(tmp_path, sections, message):
    other = demo_dataset(recordings=4, frames=24, seed=5)
    bare = tuple(replace(r, events=None, phases=None) for r in other.recordings)
    replace(other, recordings=bare).save(tmp_path / "bare.npz")
    few = tuple(casa.data.dataset.Recording(r.name, r.positions[:, :2], "xy") for r in bare)
    casa.data.dataset.Dataset("hand", few, ("x", "y")).save(tmp_path / "hand.npz")
    with pytest.raises(InputError, match=message):
        planned(small_spec(tmp_path, **sections))


def test_test_data_scores_the_stored_models_on_what_they_have_not_seen(tmp_path):
    store = open_store(tmp_path / "store")
    first = trained(store, small_spec(tmp_path))
    own = split(casa.load_dataset(tmp_path / "small.npz"), resolve({}).data)
    new = demo_dataset(recordings=6, frames=24, seed=5).recordings
    new = [replace(r, name=f"new {n}", subject=f"guest {n % 3}") for n, r in enumerate(new)]
    replace(DATA, recordings=(*new, own.train[0])).save(tmp_path / "field.npz")
    store.delete(run_path(first.keys[1], MODEL))

    spec = small_spec(tmp_path, test_data="field.npz")
    assert all(job.source or job.baseline for job in missing(store, prepare(spec, store)))
    plan = trained(store, spec)
    before, (after, cleaned) = store.result(first.keys[0]), map(store.result, plan.keys)
    model = casa.load_model(store.model(after.key))
    assert after.val == before.val
    assert after.test == pytest.approx(score(model, own.train, new, model.config))
    assert set(cleaned.test.values()) == {None}
    rows = casa_tune.results(spec, "recording", store)
    assert set(rows.recording) == {r.name for r in new}
    assert np.isfinite(rows[rows.arm == "pose"]["test/classification_100"]).all()
    for format in ("table", "html"):
        text = command(store, "report", spec, "--format", format).stdout
        assert "tested on field" in text
        assert "6 are scored" in text
