from dataclasses import replace

import numpy as np
import pytest

import casa
from casa.aligner.labeling import label
from casa.data.demo import demo_dataset
from casa.errors import InputError

DEMO = demo_dataset(16)
POSE = casa.load_model("pose")


def hiding(dataset, keep):
    hidden = [replace(r, events=None) for r in dataset.recordings[keep:]]
    return replace(dataset, recordings=(*dataset.recordings[:keep], *hidden))


def error_of(labels):
    pairs = zip(labels, DEMO.recordings, strict=True)
    return np.mean([np.abs(one.events - r.events).mean() / np.ptp(r.events) for one, r in pairs])


def test_the_demo_defeats_the_clock_and_leaves_room_above_pose():
    scores = [
        casa.evaluate(casa.load_model(name), demo_dataset(), metrics=["event_error"])["event_error"]
        for name in ("clock", "pose")
    ]
    assert scores[0] > 20 > scores[1] > 5


def test_carried_events_beat_the_clock_and_given_ones_stay():
    labels = label(POSE, hiding(DEMO, 4))
    assert error_of(labels) < error_of(label(casa.load_model("clock"), hiding(DEMO, 4))) / 2
    assert [one.source for one in labels] == ["given"] * 4 + ["model"] * 12
    assert all((np.diff(one.events) >= 0).all() for one in labels)
    assert (labels[0].events.tolist(), labels[0].confidence) == (
        DEMO.recordings[0].events.tolist(),
        1,
    )


def test_events_come_in_each_recordings_own_frames():
    clip = DEMO.recordings[0]
    fast = replace(clip, name="fast", positions=clip.positions.repeat(3, 0), fps=90, events=None)
    labels = label(POSE, replace(DEMO, recordings=(clip, fast)))
    np.testing.assert_array_equal(labels[1].events, 3 * clip.events + 1)


@pytest.mark.parametrize("keep", [1, 4])
def test_a_swing_played_backwards_is_least_sure(shared, keep):
    golf = casa.load_dataset(shared / "data" / "golf_2d.npz")
    golf = replace(golf, recordings=tuple(r for r in golf.recordings if r.split == "train")[:30])
    *rest, last = hiding(golf, keep).recordings
    backwards = replace(last, positions=last.positions[::-1])
    labels = label(POSE, replace(golf, recordings=(*rest, backwards)))
    assert min(labels, key=lambda one: one.confidence).recording is backwards


def test_low_confidence_goes_with_large_error():
    truth = demo_dataset()
    labels = label(POSE, hiding(truth, 4))[4:]
    pairs = zip(labels, truth.recordings[4:], strict=True)
    errors = np.array([np.abs(one.events - r.events).mean() / np.ptp(r.events) for one, r in pairs])
    ranked = errors[np.argsort([one.confidence for one in labels])]
    assert ranked[:11].mean() > 1.5 * ranked[-11:].mean()


def test_partly_labelled_rows_and_actions():
    first, second, third, *_ = DEMO.recordings
    late = len(second) - 1
    recordings = (
        replace(first, action="throw", events=np.r_[first.events[:5], -1]),
        replace(second, action="throw", events=np.array([-1, -1, late, -1, -1, -1])),
        replace(third, action="catch", events=None),
    )
    _, partly, other = label(POSE, replace(DEMO, recordings=recordings))
    assert partly.source == "given and model"
    assert partly.events[2:].tolist() == [late, late, late, -1]
    assert (other.source, other.confidence, other.events.max()) == ("none", 0, -1)


def test_no_labels_is_an_error():
    with pytest.raises(InputError, match="no labelled recording"):
        label(POSE, hiding(DEMO, 0))
