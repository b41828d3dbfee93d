"""Which plan a name or a file stands for, and the spec that a plan records."""

import json
import shutil
from dataclasses import fields, replace

import pytest

from casa.errors import InputError
from casa_tune.plan import prepare
from casa_tune.plan.lookup import locate
from casa_tune.search.stages import conclude
from casa_tune.spec import KEYS, Spec, load_spec, shipped_specs
from casa_tune.spec.writing import ORIGIN, RESHAPED, fingerprint, recorded_spec, spec_text
from casa_tune.store import MODEL, open_store, run_path
from casa_tune.store.claims import Claim
from stores import command, save_run
from sweeps import planned, small_data, small_spec

WIDE = {"wide": {"model.width": 32}}


@pytest.fixture
def store(tmp_path):
    return open_store(tmp_path / "store")


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "A").mkdir()
    return small_spec(tmp_path / "A", base={"train.steps": 1000})


@pytest.fixture
def other_data(tmp_path):
    return small_data(tmp_path, seed=1)


def found(store, spec):
    return locate(spec, store)[1]


def test_a_file_never_stands_for_another_file_of_its_name(store, spec, tmp_path, capsys):
    ours = prepare(spec, store)
    twin = shutil.copytree(spec.parent, tmp_path / "B") / spec.name  # The same text, other paths.
    for name in ("report", "promote", "delete"):
        refusal = command(store, name, twin, status=2).stderr
        assert "was not run" in refusal
        assert ours.handle in refusal
    theirs = prepare(twin, store)
    assert (found(store, spec), found(store, twin), found(store, "small")) == (ours, theirs, theirs)
    assert ours.handle in capsys.readouterr().err.partition("To use another")[2]
    assert found(store, ours.handle) == ours
    assert not capsys.readouterr().err


def test_a_file_is_known_by_what_it_says_and_else_by_its_path(store, spec, tmp_path, capsys):
    first = prepare(spec, store)
    copy = tmp_path / "copy.yaml"
    parsed = json.loads(spec.read_text()) | {"data": "A/../A/small.npz", "seeds": [0, 1]}
    copy.write_text(f"# a comment\n{json.dumps(parsed, sort_keys=True)}")
    assert found(store, copy) == first
    assert not capsys.readouterr().err
    text = spec.read_text()
    small_spec(spec.parent, arms=WIDE)
    assert found(store, spec) == first
    assert "has changed" in capsys.readouterr().err
    assert prepare(spec, store) == found(store, spec)
    spec.write_text(text)
    assert found(store, spec) == first
    assert "has changed" not in capsys.readouterr().err


def test_options_give_plans_of_their_own(store, spec, other_data, capsys):
    elsewhere = prepare(spec, store, data=[other_data])
    assert found(store, spec) == elsewhere
    assert "has changed" not in capsys.readouterr().err
    own = prepare(spec, store)
    changed = prepare(spec, store, settings={"train.lr": 0.01})
    assert (found(store, spec), found(store, "small")) == (own, changed)
    assert prepare(spec, store, settings={"seeds": 4}) == found(store, spec)
    listed = json.loads(command(store, "list", "--json").stdout)
    assert [each["default"] for each in listed] == [True, False, False, False]
    assert [found(store, each["plan"]) for each in listed[1:]] == [changed, own, elsewhere]


@pytest.mark.parametrize(
    "look",
    [{"quick": True}, {"settings": {"seeds": 1}}, {"settings": {"seed": 7, "train.lr": 0.1}}],
)
def test_a_look_does_not_displace_the_sweep_on_the_same_data(store, spec, other_data, look):
    full = prepare(spec, store)
    prepare(spec, store, **look)
    assert found(store, spec) == found(store, "small") == full
    assert prepare(spec, store, data=[other_data], **look) == found(store, "small")


def test_other_arms_with_fewer_seeds_are_no_look(store, spec):
    prepare(spec, store)
    assert prepare(small_spec(spec.parent, arms=WIDE, seeds=1), store) == found(store, "small")


def test_the_same_spec_with_other_keys_is_another_plan(store, spec):
    before = prepare(spec, store)
    assert prepare(spec, store).handle == before.handle
    small_data(spec.parent, seed=2)
    assert prepare(spec, store) == found(store, spec)
    assert found(store, before.handle).keys == before.keys


def test_clean_spares_every_plan_until_it_is_deleted(store, spec):
    full, look = prepare(spec, store), prepare(spec, store, settings={"seeds": 1}, quick=True)
    for score, key in enumerate([*full.keys, *look.keys]):
        save_run(store, key, float(score))

    def kept():
        command(store, "clean", "--yes")
        return [key for key in (*full.keys, *look.keys) if store.size(run_path(key, MODEL))]

    assert kept() == [full.keys[0], look.keys[0]]
    with Claim(store, look.keys):
        assert "in training" in command(store, "delete", look.handle, status=2).stderr
    assert look.handle in command(store, "delete", look.handle).stdout
    assert kept() == [full.keys[0]]
    assert store.result(look.keys[0])


def test_a_damaged_plan_can_be_deleted(store, spec):
    plan = prepare(spec, store)
    store.write(f"plans/{plan.handle}.json", b"{")
    with pytest.raises(InputError, match=f"casa delete {plan.handle}"):
        found(store, spec)
    command(store, "delete", plan.handle)
    assert not store.plans()


@pytest.mark.parametrize("as_in_0_2", [False, True])
def test_the_recorded_spec_gives_the_same_runs(spec, other_data, tmp_path, as_in_0_2):
    sections = {
        "base": {"train.steps": 1000, "train.batch_size": 64},
        "leave_one_out": ["augment.flip"],
        "arms": {"1.10": {"model.depth": 2}, "off": {"data.action": "none", "model.width": 8}},
        "grid": {"train.lr": [3e-4, 1e-5], "model.heads": [1, 2]},
    }
    settings = {"seeds": "[3, 9]", "model.heads": 4, "train.steps": 900}
    plan = planned(small_spec(spec.parent, **sections), True, data=[other_data], settings=settings)
    again = tmp_path / "again.yaml"
    again.write_text(recorded_spec(replace(plan, fingerprint="") if as_in_0_2 else plan))
    assert [cell.keys for cell in planned(again).cells] == [cell.keys for cell in plan.cells]
    assert [cell.arm for cell in planned(again).cells[1:]] == [cell.arm for cell in plan.cells[1:]]


def test_a_look_at_a_search_does_not_replace_its_winner(store, spec):
    small_spec(
        spec.parent, base={"train.steps": 1000}, search={"trials": 2, "train.lr": [0.1, 0.2]}
    )
    full, look = (prepare(spec, store, quick=quick) for quick in (False, True))
    for plan in (full, look):
        for key in plan.keys:
            save_run(store, key, 1.0)
        conclude(store, plan)
    for name, plan in {"small": full, look.handle: look}.items():
        assert planned(f"{store.uri}/winners/{name}.yaml").keys == plan.keys


@pytest.mark.parametrize("format", ["table", "markdown", "latex", "json", "csv"])
def test_a_table_names_its_data_recipe_and_overrides(store, spec, other_data, format):
    prepare(
        spec,
        store,
        data=[other_data.rename(other_data.with_name("others.npz"))],
        settings={"train.lr": 0.125},
    )
    shown = command(store, "report", "small", "--format", format).stdout
    assert all(part in shown for part in ("others.npz", "paper", "train.lr=0.125"))


def test_every_field_of_a_spec_is_written_back(tmp_path):
    assert {each.name for each in fields(Spec)} <= {*KEYS, *RESHAPED, *ORIGIN}
    for name in shipped_specs():
        spec = load_spec(name, data=["demo"])
        (tmp_path / "again.yaml").write_text(spec_text(spec))
        again = load_spec(tmp_path / "again.yaml")
        assert replace(again, **{key: getattr(spec, key) for key in ORIGIN}) == spec
        assert fingerprint(again) == fingerprint(spec)
