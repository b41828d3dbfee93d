import pytest

from casa.errors import InputError
from casa_tune.spec import load_spec, spec_name

EXAMPLE = """\
name: augmentations
data: demo
seeds: 5
base: {recipe: paper, model: {width: 60}}
leave_one_out: [augment.angle, augment.flip]
arms:
  off: {augment.angle: off, augment.flip: No, augment.translation: yes}
  1.10: {train.steps: 1e3}
grid:
  model.heads: [5, 15]
  train.lr: [3e-4, 0.0003, 3e-3]
objective: event_error
resources: {cpu: 2, gpu: 0.5}
"""


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "spec.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_spec(path, **options)

    return read


def test_values_take_the_type_of_their_setting_and_names_stay_text(read):
    spec = read(EXAMPLE)
    assert (spec.name, spec.data, spec.seeds) == ("augmentations", ["demo"], [0, 1, 2, 3, 4])
    assert spec.base == {"recipe": "paper", "model.width": 60}
    assert spec.arms == {
        "base": {},
        "no-angle": {"augment.angle": False},
        "no-flip": {"augment.flip": False},
        "off": {"augment.angle": False, "augment.flip": False, "augment.translation": True},
        "1.10": {"train.steps": 1000},
    }
    assert spec.grid == {"model.heads": [5, 15], "train.lr": [0.0003, 0.003]}
    assert (spec.resources.cpu, spec.resources.gpu) == (2, 0.5)


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + EXAMPLE.encode(),
        EXAMPLE.replace("\n", "\r\n"),
        "# A title\n---\n\n" + EXAMPLE.replace("\n", "  \n\n"),
        EXAMPLE.replace("grid:", "Grid:").replace("train.lr", "Train.LR"),
        EXAMPLE.replace("leave_one_out", "leave-one-out"),
        EXAMPLE.replace(" ", "\N{NO-BREAK SPACE}"),
    ],
)
def test_a_spec_as_people_save_it_reads_the_same(read, saved):
    clean, other = read(EXAMPLE), read(saved)
    assert (other.name, other.arms, other.grid) == (clean.name, clean.arms, clean.grid)


def test_paths_are_relative_to_the_file_but_options_to_the_working_directory(
    read, tmp_path, monkeypatch
):
    (tmp_path / "elsewhere").mkdir()
    with pytest.raises(InputError, match=r"line 1: there is no .*a\.npz"):
        read("data: a.npz")
    (tmp_path / "a.npz").touch()
    monkeypatch.chdir(tmp_path / "elsewhere")
    spec = read("data: [a.npz, demo]\nbase: {body.models: models}")
    assert spec.data == [str(tmp_path / "a.npz"), "demo"]
    assert spec.base["body.models"] == str(tmp_path / "models")
    assert read("data: a.npz", data=["b.npz"]).data == [str(tmp_path / "elsewhere" / "b.npz")]


def test_set_changes_the_base_pins_an_axis_and_reaches_the_specs_own_keys(read):
    options = {"train.lr": "1e-2", "seeds": "2", "resources.cpu": "1", "name": "other"}
    spec = read(EXAMPLE, settings=options)
    assert (spec.base["train.lr"], list(spec.grid)) == (0.01, ["model.heads"])
    assert (spec.name, spec.seeds, spec.resources.cpu, spec.resources.gpu) == (
        "other",
        [0, 1],
        1,
        0.5,
    )
    assert read(EXAMPLE, settings={"seed": 7}).seeds == [7]
    with pytest.raises(InputError, match=r"--set train\.lr=fast: train\.lr must be a number"):
        read(EXAMPLE, settings={"train.lr": "fast"})


def test_anchors_and_merges_work(read):
    spec = read(
        "data: demo\narms:\n  a: &a {train.lr: 1, model.depth: 2}\n  b: {<<: *a, train.lr: 2}"
    )
    assert spec.arms["b"] == {"train.lr": 2.0, "model.depth": 2}


def test_leaving_out_a_number_sets_it_to_zero(read):
    assert read("data: demo\nleave_one_out: loss.cross_share").arms["no-cross_share"] == {
        "loss.cross_share": 0.0
    }


def test_search_ranges(read):
    spec = read(
        "data: demo\nsearch:\n  minutes: 5\n  prune: off\n  train: {lr: {log: [1e-4, 1e-2]}}\n"
        "  model.depth: {integer: [1, 3]}\n  augment.flip: [on, off]\n  recipe: {choice: [paper]}"
    )
    assert spec.space == {
        "train.lr": {"log": [1e-4, 1e-2]},
        "model.depth": {"integer": [1, 3]},
        "augment.flip": {"choice": [True, False]},
        "recipe": {"choice": ["paper"]},
    }
    assert (spec.budget.minutes, spec.budget.prune) == (5, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gird: {}", "line 2: unknown key 'gird' in a spec; did you mean grid"),
        (
            "base:\n  model.head: 3",
            "line 3: unknown setting 'model.head'; did you mean model.heads",
        ),
        ("seeds: 2\n\nseeds: 3", "line 4: seeds is given twice, first on line 2"),
        (
            "base:\n  train.lr: 1\n  train:\n    lr: 2",
            "line 5: train.lr is given twice, first on line 3",
        ),
        ("base: {model.heads: true}", "line 2: model.heads must be a whole number"),
        ("base: {seed: 1}", "set the seeds with `seeds:`"),
        ("base: train.lr=1", "must hold `key: value` pairs"),
        ("seeds: 0", "seeds must be a count"),
        ("seeds: 10000000000", "more than the limit of 100,000 runs"),
        ("grid: {train.lr: []}", "lists no values"),
        ("grid: {augment.drift: [0,05, 0,1]}", "write decimals with a point"),
        ("grid: {train.lr: [1, 2]}\narms: {a: {train.lr: 3}}", "line 3: arm 'a' sets train.lr"),
        ("arms: {pose: {train.lr: 1}}", "already has a row called 'pose'"),
        ("leave_one_out: [train.lr]", "cannot be turned off"),
        ("leave_one_out: [flip]", "did you mean augment.flip"),
        ("resources: {cpus: 1}", "did you mean cpu"),
        ("resources: {cpu: true}", "resources.cpu should be a valid number"),
        ("resources: {gpu: 2}", "resources.gpu should be less than or equal to 1"),
        ("search: {train.lr: [1, 2]}", "needs a budget"),
        ("search: {trials: 3}", "nothing to search"),
        ("search: {trials: 3, train.lr: {log: [1, 0.1]}}", "low below high"),
        ("search: {trials: 3, augment.drift: {log: [0, 1]}}", "above 0"),
        ("search: {trials: 3, train.lr: [1, 2]}\ngrid: {model.depth: 1}", "takes the place of"),
        ("base:\n\ttrain.lr: 1", "line 3: .*spaces, not tabs"),
        ("grid: {train.lr: [1, 2}", "line 2: not valid YAML"),
        ("name: !!python/name:os.system", "takes no tags"),
        ("base: " + "[" * 5000, "nested more than 32 levels"),
        ("base: &a {model: *a}", "aliases nest more than 32"),
        ("#" * 1_000_001, "larger than 1,000,000 bytes"),
    ],
    ids=lambda text: text[:40],
)
def test_a_mistake_is_named_with_its_file_and_line(read, text, message):
    with pytest.raises(InputError, match=rf"spec\.yaml.*{message}"):
        read(f"data: demo\n{text}")


def test_aliases_that_multiply_are_refused(read):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 12)]
    with pytest.raises(InputError, match="with aliases written out"):
        read("\n".join(["a0: &a0 x", *levels]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"name: caf\xe9", "not UTF-8"),
        (b"PK\x03\x04\x00", "not UTF-8"),
        (b"seeds: 1", "no data"),
    ],
)
def test_a_file_that_is_no_spec(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_spec_is_found_by_file_or_shipped_name(tmp_path):
    (tmp_path / "file.yaml").write_text(EXAMPLE)
    assert spec_name(tmp_path / "file.yaml") == spec_name("augmentations") == "augmentations"
    assert load_spec("search").space
    with pytest.raises(InputError, match="neither a file nor a shipped spec; did you mean search"):
        load_spec("serch")
