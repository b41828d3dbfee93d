from dataclasses import replace

import numpy as np
import pytest

from casa.config import DataConfig
from casa.data import Dataset, Recording
from casa.data.splits import split
from casa.errors import InputError


def dataset_of(count, subjects=None, labelled=0, **fields):
    recordings = tuple(
        Recording(
            f"r{n}",
            np.random.default_rng(n).random((2, 1, 2)),
            ("a",),
            subject=subjects and f"s{n % subjects}",
            events=np.array([1]) if n < labelled else None,
            **{field: values[n % len(values)] for field, values in fields.items()},
        )
        for n in range(count)
    )
    return Dataset("made up", recordings, ("a",), event_names=("go",))


@pytest.mark.parametrize("labelled", [0, 5, 60])
def test_a_quarter_of_the_subjects_is_test_and_a_fifth_of_the_rest_validation(labelled):
    parts = split(dataset_of(60, 20, labelled), DataConfig())
    subjects = [{r.subject for r in part} for part in parts]
    assert list(map(len, subjects)) == [12, 3, 5]
    assert len(set.union(*subjects)) == 20
    assert all(list(part) == sorted(part, key=lambda r: int(r.name[1:])) for part in parts)


def test_the_test_split_ignores_settings_and_file_order():
    dataset = dataset_of(24)
    backwards = replace(dataset, recordings=dataset.recordings[::-1])
    parts = split(backwards, DataConfig(validation=0))
    assert parts.validation == parts.train
    assert set(parts.test) == set(split(dataset, DataConfig()).test)


@pytest.mark.parametrize("subjects", [None, 1, 2, 3])
@pytest.mark.parametrize("count", range(1, 12))
def test_small_datasets_hold_out_pairs_or_nothing(count, subjects):
    train, validation, test = split(dataset_of(count, subjects), DataConfig())
    assert len(train) >= min(count, 2)
    assert len(validation) >= min(count, 2)
    assert len(test) >= 2 if count >= 4 else not test
    assert len({*train, *validation, *test}) == count
    assert not set(test) & {*train, *validation}


@pytest.mark.parametrize(("labelled", "expected"), [(1, [1, 0, 0]), (3, [1, 0, 2]), (5, [1, 2, 2])])
def test_few_labels_go_out_in_pairs(labelled, expected):
    parts = split(dataset_of(40, labelled=labelled), DataConfig())
    assert [sum(r.labelled for r in part) for part in parts] == expected


def test_marked_splits_and_actions():
    dataset = dataset_of(24, split=["train", "train", "test"], action=["jump", "sit"])
    parts = split(dataset, DataConfig(action="sit"))
    assert {r.action for part in parts for r in part} == {"sit"}
    assert [r.name for r in parts.test] == ["r5", "r11", "r17", "r23"]
    with pytest.raises(InputError, match="its actions are jump, sit"):
        split(dataset, DataConfig(action="run"))
    with pytest.raises(InputError, match="none is left"):
        split(dataset_of(4, split=["test"]), DataConfig())
