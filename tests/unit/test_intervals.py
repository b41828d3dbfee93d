"""Reports over subjects: from stored results to tables, JSON and flat rows."""

import csv
import io
import json
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import ttest_1samp

import casa_tune
from casa.data.demo import demo_dataset
from casa.metrics.groups import groups_of
from casa_tune.reporting import publish
from casa_tune.store import open_store
from casa_tune.store.breakdown import left_out_of
from casa_tune.store.records import Cell, Result
from casa_tune.tally import ranked_runs
from stores import ablation, command, save_plan, trained
from sweeps import small_spec

PEOPLE = np.array([3.0, 4, 5, 6, 7])
UNEVEN = np.array([-2.0, -1, 0, 1, 2])


@pytest.fixture
def store(tmp_path):
    return open_store(tmp_path / "store")


def save_people(store, key, scores, subjects="abcde", metric="event_error"):
    """A run whose score is the mean of `scores`, one for each recording."""
    recordings = [SimpleNamespace(name=f"{key[0]}{n}", subject=s) for n, s in enumerate(subjects)]
    groups, whole = groups_of(recordings), {metric: float(np.mean(scores))}
    without = [np.mean(scores[groups.index != group]) for group in range(len(groups.names))]
    scored = SimpleNamespace(
        groups=groups, scores=whole, left_out={metric: np.array(without)}, recordings=recordings
    )
    parts = dict.fromkeys(("val", "test"), left_out_of(scored))
    store.save_result(
        Result(key=key, state="finished", objective=metric, val=whole, test=whole, left_out=parts)
    )


def arm(store, name, scores, subjects="abcde", metric="event_error", pose=2 * PEOPLE, **fields):
    """Three seeds that agree."""
    stem = "-".join(str(fields.get(part)) for part in ("dataset", "action", "fold"))
    keys = [f"{stem}-{name}-{seed}" for seed in range(3)]
    for key in keys:
        save_people(store, key, scores, subjects, metric)
    save_people(store, f"{stem}-pose", pose[: len(scores)], subjects, metric)
    usual = {"dataset": "swings", "digest": "none", "baselines": {"pose": f"{stem}-pose"}}
    reference = None if name == "base" else "base"
    return Cell(arm=name, keys=keys, objective=metric, reference=reference, **usual | fields)


def plan_of(store, cells, name="study", **fields):
    return save_plan(store, cells, name, fingerprint=name, **fields)


def ends(interval):
    return interval["low"], interval["high"]


def students(values):
    return pytest.approx(ttest_1samp(values, 0).confidence_interval(), abs=1e-5)


def test_seeds_that_agree_do_not_settle_what_differs_between_people(store):
    arms = {"base": PEOPLE, "some": PEOPLE + 0.5 + UNEVEN, "all": PEOPLE + 1 + UNEVEN / 10}
    arms["none"] = PEOPLE + UNEVEN / 20
    plan = plan_of(store, [arm(store, name, scores) for name, scores in arms.items()])
    report = casa_tune.report("study", store)
    base, some, _, none = report.rows
    assert [row["verdict"] for row in report.rows] == [None, "unclear", "hurts", "no effect"]
    assert ends(base["metrics"]["event_error"]) == students(PEOPLE)
    assert ends(some["difference"]["event_error"]) == students(0.5 + UNEVEN)
    assert ends(report.baselines[0]["metrics"]["event_error"]) == students(2 * PEOPLE)
    assert (none["margin"], some["needs"], some["seeds_needed"]) == (0.5, "subjects", None)
    assert base["against_pose"]["verdict"] == "helps"
    for format in ("table", "markdown", "latex", "html"):
        text = command(store, "report", "study", "--format", format).stdout
        for words in ("5 test subjects", "base, beats pose: -5.00", "worse", "no effect"):
            assert words in text, format
        needed = f"unclear (about {some['subjects_needed']} subjects)"
        assert ("?~unclear" if format == "latex" else needed) in text
    published = publish(store, plan)
    assert published.tags["swings", None, "base"]["intervals"] == "seeds and 5 subjects"
    assert published.metrics["swings", None, "base"]["test/event_error_low"] < 3.1

    by_seeds = command(store, "report", "study", "--intervals", "seeds", "--format", "json")
    some = json.loads(by_seeds.stdout)["rows"][1]
    assert (some["verdict"], some["intervals"]) == ("hurts", "seeds")


def test_the_specs_margin_replaces_the_default(store):
    cells = [arm(store, "base", PEOPLE), arm(store, "other", PEOPLE + UNEVEN)]
    plan_of(store, cells, margin=2.5)
    assert casa_tune.report("study", store).rows[1]["verdict"] == "no effect"


def test_with_too_few_subjects_the_table_says_whom_it_covers(store):
    plan_of(store, [arm(store, "base", PEOPLE, "aaabb")])
    report = casa_tune.report("study", store)
    assert ends(report.rows[0]["metrics"]["event_error"]) == students(PEOPLE)
    assert "5 test recordings" in str(report)
    assert "these people only" in str(report)


def test_a_person_in_two_actions_is_one_person(store):
    def width(others):
        cells = [
            arm(store, "base", PEOPLE, action="a"),
            arm(store, "base", PEOPLE, others, action="b"),
        ]
        plan_of(store, cells)
        mean = casa_tune.report("study", store).rows[0]
        return mean["sample_size"], ends(mean["metrics"]["event_error"])

    assert width("abcde") == (5, students(PEOPLE))
    count, (low, high) = width("fghij")
    assert (count, high - low) == (10, pytest.approx(2 * 2.306 * (2.5 / 10) ** 0.5, abs=1e-3))


def test_folds_of_one_person_are_left_out_whole(store):
    cells = [
        arm(store, "base", own + np.array([-0.01, 0, 0.01]), subject * 3, fold=fold)
        for fold, (subject, own) in enumerate(zip("abcde", PEOPLE, strict=True), 1)
    ]
    plan_of(store, cells, folds=5)
    [row] = casa_tune.report("study", store).rows
    assert (row["intervals"], ends(row["metrics"]["event_error"])) == ("subjects", students(PEOPLE))


def test_older_results_keep_their_table_and_say_what_it_covers(store):
    ablation(store, {"base": [5.0, 6.0, 7.0], "other": [5.01, 6.0, 6.99]})
    report = casa_tune.report("study", store)
    assert [row["verdict"] for row in report.rows] == [None, "unclear"]
    assert "covers the seeds alone: `casa run SPEC --reuse`" in str(report)
    assert "--reuse" in command(store, "results", "study", "--by", "recording", status=2).stderr


def test_a_plugins_metric_is_ranked_and_shown_without_the_plugin(store):
    own = {"metric": "reach", "scales": {"reach": {"lower_is_better": False, "summary": "<far>"}}}
    cells = [arm(store, "base", PEOPLE / 1e4, **own), arm(store, "up", PEOPLE / 5e3, **own)]
    plan_of(store, cells)
    report = casa_tune.report("study", store)
    assert [(r["verdict"], r["best"]) for r in report.rows] == [(None, False), ("helps", True)]
    assert re.search(r"reach \(higher is better\)(.|\n)*0\.00050 ±", str(report))
    assert "&lt;far&gt;" in command(store, "report", "study", "--format", "html").stdout
    assert len(ranked_runs(cells[0], report.results)) == 3


def test_several_specs_and_datasets_stand_in_one_table(store):
    sets = {"swings": PEOPLE, "throws": PEOPLE + 2}
    plan_of(store, [arm(store, "base", own, dataset=name) for name, own in sets.items()])
    plan_of(store, [arm(store, "wide", PEOPLE - 1, dataset="swings")], "second")
    alone = command(store, "report", "study").stdout
    assert re.search(r"arm +swings +throws\n.*\n +base +5.00 ± 1.96 +7.00 ± 1.96\n", alone)
    both = command(store, "report", "study", "second").stdout
    assert re.search(r"study +base +5.00 ± 1.96 +7.00 ± 1.96\n +second +wide +4.00 ± 1.96\n", both)
    rows = casa_tune.report(["study", "second"], store).rows
    assert [row["spec"] for row in rows] == ["study", "study", "second"]
    for format in ("csv", "markdown", "latex", "html"):
        assert "wide" in command(store, "report", "study", "second", "--format", format).stdout


def test_a_trained_sweep_gives_a_row_for_each_run_and_recording(store, tmp_path):
    data = demo_dataset(recordings=16, frames=24)
    named = [
        replace(r, subject=f"={n % 8}", split="test" if n % 8 < 3 else "train")
        for n, r in enumerate(data.recordings)
    ]
    replace(data, recordings=tuple(named)).save(tmp_path / "small.npz")
    plan = trained(store, small_spec(tmp_path, arms={"slow": {"train.lr": 1e-5}}))
    report = casa_tune.report("small", store)
    assert (report.rows[0]["intervals"], report.rows[0]["sample_size"]) == ("subjects", 3)
    assert all(each["low"] is not None for each in report.baselines[1]["metrics"].values())

    runs = casa_tune.results("small", store=store)
    assert list(runs)[:7] == ["dataset", "action", "arm", "seed", "fold", "key", "train.lr"]
    assert runs["train.lr"].notna().tolist() == [True] * 4 + [False] * len(plan.baseline_keys)
    means = runs.groupby("arm")["test/event_error"].mean()
    for row in (*report.rows, *report.baselines):
        assert means[row["arm"]] == pytest.approx(row["metrics"]["event_error"]["mean"])
    recordings = casa_tune.results("small", by="recording", store=store)
    assert len(recordings) == 6 * len(runs)
    by_key = recordings.groupby("key", sort=False)["test/event_error"].mean()
    np.testing.assert_allclose(by_key, runs["test/event_error"], rtol=1e-6)

    for _ in range(2):
        command(store, "results", "small", "--by", "recording", "--out", tmp_path / "r.csv")
    sheet = list(csv.DictReader(io.StringIO((tmp_path / "r.csv").read_text())))
    assert (len(sheet), sheet[0]["subject"]) == (len(recordings), "'=0")
