from dataclasses import replace

import pytest

from casa.config import resolve
from casa.data.demo import demo_dataset
from casa.data.splits import split
from casa.errors import SettingError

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
