"""No model is scored on what it was trained on, however the data changes."""

import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

import casa
import casa_tune
import pose_files
from casa.aligner.labeling import label
from casa.config import DataConfig, resolve
from casa.data.demo import demo_dataset
from casa.data.fingerprints import fingerprints
from casa.data.seen import Seen, new_to, scorable, unseen
from casa.data.splits import split
from casa.errors import InputError
from casa.metrics import METRICS
from casa.metrics.scoring import score
from casa.preprocess.summary import summarize
from casa_tune.cli import main
from casa_tune.promotion import gate
from casa_tune.store import open_store
from stores import trained
from sweeps import SMALL, planned, small_spec

DATA = demo_dataset(recordings=32, frames=24)
PARTS = split(DATA, DataConfig())
SEEN = Seen.of(DATA, PARTS)
FAST = SMALL | {"train.steps": 1, "train.validations": 1}
METRIC = "event_error"


def changed(dataset=DATA, **fields):
    """Each field is a function of the recording."""
    recordings = [replace(r, **{k: f(r) for k, f in fields.items()}) for r in dataset.recordings]
    return holding(recordings, dataset)


def holding(recordings, dataset=DATA):
    return replace(dataset, recordings=tuple(recordings))


def names(recordings):
    return [r.name for r in recordings]


def new(dataset, seen=SEEN, part="test"):
    return names(new_to(seen, dataset, dataset.recordings, part))


@pytest.fixture(scope="module")
def model():
    return casa.load_model(casa.train(DATA, FAST).to_bytes())


def test_a_changed_split_is_scored_on_what_is_new(model, caplog):
    marked = {*names(PARTS.train[:2]), PARTS.validation[0].name, *names(PARTS.test[:3])}
    dataset = changed(
        name=lambda r: f"moved/{r.name}",
        subject=lambda r: None,
        split=lambda r: "test" if r.name in marked else "train",
    )
    expected = score(model, [], PARTS.test[:3], model.config, [METRIC])
    assert casa.evaluate(model, dataset, metrics=[METRIC]) == expected
    assert "3 of the 6 test recordings" in caplog.text


def test_the_training_data_itself_is_scored_whole_and_in_silence(model, caplog):
    for part in ("validation", "test"):
        expected = score(model, [], getattr(PARTS, part), model.config, [METRIC])
        assert casa.evaluate(model, DATA, split=part, metrics=[METRIC]) == expected
    assert not caplog.text


def test_too_little_left_is_refused(model, tmp_path):
    marked = {*names(PARTS.train[:4]), PARTS.test[0].name}
    changed(split=lambda r: "test" if r.name in marked else "train").save(tmp_path / "d.npz")
    model.save(tmp_path / "m")
    ran = CliRunner().invoke(main, ["evaluate", f"{tmp_path}/m", "--data", f"{tmp_path}/d.npz"])
    assert (ran.exit_code, ran.stdout) == (2, "")
    assert "That leaves 1" in ran.stderr


def test_validation_leaves_out_only_what_was_trained_on():
    assert new(DATA) == names(PARTS.test)
    assert set(new(DATA, part="validation")) == set(names(PARTS.test + PARTS.validation))
    itself = split(DATA, DataConfig(validation=0))
    recordings, notes = scorable(SimpleNamespace(seen=SEEN), DATA, itself, "validation")
    assert recordings == itself.train
    assert "Validation is the training set" in notes[0]


def test_a_recording_is_known_in_another_file_and_joint_order(tmp_path):
    other = changed(
        positions=lambda r: r.positions[:, ::-1].round(3), joints=lambda r: r.joints[::-1]
    )
    other = replace(other, joints=DATA.joints[::-1], parents=None)
    assert new(casa.load_dataset(pose_files.write_folder(tmp_path, other))) == names(PARTS.test)


def test_a_subject_counts_only_where_the_datasets_share_a_recording():
    strangers = demo_dataset(recordings=32, frames=24, seed=1)
    assert [r.subject for r in strangers.recordings] == [r.subject for r in DATA.recordings]
    assert new(strangers) == names(strangers.recordings)
    grown = holding([*strangers.recordings, replace(PARTS.test[0], name="shared")])
    assert new(grown) == [*names(PARTS.test), "shared"]


def test_a_renamed_subject_is_known_by_its_old_recordings():
    old, fresh = PARTS.train[0], demo_dataset(recordings=2, frames=24, seed=1).recordings
    people = zip([old, *fresh], "abc", ["Anna", "Anna", "Ben"], strict=True)
    assert new(holding(replace(r, name=n, subject=who) for r, n, who in people)) == ["c"]


def test_a_subject_that_the_split_had_on_both_sides_is_scored_with_a_note():
    alone = changed(subject=lambda r: "Anna")
    parts = split(alone, DataConfig())
    recordings, notes = scorable(SimpleNamespace(seen=Seen.of(alone, parts)), alone, parts)
    assert recordings == parts.test
    assert "only test subject is also in training" in notes[0]


def test_subjects_named_after_training_get_that_note_too():
    nameless = changed(subject=lambda r: None)
    seen = Seen.of(nameless, split(nameless, DataConfig()))
    later = changed(subject=lambda r: f"person {int(r.name[-3:]) % 4}")
    _, notes = scorable(SimpleNamespace(seen=seen), later, split(later, DataConfig()))
    assert "left out" in notes[0]
    assert "only test subject is also in training" in notes[1]


def test_united_records_leave_out_what_either_has_seen():
    other = demo_dataset(recordings=16, frames=24, seed=1)
    parts = split(other, DataConfig())
    both = Seen.load(*(None | SEEN | Seen.of(other, parts) | None).dump())
    assert (new(DATA, both), new(other, both)) == (names(PARTS.test), names(parts.test))
    with pytest.raises(InputError, match="leaves 0"):
        unseen(both, other, parts.train)


def test_an_old_checkpoint_scores_as_before_with_a_note_on_other_data():
    store = Path(__file__).parents[1] / "released" / "0.1.0"
    old = casa.load_model(next(store.glob("runs/*/model.safetensors")))
    own = casa.load_dataset(next(store.glob("datasets/*.npz")))
    for dataset, noted in [(own, False), (changed(own, name=lambda r: f"a/{r.name}"), True)]:
        parts = split(dataset, old.config.data)
        recordings, notes = scorable(old, dataset, parts)
        assert (recordings, any("too old" in note for note in notes)) == (parts.test, noted)


def test_fingerprints_stay_what_checkpoints_have_stored():
    (mark,) = fingerprints([np.arange(24, dtype=np.float32).reshape(4, 2, 3) ** 2])
    assert mark[:5].tolist() == pytest.approx([4.0, 0.093, 254.339, -57.563, 95.1218], rel=1e-5)


@pytest.mark.parametrize("subject", [lambda r: r.subject, lambda r: None], ids=["named", "unnamed"])
def test_copies_change_no_split_and_keep_their_rows(subject):
    plain = changed(subject=subject)
    copies = changed(
        plain, name=lambda r: f"0 {r.name}", subject=lambda r: None, events=lambda r: None
    )
    doubled = holding(copies.recordings + plain.recordings)
    expected = [names(part) for part in split(plain, DataConfig())]
    assert [names(part) for part in split(doubled, DataConfig())] == expected
    summary = summarize(doubled, DataConfig())
    parts = [row["split"] for row in summary["details"]]
    assert parts[:32] == parts[32:]
    assert "0 synthetic_000 = synthetic_000" in summary["notes"][-1]
    few = holding(doubled.recordings[30:] + doubled.recordings[:1])
    assert [one.recording for one in label(casa.load_model("pose"), few)] == list(few.recordings)


def test_a_test_recording_with_a_twin_marked_train_is_not_tested():
    marked = changed(split=lambda r: "test" if r in PARTS.test else "train")
    twin = replace(PARTS.test[0], name="the same once more", split="train")
    parts = split(holding([*marked.recordings, twin]), DataConfig())
    assert names(parts.test) == names(PARTS.test[1:])


def test_a_table_says_what_its_splits_share(tmp_path):
    changed(holding(DATA.recordings[:6]), subject=lambda r: "Anna").save(tmp_path / "small.npz")
    store = open_store(tmp_path / "store")
    trained(store, small_spec(tmp_path, base=FAST | {"data.validation": 0}, seeds=1))
    text = " ".join(str(casa_tune.report("small", store)).split())
    assert "Validation is the training set" in text
    assert "The only test subject is also in training" in text


@pytest.mark.parametrize("old", [False, True], ids=["new holder", "old holder"])
def test_the_gate_compares_on_what_neither_has_trained_on(model, old):
    settings = FAST | {"data.validation": 0.6, "seed": 1}
    own, holder = casa.train(DATA, settings), casa.load_model(model.to_bytes())
    holder.seen = None if old else holder.seen
    result = SimpleNamespace(key="own", config=settings, objective=METRIC, plugins=[])
    store = SimpleNamespace(
        model=lambda key: own.to_bytes(), dataset=lambda digest: DATA, result=lambda key: result
    )
    version = SimpleNamespace(
        key="held", checkpoint=lambda store: holder.to_bytes(), digest=DATA.digest
    )
    row = SimpleNamespace(cell=SimpleNamespace(scale=METRICS[METRIC]))
    _, reason = gate.against_holder(gate.Candidate(row, result, 0, 0), DATA, version, "it", store)
    a, b = (score(m, [], PARTS.validation, m.config, [METRIC])[METRIC] for m in (own, holder))
    assert f"{a:.3f}, against {b:.3f}" in reason
    assert "which were left out" in reason


def test_train_quick_caps_as_a_sweep_does(tmp_path):
    settings = {"recipe": "tcc", "train.steps": "1"}
    (tmp_path / "spec.yaml").write_text(json.dumps({"data": "d.npz"}))
    DATA.save(tmp_path / "d.npz")
    words = ["train", "--quick", f"--data={tmp_path}/d.npz", f"--out={tmp_path}/m"]
    ran = CliRunner().invoke(main, words + [f"--set={k}={v}" for k, v in settings.items()])
    assert ran.exit_code == 0, ran.output
    (cell,) = planned(tmp_path / "spec.yaml", quick=True, settings=settings).cells
    alone, swept = casa.load_model(tmp_path / "m").config, resolve(cell.settings)
    assert (alone.model.depth, alone.train) == (0, swept.train)
