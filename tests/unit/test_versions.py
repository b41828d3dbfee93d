"""Keys that follow the code, scoring apart from training, and plugins in a sweep. No Ray."""

import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import casa
import casa_tune
from casa.data.demo import demo_dataset
from casa.errors import InputError
from casa.training.code import current_code
from casa.training.run import Run
from casa_tune.cli import main
from casa_tune.plan import keys, prepare
from casa_tune.plan.listing import list_runs
from casa_tune.store import MODEL, Store, open_store, run_path
from casa_tune.tally import missing, tally
from casa_tune.trial import group, train_jobs

IDEAS = Path(__file__).parents[2] / "ablations" / "ideas.py"
BASE = """
data: tiny.npz
seeds: 1
objective: event_error
base: {model: {width: 6, timeline: off}, augment.vposer: off,
  train: {steps: 3, batch_size: 2, validations: 1}}
"""


class Lab:
    def __init__(self, folder, monkeypatch):
        self.folder, self.store, self.patch = folder, open_store(folder / "store"), monkeypatch
        self.spec, self.plugin = folder / "s.yaml", Path(shutil.copy(IDEAS, folder))
        demo_dataset(recordings=12, frames=16).save(folder / "tiny.npz")
        self.trained, build = 0, Run.__init__

        def counted(run, *arguments):
            self.trained += len(arguments) > 2  # a rehearsal names no objective
            build(run, *arguments)

        monkeypatch.setattr(Run, "__init__", counted)

    def plan(self, more="", **options):
        self.spec.write_text(BASE + more)
        return prepare(self.spec, self.store, **options)

    def run(self, more="", baselines=False, **options):
        """The plan, and how many runs it trained."""
        plan, self.trained = self.plan(more, **options), 0
        jobs = [job for job in missing(self.store, plan) if baselines or not job.baseline]
        self.results = list(train_jobs(self.store, jobs))
        return plan, self.trained

    def edit_casa(self, **digests):
        code = current_code()._replace(**digests)
        self.patch.setattr(keys, "current_code", lambda: code)
        self.patch.setattr(group, "LOADED_CODE", code)

    def edit_plugin(self, old, new):
        assert old in self.plugin.read_text()
        self.plugin.write_text(self.plugin.read_text().replace(old, new))

    def casa(self, *words):
        return CliRunner().invoke(main, [*words, "--store", self.store.uri])


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Lab(tmp_path, monkeypatch)


def test_other_training_code_trains_again_unless_its_results_are_reused(lab, capsys):
    old, _ = lab.run()
    lab.edit_casa(training="edited")
    two = {"settings": {"seeds": 2}}
    assert "0 done, 2 to train" in list_runs(lab.store, lab.plan(**two, dry_run=True))
    assert "1 of 2 runs is new because the code has changed. --reuse" in capsys.readouterr().err

    mixed, trained = lab.run(**two, reuse=True)
    assert trained == 1 and mixed.keys[0] == old.keys[0]
    table = str(casa_tune.report(mixed.handle, lab.store))
    assert "other code (--reuse): base (1 of 2 seeds)" in table

    fresh, trained = lab.run(**two)
    assert trained == 1 and fresh.keys[1] == mixed.keys[1] and lab.store.model(old.keys[0])
    assert "other code" not in str(casa_tune.report(lab.spec, lab.store))


def test_reuse_takes_no_result_of_other_settings(lab):
    lab.run()
    lab.edit_casa(training="edited")
    for setting in ({"augment.flip": "off"}, {"train.weight_decay": 0.3}, {"seed": 4}):
        assert not lab.plan(settings=setting, reuse=True).reused


@pytest.mark.parametrize("copied", [False, True])
def test_reuse_takes_no_old_result_that_may_have_trained_on_copies_of_its_test(lab, copied):
    data = demo_dataset(recordings=12, frames=16)
    copies = [replace(r, name=f"{r.name} again") for r in data.recordings if copied]
    replace(data, recordings=(*data.recordings, *copies)).save(lab.folder / "tiny.npz")
    lab.run()
    lab.store.save_result(replace(lab.results[0], inputs={}))  # as 0.2.0 wrote it
    lab.edit_casa(training="edited")
    assert bool(lab.plan(reuse=True).reused) != copied


def test_a_worker_with_other_code_trains_nothing(lab):
    lab.patch.setattr(group, "LOADED_CODE", current_code()._replace(scoring="other"))
    lab.run()
    assert "another version of casa's code" in lab.results[0].error


def test_a_plugins_run_follows_its_own_code_only(lab):
    more = "plugins: [ideas.py]\narms: {hide: {augment.occlude: on}, smooth: {loss.smoothness: 1}}"

    def trainings():
        return [key[:18] for key in lab.plan(more).keys]

    before = trainings()
    assert before[0] == lab.plan().keys[0][:18]
    lab.edit_plugin("Hide some joints of each view.", "Other words.")
    assert trainings() == before
    lab.edit_plugin("> share", "> share / 2")
    assert [a == b for a, b in zip(trainings(), before, strict=True)] == [True, False, True]


def test_new_scoring_trains_nothing(lab):
    first, _ = lab.run()
    checkpoint = lab.store.model(first.keys[0])
    assert "0 to train, 1 to score" in list_runs(lab.store, lab.plan("plugins: [ideas.py]"))
    plan, trained = lab.run("plugins: [ideas.py]")
    assert not trained and lab.results[0].test["last_event_error"] >= 0
    assert lab.store.model(plan.keys[0]) == checkpoint and lab.store.history(plan.keys[0])

    lab.patch.setattr("sklearn.svm.SVC.predict", lambda _, points: np.full(len(points), -5))
    _, trained = lab.run(settings={"eval.classifier": "svm"})
    before, after = lab.store.result(first.keys[0]).test, lab.results[0].test
    assert not trained and after["event_error"] == before["event_error"]
    assert after["classification_100"] == 0 < before["classification_100"]

    lab.edit_casa(scoring="edited")
    assert lab.run()[1] == 0 and lab.results[0].source == first.keys[0]
    assert lab.run(settings={"eval.online": "on"})[1] == 1


def test_a_grid_over_the_classifier_trains_once(lab):
    assert lab.run("grid: {eval.classifier: [logistic, svm]}")[1] == 1
    assert [result.state for result in lab.results] == ["finished"] * 2


def test_a_run_without_its_checkpoint_keeps_its_scores_and_gets_no_new_ones(lab):
    plan, _ = lab.run()
    before = lab.store.result(plan.keys[0]).test
    lab.store.delete(run_path(plan.keys[0], MODEL))
    plan, trained = lab.run("plugins: [ideas.py]", settings={"eval.classifier": "svm"})
    after = lab.results[0].test
    assert not trained and after["event_error"] == before["event_error"]
    assert after["last_event_error"] is after["classification_100"] is None
    row = casa_tune.report(plan.handle, lab.store).rows[0]["metrics"]
    assert row["event_error"]["mean"] == before["event_error"]
    assert row["classification_100"]["mean"] is None


@pytest.mark.parametrize("fails_at", [None, "next-model", "results/", "/model"])
def test_retraining_replaces_a_result_only_with_a_whole_one(lab, fails_at):
    more = "arms: {other: {augment.flip: off}}"
    plan, _ = lab.run(more)
    key, write = plan.keys[1], Store.write
    old = lab.store.result(key), lab.store.model(key)
    lab.patch.setattr("casa.training.optimizer.WARM_UP", 0.9)  # a change that no key sees

    def failing(store, path, content):
        if fails_at and fails_at in path:
            raise OSError("cut")
        write(store, path, content)

    lab.patch.setattr(Store, "write", failing)
    if fails_at:
        with pytest.raises(OSError, match="cut"):
            lab.run(more, retrain=["other"])
    else:
        plan, trained = lab.run(more, retrain=["other"])
        assert trained == 1 and tally(lab.store, plan).finished == 2
    replaced = fails_at in (None, "/model")
    assert (lab.store.result(key) != old[0], lab.store.model(key) != old[1]) == (replaced, replaced)


def test_a_failed_retraining_keeps_the_result_and_fails_the_sweep(lab):
    plan, _ = lab.run()
    old = lab.store.result(plan.keys[0])
    lab.patch.setattr("casa.training.sampler.Sampler.draw", lambda *_: 1 / 0)
    plan, _ = lab.run(retrain=["base"])
    assert lab.store.result(plan.keys[0]) == old and tally(lab.store, plan).exit_status == 1
    with pytest.raises(InputError, match="no arm 'bass'"):
        lab.plan(retrain=["bass"])


def test_a_plugin_travels_through_the_store_and_its_report_needs_no_file(lab):
    more = "plugins: [ideas.py]\ngrid: {transformer.layers: [1, 2]}"
    chosen = {"model.encoder": "transformer", "objective": "last_event_error"}
    plan = lab.plan(more, settings=chosen)
    lab.plugin.unlink()
    assert {each.state for each in train_jobs(lab.store, missing(lab.store, plan))} == {"finished"}
    for format in ("table", "html"):
        shown = lab.casa("report", str(lab.spec), "--format", format)
        assert "last_event_error" in shown.stdout and "layers=2" in shown.stdout, shown.output


def test_a_mistake_in_a_plugin_stops_the_plan(lab):
    lab.edit_plugin("return 100 * float", "return nope * float")
    with pytest.raises(InputError, match=r"ideas\.py, line \d+: NameError"):
        lab.plan("plugins: [ideas.py]")
    assert not lab.store.plans()


def test_a_failed_run_shows_its_traceback_and_the_command_that_repeats_it(lab):
    lab.edit_plugin(
        "    return poses * (",
        "    if len(poses) == 8:\n        print('a clue')\n        raise KeyError('late')\n"
        "    return poses * (",
    )
    more = "plugins: [ideas.py]\narms: {hide: {augment.occlude: on, train.batch_size: 4}}"
    plan, _ = lab.run(more)
    text = lab.casa("show", "s").stdout
    assert text == lab.casa("show", plan.keys[1][:10]).stdout
    for part in ("hide, seed 0: failed", "occlude.share=0.2", "a clue", "raise KeyError('late')"):
        assert part in text

    def repeat(text):
        return CliRunner().invoke(main, shlex.split(text.splitlines()[-1])[1:])

    assert isinstance(repeat(text).exception, KeyError)
    text = lab.casa("show", "s", "--arm", "base", "--seed", "0").stdout
    assert "val/event_error" in text and "cpu" in text and repeat(text).exit_code == 0
    again, stored = (
        casa.load_model(m) for m in (f"{plan.keys[0]}.safetensors", lab.store.model(plan.keys[0]))
    )
    np.testing.assert_array_equal(again.embedder.flat, stored.embedder.flat)


def test_a_first_checkpoint_is_keyed_by_its_content_and_must_not_have_seen_the_test(lab):
    plan, _ = lab.run(settings={"seeds": 2})
    more, start = "arms: {tuned: {train.init: start.safetensors}}", lab.folder / "start.safetensors"
    found = []
    for key in plan.keys:
        start.write_bytes(lab.store.model(key))
        found.append(lab.plan(more))
    assert found[0].keys[1] != found[1].keys[1]
    start.unlink()
    jobs = [job for job in missing(lab.store, found[0]) if not job.baseline]
    assert [each.state for each in train_jobs(lab.store, jobs)] == ["finished"]

    everyone = demo_dataset(recordings=24, frames=16)
    settings = plan.cells[0].settings | {"data.validation": 0}
    trained_on_all = replace(
        everyone, recordings=tuple(replace(r, split="train") for r in everyone.recordings)
    )
    casa.train(trained_on_all, settings).save(start)
    with pytest.raises(InputError, match=r"line \d+: train\.init.*trained on"):
        lab.plan(more)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (
            "grid: {augment.drop: [0.1, 0.9]}",
            "augment.drop can do nothing here. It would with augment.timing: drop",
        ),
        ("search: {trials: 2, augment.drop: {uniform: [0.1, 0.9]}}", "augment.drop can do nothing"),
        ("arms: {a: {augment.drop: 0.1}}", "augment.drop can do nothing"),
        (
            "arms: {a: {recipe: tcc}, b: {recipe: tcc, augment.temporal: on}}",
            "augment.temporal can do nothing",
        ),
        (
            "plugins: ideas.py\ngrid: {occlude.share: [0.1, 0.2]}",
            "It would with augment.occlude: on",
        ),
        ("grid: {train.device: [cpu, auto]}", "not its result"),
        ("grid: {data.validation: [0, 0.2]}", "data.validation cannot be compared"),
        ("arms: {all: {data.validation: 0}}", "data.validation cannot be compared"),
        ("search: {trials: 2, data.validation: [0, 0.2]}", "data.validation cannot be compared"),
    ],
)
def test_a_void_comparison_is_refused(lab, more, message):
    with pytest.raises(InputError, match=rf"s\.yaml, line [78]: .*{message}"):
        lab.plan(more)
