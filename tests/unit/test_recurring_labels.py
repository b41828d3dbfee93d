"""`casa label` on events that recur, on steps, and on recordings that lack events."""

import csv
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import casa
import pose_files
from casa.aligner.baselines import Pose
from casa.aligner.labeling import label, labels_csv
from casa.aligner.labeling.order import cycle_of, in_order
from casa.data.dataset import Dataset, Recording, unnamed
from casa.data.demo import demo_dataset
from casa.metrics.labels import phases_among
from casa_tune.cli import main

POSE = casa.load_model("pose")
THROWS = demo_dataset(2).recordings
KINDS = {"strike": 0.1, "off": 0.55}


def gait(name, cycles, period, start=0.0):
    """Five points that circle at their own phases, with the marks of KINDS in each cycle."""
    random = np.random.default_rng(period)
    turns = start + np.arange(round(cycles * period)) / period
    angles = 2 * np.pi * (turns[:, None] + [0, 0.2, 0.45, 0.5, 0.8])
    positions = np.stack([np.sin(angles) + 3 * np.arange(5), np.cos(angles) * np.sin(angles)], 2)
    positions += random.normal(0, 0.1, (5, 2)) + random.normal(0, 0.01, positions.shape)
    marks = [
        (frame, kind)
        for kind, at in enumerate(KINDS.values())
        for turn in range(20)
        if 0 <= (frame := round((turn + at - start) * period)) < len(turns)
    ]
    return Recording(name, positions, unnamed(5), 50, marks=marks)


def of(*recordings, **fields):
    return Dataset("trials", recordings, recordings[0].joints, **fields)


def hidden(recording):
    return replace(recording, events=None, marks=None, phases=None)


def assert_found(one, truth, names, within):
    assert [finding.name for finding in one.findings] == [names[k] for k in truth.marks[:, 1]]
    assert np.abs([f.start for f in one.findings] - truth.marks[:, 0]).max() <= within


@pytest.mark.parametrize("marked", [slice(None), slice(4, 6)], ids=["all", "one cycle of five"])
def test_every_occurrence_is_found(marked):
    teachers = [gait(f"given {period}", 5, period) for period in (40, 52)]
    teachers = [replace(r, marks=r.marks[marked]) for r in teachers]
    truths = [gait("long", 11.1, 47, 0.3), gait("short", 1.4, 64, 0.9)]
    labels = label(POSE, of(*teachers, *map(hidden, truths), mark_names=tuple(KINDS)))
    assert [one.source for one in labels] == ["given", "given", "model", "model"]
    for one, truth in zip(labels, [*teachers, *truths], strict=True):
        assert_found(one, truth, list(KINDS), 2)


def test_one_kind_of_mark_counts_repetitions_and_cuts_cycles_in_four():
    teacher, truth = (gait(name, 6, period) for name, period in (("a", 40), ("b", 48)))
    teacher, truth = (
        replace(r, marks=r.marks[r.marks[:, 1] == 1] * (1, 0)) for r in (teacher, truth)
    )
    assert_found(label(POSE, of(teacher, hidden(truth), mark_names=("rep",)))[1], truth, ["rep"], 2)
    (phases,) = phases_among([teacher])
    assert phases[:62].tolist() == [-1] * 22 + np.arange(4).repeat(10).tolist()
    assert (phases[222:] == -1).all()
    (phases,) = phases_among([gait("two kinds", 1, 40)])
    assert phases.tolist() == [-1] * 4 + [0] * 18 + [1] * 18


class Placed(Pose):
    """The pose with one more column, as a model with a timeline has."""

    def embed_poses(self, recordings, rates):
        return [np.pad(poses, ((0, 0), (0, 1))) for poses in recordings]

    def unplaced(self, embedding):
        return embedding[:, :-1]


@pytest.mark.parametrize("model", [POSE, Placed(POSE.config, None)], ids=["plain", "timeline"])
def test_three_throws_in_one_clip_give_three_sets(model):
    first, second = THROWS
    teacher = replace(hidden(first), marks=np.c_[first.events, range(6)])
    marks = np.c_[np.add.outer(len(second) * np.arange(3), second.events).ravel(), [*range(6)] * 3]
    truth = replace(hidden(second), positions=np.tile(second.positions, (3, 1, 1)), marks=marks)
    labels = label(model, of(teacher, hidden(truth), mark_names=tuple("abcdef")))
    assert "".join(finding.name for finding in labels[1].findings) == 3 * "abcdef"
    errors = np.abs([finding.start for finding in labels[1].findings] - marks[:, 0])
    assert errors.reshape(3, 6)[:, 1:-1].max() <= 3  # a pose cannot time the two next to a rest
    one = label(model, of(first, hidden(truth), event_names=tuple("abcdef")))[1]
    assert np.abs(one.events % len(second) - second.events)[1:-1].max() <= 3
    assert np.ptp(one.events // len(second)) == 0


def test_marks_out_of_the_order_go():
    places = cycle_of([np.array([2, 0, 1, 3, 4, 5])], 6)
    assert places.tolist() == [1, 2, 0, 3, 4, 5]
    assert cycle_of([np.array([0, 1, 0, 2])], 3) is None
    found = np.array([0, 1, 2, 3, 4, 5, 2, 3, 0, 1, 3, 4, 5])
    assert found[in_order(found, np.full(13, 0.5), 6)].tolist() == [*range(6), 0, 1, 3, 4, 5]


def test_what_a_recording_lacks_stays_empty():
    first, second = THROWS
    random, pose = np.random.default_rng(0), second.positions[0]
    spoiled = {
        "end cut": second.positions[: second.events[2] + 2],
        "start cut": second.positions[sum(second.events[2:4]) // 2 :],
        "frozen": pose + np.zeros((60, 1, 1)),
        "swaying": pose
        + 0.01 * np.sin(np.arange(60) / 9)[:, None, None] * random.random(pose.shape),
        "noise": random.normal(size=(80, *pose.shape)),
    }
    clips = [replace(hidden(second), name=name, positions=p) for name, p in spoiled.items()]
    dataset = of(first, hidden(second), *clips, event_names=tuple("abcdef"))
    _, whole, *labels = label(POSE, dataset)
    found = ["".join(np.array(list("abcdef"))[one.events >= 0]) for one in (whole, *labels)]
    assert found == ["abcdef", "abc", "def", "", "", ""]
    assert np.abs(labels[0].events - second.events)[:3].max() <= 4
    assert whole.confidence > labels[0].confidence > labels[-1].confidence == 0
    assert labels_csv(labels, dataset).endswith(",,,,,,,0.0,,none\n")


def test_steps_are_found_in_any_order():
    first, second = (
        replace(r, phases=own) for r, own in zip(THROWS, phases_among(THROWS), strict=True)
    )
    frames = np.roll(np.arange(len(second)), -second.events[3])
    mixed = replace(hidden(second), positions=second.positions[frames])
    dataset = of(replace(first, events=None), mixed)
    rows = list(csv.DictReader(io.StringIO(labels_csv(label(POSE, dataset), dataset))))
    assert list(rows[0])[-5:] == ["step", "start", "end", "confidence", "source"]
    phases = np.full(len(mixed), -1)
    for row in (row for row in rows if row["source"] == "model"):
        phases[int(row["start"]) : int(row["end"]) + 1] = row["step"].removeprefix("phase_")
    moving = np.isin(second.phases[frames], range(1, 6))
    assert np.mean((phases == second.phases[frames])[moving]) > 0.8


def test_the_command_writes_the_long_layout_and_counts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    teacher, truth = gait("given", 3, 40), gait("other", 5, 45)
    folder = pose_files.write_folder(Path("trials"), of(hidden(teacher), hidden(truth)))
    rows = [f"given,{list(KINDS)[kind]},{frame / 50},50\n" for frame, kind in teacher.marks]
    (folder / "events.csv").write_text("recording,event,time,fps\nother,,,50\n" + "".join(rows))
    result = CliRunner().invoke(main, ["label", "pose", "--data", "trials", "--out", "out.csv"])
    assert "given  3 strike, 3 off (given)\n  other  5 strike, 5 off\n" in result.stdout
    assert (
        Path("out.csv").read_text().startswith("recording,fps,event,frame,time,confidence,source")
    )
    Path("out.csv").replace(folder / "events.csv")
    marks = [r.marks for r in casa.load_dataset(folder).recordings]
    np.testing.assert_array_equal(marks[0], teacher.marks)
    np.testing.assert_allclose(marks[1], truth.marks, atol=2)


def test_phase_agreement_follows_its_definition():
    recordings = [replace(gait(str(p), 3, p, p / 50), split="test") for p in (30, 35, 41)]
    dataset = of(*recordings, replace(gait("train", 1, 20), split="train"), mark_names=tuple(KINDS))
    phases, shares = dict(zip(recordings, phases_among(recordings), strict=True)), []
    for a, b in ((a, b) for a in recordings for b in recordings if a is not b):
        path, right = POSE.align(a, b), []
        for frame in np.flatnonzero(phases[a] >= 0):
            own = path[path[:, 0] == frame, 1]
            right.append(len(own) > 0 and phases[b][own[len(own) // 2]] == phases[a][frame])
        shares.append(100 * np.mean(right))
    scores = casa.evaluate(POSE, dataset, metrics=["phase_agreement"])
    assert scores["phase_agreement"] == pytest.approx(np.mean(shares))
    assert 70 < np.mean(shares) < 100
