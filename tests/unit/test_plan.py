from dataclasses import replace

import pytest

from casa.config import QUICK, resolve
from casa.config.quick import shrunk
from casa.data.demo import demo_dataset
from casa.errors import InputError
from sweeps import planned, small_data, small_spec


def test_arms_are_compared_with_base_at_their_grid_point(tmp_path):
    spec = small_spec(tmp_path, leave_one_out=["augment.flip"], grid={"model.heads": [2, 4]})
    plan = planned(spec)
    assert {cell.arm: cell.reference for cell in plan.cells} == {
        "base, heads=2": None,
        "no-flip, heads=2": "base, heads=2",
        "base, heads=4": None,
        "no-flip, heads=4": "base, heads=4",
    }
    assert len(plan.keys) == 8
    assert len(plan.baseline_keys) == 3


def test_a_plain_grid_is_compared_with_its_first_cell(tmp_path):
    plan = planned(small_spec(tmp_path, grid={"train.lr": ["3e-4", "3e-3"]}))
    assert [(c.arm, c.reference) for c in plan.cells] == [
        ("lr=0.0003", None),
        ("lr=0.003", "lr=0.0003"),
    ]


def test_a_key_follows_what_decides_the_result_and_nothing_else(tmp_path):
    def keys(**sections):
        return set(planned(small_spec(tmp_path, **sections)).keys)

    first = keys()
    assert keys(name="other", resources={"cpu": 2}, base={"train.device": "cpu"}) == first
    assert keys(arms={"same": {"model.heads": 2}}) == first
    assert keys(seeds=3) > first
    assert keys(grid={"model.heads": [4, 2]}) > first
    assert not keys(objective="cycle_error") & first
    small_data(tmp_path, seed=1)
    assert not keys() & first


def test_quick_shrinks_the_default_recipe():
    assert shrunk({}, QUICK)["train.steps"] <= resolve().train.steps / 3


def test_quick_only_shrinks_and_keeps_what_is_compared(tmp_path):
    base = {"train.steps": 5000, "model.depth": 3}
    arms = {"deep": {"model.depth": 2}}
    cells = planned(small_spec(tmp_path, base=base, arms=arms), quick=True).cells
    sizes = [
        [c.settings[k] for k in ("model.depth", "train.steps", "train.batch_size")] for c in cells
    ]
    assert sizes == [[1, 600, 4], [2, 600, 4]]
    pinned = planned(small_spec(tmp_path), quick=True, settings={"train.steps": 900})
    assert pinned.cells[0].settings["train.steps"] == 900


def test_each_action_is_run_apart(tmp_path):
    dataset = demo_dataset(recordings=32, frames=24)
    recordings = tuple(replace(r, action="ab"[i % 2]) for i, r in enumerate(dataset.recordings))
    replace(dataset, recordings=recordings).save(tmp_path / "small.npz")
    plan = planned(small_spec(tmp_path))
    assert [cell.action for cell in plan.cells] == ["a", "b"]
    assert (len(plan.keys), len(plan.baseline_keys)) == (4, 6)
    assert len(planned(small_spec(tmp_path, base={"data.action": "a"})).cells) == 1
    with pytest.raises(InputError, match="one dataset and one action"):
        planned(small_spec(tmp_path, search={"trials": 2, "train.lr": [1, 2]}))


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"grid": {"model.heads": [2, 5]}}, r"line \d+: .*1, 2, 4, 8, 16.*heads=5"),
        ({"search": {"trials": 2, "model.heads": [2, 5]}}, r"line \d+: .*1, 2, 4, 8, 16"),
        ({"objective": "accuracy"}, r"line \d+: .*event_error"),
        ({"leave_one_out": ["augment.angle"]}, "already off"),
        ({"seeds": 1000, "grid": {"train.steps": list(range(1, 102))}}, "101,000 runs"),
    ],
)
def test_what_cannot_run_is_refused_at_planning(tmp_path, sections, message):
    with pytest.raises(InputError, match=message):
        planned(small_spec(tmp_path, **sections))


@pytest.mark.parametrize(
    "sections",
    [
        {"leave_one_out": ["augment.flip"]},
        {"arms": {"plain": {"augment.flip": False}}},
        {"grid": {"augment.flip": [True, False]}},
        {"search": {"trials": 2, "augment.flip": [True, False]}},
    ],
)
def test_a_switch_that_can_do_nothing_on_the_data_is_refused(tmp_path, sections):
    dataset = demo_dataset(recordings=16, frames=24)
    joints = tuple(f"marker{index}" for index in range(len(dataset.joints)))
    recordings = tuple(replace(recording, joints=joints) for recording in dataset.recordings)
    replace(dataset, joints=joints, recordings=recordings).save(tmp_path / "small.npz")
    with pytest.raises(
        InputError, match=r"line \d+: augment\.flip can do nothing on small: .*left"
    ):
        planned(small_spec(tmp_path, **sections))
