from pathlib import Path

import pytest

from casa.config import resolve
from casa_tune.plan import prepare
from casa_tune.store import open_store

SHIPPED = sorted(path.stem for path in (Path(__file__).parents[2] / "ablations").glob("*.yaml"))


@pytest.mark.parametrize("name", SHIPPED)
def test_it_plans_on_the_demo_data_and_every_arm_trains_something_else(name, tmp_path):
    plan = prepare(name, open_store(str(tmp_path)))
    assert plan.name == name
    assert len(plan.keys) == len(plan.cells) * len(plan.seeds) > 0


@pytest.mark.parametrize("name", SHIPPED)
def test_it_plans_on_other_data(name, tmp_path, shared):
    plan = prepare(name, open_store(str(tmp_path)), [shared / "data" / "golf_2d.npz"])
    assert {cell.dataset for cell in plan.cells} == {"golf_2d"}


def test_the_papers_tables_use_the_papers_recipe(tmp_path):
    for name in (
        "components",
        "augmentations",
        "methods",
        "online",
        "penn-action",
        "h2o",
        "ikea-asm",
    ):
        base = prepare(name, open_store(str(tmp_path))).cells[0]
        assert resolve(base.settings).recipe == "paper"
