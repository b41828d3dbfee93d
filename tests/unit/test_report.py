import csv
import io
import json
import re
from dataclasses import replace
from itertools import product

import pytest
from cases import alternating, as_routines
from markdown_it import MarkdownIt
from rich.console import Console

import casa_tune
from casa_tune import reporting
from casa_tune.store import open_store
from stores import ablation, cell, command, save_plan, save_run, trained

LUCK = (5.0, 9.0, 7.0)
HOSTILE = [
    "=1+1",
    "<img src=x onerror=alert(1)>",
    r"50% & $x_1$ \input{a} #~^",
    "[a](http://b) | *c* `d` _e_",
    "[red]x \x1b[2J\nnaïve 泳ぐ",
]


@pytest.fixture
def store(tmp_path):
    return open_store(tmp_path / "store")


def shifted(*shifts):
    return [luck + shift for luck, shift in zip(LUCK, shifts, strict=True)]


def document(store, name="study"):
    return json.loads(command(store, "report", name, "--format", "json").stdout)


def rows_of(store):
    return {row["arm"]: row for row in document(store)["rows"]}


def test_pairing_finds_effects_smaller_than_the_spread_between_seeds(store):
    arms = {"base": LUCK, "up": shifted(0.5, 0.52, 0.48), "down": shifted(-0.5, -0.52, -0.48)}
    ablation(store, arms | {"noise": shifted(0.4, -0.1, 0.3)})
    rows = rows_of(store)
    assert [row["verdict"] for row in rows.values()] == [None, "hurts", "helps", "unclear"]
    assert rows["up"]["difference"]["event_error"] == pytest.approx(
        {"mean": 0.5, "low": 0.4503, "high": 0.5497}, abs=1e-4
    )
    assert rows["base"]["metrics"]["event_error"]["high"] == pytest.approx(11.968, abs=1e-3)
    assert rows["base"]["metrics"]["progress"] == {"mean": None, "low": None, "high": None}
    assert rows["noise"]["seeds_needed"] > 3
    assert casa_tune.report("study", store.uri).rows == list(rows.values())
    assert [(row["arm"], row["seeds"]) for row in document(store)["baselines"]] == [
        ("clock", 1),
        ("pose", 1),
    ]


def test_more_is_better_for_an_accuracy(store):
    ablation(store, {"base": LUCK, "up": shifted(0.5, 0.52, 0.48)}, objective="classification_100")
    assert (rows_of(store)["up"]["verdict"], rows_of(store)["up"]["best"]) == ("helps", True)


def test_the_best_arm_is_chosen_on_validation_and_not_among_survivors(store):
    lucky = [(1.0, 1.0), "diverged"]
    ablation(store, {"base": [(5.0, 2.0)] * 2, "other": [(4.0, 9.0)] * 2, "fragile": lucky})
    assert [arm for arm, row in rows_of(store).items() if row["best"]] == ["other"]


def test_lost_seeds_are_counted_and_leave_their_pairs(store):
    ablation(store, {"base": [1.0, 2.0, None, 9.0], "other": [3.0, "failed", 8.0, "diverged"]})
    other = rows_of(store)["other"]
    assert [other[name] for name in ("seeds", "failed", "diverged", "paired")] == [2, 1, 1, 1]
    assert other["difference"]["event_error"] == {"mean": 2, "low": None, "high": None}
    assert other["verdict"] is None
    table = command(store, "report", "study").stdout
    assert "3 (1 missing)" in table
    assert "2 (1 failed, 1 diverged)" in table
    assert "2 runs ended with: it broke" in table


@pytest.mark.parametrize("format", ["table", "json", "csv", "markdown", "latex", "html"])
def test_a_sweep_that_has_just_begun_has_a_report(store, format):
    ablation(store, {"base": [None, None], "other": [None, None]})
    assert "other" in command(store, "report", "study", "--format", format).stdout


def test_the_report_says_what_the_runs_found_in_the_recordings(store):
    ablation(store, {"base": [1.0]})
    key = store.plan("study").cells[0].keys[0]
    found = {"one_order": False, "sides_alternate": True}
    store.save_result(replace(store.results([key])[key], info={"found": found}))
    said = " ".join(command(store, "report", "study").stdout.split())
    assert "no shared timeline" in said and "left is matched with left only" in said


def test_the_report_names_the_arms_where_runs_found_different_things(store):
    plan = ablation(store, {"base": [1.0], "other": [2.0]})
    for key, ordered in zip(plan.keys, (True, False), strict=True):
        store.save_result(replace(store.result(key), info={"found": {"one_order": ordered}}))
    said = " ".join(command(store, "report", "study").stdout.split())
    assert "Runs of base found: The steps come once" in said
    assert "Runs of other found: Steps recur" in said


def test_one_seed_gives_no_interval_and_no_verdict(store):
    plan = ablation(store, {"base": [1.0], "other": [9.0]})
    store.save_plan(replace(plan, quick=True))
    table = command(store, "report", "study").stdout
    assert "±" not in table
    assert "worse" not in table.partition("best arm")[0]
    assert "--quick" in table


def test_an_arm_with_the_runs_of_its_reference_is_not_judged(store):
    base = cell(store, "base", LUCK)
    save_plan(store, [base, replace(base, arm="twin", reference="base")])
    assert rows_of(store)["twin"]["verdict"] is None
    assert "same results" in command(store, "report", "study").stdout


def test_a_change_that_did_not_act_is_not_said_to_have_no_effect(store, tmp_path):
    as_routines(alternating, seed=0).save(tmp_path / "walks.npz")
    base = {"model.width": 12, "train.steps": 3, "train.validations": 1, "augment.vposer": False}
    arms = ["augment.flip", "augment.angle"]
    spec = {"data": "walks.npz", "seeds": 2, "base": base, "leave_one_out": arms}
    (tmp_path / "study.yaml").write_text(json.dumps(spec))
    trained(store, tmp_path / "study.yaml")
    assert [bool(row["verdict"]) for row in rows_of(store).values()] == [False, False, True]
    assert command(store, "report", "study").stdout.count("same results") == 1


def test_actions_are_reported_apart_and_as_their_mean(store):
    outcomes = {"serve": [2.0, 4.0, 6.0], "swing": [4.0, 8.0, None]}
    save_plan(store, [cell(store, "base", own, action=name) for name, own in outcomes.items()])
    rows = document(store)["rows"]
    assert [(r["action"], r["seeds"], r["metrics"]["event_error"]["mean"]) for r in rows] == [
        (None, 2, 4.5),
        ("serve", 3, 4),
        ("swing", 2, 6),
    ]


def test_an_arm_that_changes_a_baseline_gets_its_own(store):
    save_run(store, "other pose", 12.0)
    other = cell(store, "other", LUCK, baselines={"clock": "clock", "pose": "other pose"})
    save_plan(store, [cell(store, "base", LUCK), other])
    arms = [row["arm"] for row in document(store)["baselines"]]
    assert arms == ["clock", "pose", "pose (as in other)"]


def test_main_effects_compare_like_with_like_when_a_cell_is_lost(store):
    grid = {"model.heads": [5, 15], "train.lr": [0.001, 0.01, 0.1]}
    cells = []
    for heads, rate in product(*grid.values()):
        effect = heads / 10 + 100 * rate
        outcomes = ["diverged"] * 3 if (heads, rate) == (15, 0.1) else shifted(*[effect] * 3)
        point = dict(zip(grid, (heads, rate), strict=True))
        reference = cells[0].arm if cells else None
        cells.append(cell(store, f"{heads}, {rate}", outcomes, point=point, reference=reference))
    save_plan(store, cells, grid=grid)
    effects = document(store)["effects"]
    assert [effect["difference"]["mean"] for effect in effects] == pytest.approx([1, 0.9, 9.9])
    assert [(e["pairs"], e["planned"]) for e in effects] == [(6, 9), (6, 6), (3, 6)]
    assert 'alt="The grid"' in command(store, "report", "study", "--format", "html").stdout


def test_a_search_shows_pruned_trials_last_and_its_importances(store):
    trials = [
        {"number": n, "key": "", "settings": {"train.lr": 0.1}, "state": s, "score": x, "steps": 9}
        for n, (s, x) in enumerate([("pruned", 1.0), ("finished", 3.0), ("diverged", None)])
    ]
    search = {"trials": trials, "importances": {"train.lr": 0.75}}
    save_plan(store, [cell(store, "base", LUCK)], search=search)
    table = command(store, "report", "study").stdout
    assert re.findall(r"^ +\d  (\w+) +9", table, re.MULTILINE) == ["finished", "pruned", "diverged"]
    assert re.search(r"train.lr +75%", table)


def test_a_narrow_terminal_cuts_no_figure(store):
    ablation(store, {"base": LUCK, "other": shifted(1, 2, 3)})
    report, screen = casa_tune.report("study", store), io.StringIO()
    console = Console(
        file=screen, force_terminal=True, color_system=None, _environ={"COLUMNS": "60"}
    )
    reporting.terminal.show(report, console=console)
    assert max(map(len, screen.getvalue().splitlines())) <= 60
    figures = [sorted(re.findall(r"\d\.\d+", text)) for text in (screen.getvalue(), str(report))]
    assert figures[0] == figures[1]


def test_names_stay_text_in_every_format(store):
    ablation(store, {"base": LUCK} | dict.fromkeys(HOSTILE, shifted(1, 2, 3)), dataset=HOSTILE[1])

    def rendered(format):
        return command(store, "report", "study", "--format", format).stdout

    assert list(rows_of(store))[1:] == HOSTILE
    sheet = list(csv.DictReader(io.StringIO(rendered("csv"))))
    assert [row["arm"] for row in sheet[1:5]] == ["'=1+1", *HOSTILE[1:4]]
    assert float(sheet[1]["test/event_error_difference_low"]) < 0

    table = str(casa_tune.report("study", store))
    assert "[red]x  [2J naïve" in table
    assert "\x1b" not in table

    markup = MarkdownIt("commonmark").enable("table").render(rendered("markdown"))
    assert not re.search("<(img|a|em|code)[ >]", markup)
    assert f">{HOSTILE[3]}</td>" in markup

    latex = rendered("latex")
    assert r"50\% \& \$x\_1\$ \textbackslash{}input\{a\} \#\textasciitilde{}" in latex
    assert "\n[" not in latex
    assert "<img src=x" not in rendered("html")


def test_the_file_suffix_picks_the_format(store, tmp_path):
    ablation(store, {"base": LUCK})
    command(store, "report", "study", "--out", tmp_path / "paper" / "t.tex", "--metric", "ap_5")
    assert "arm & ap\\_5 \\\\\n\\midrule" in (tmp_path / "paper" / "t.tex").read_text()


def test_bad_names_get_a_hint(store):
    ablation(store, {"base": LUCK})
    assert "it has study" in command(store, "report", "stduy", status=2).stderr
    assert "ap_5" in command(store, "report", "study", "--metric", "ap5", status=2).stderr
