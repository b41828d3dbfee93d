"""Where a model fails, and the charts, on one small sweep."""

import re
from collections import defaultdict

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.manifold import trustworthiness

import casa_tune
from casa_tune.plan import prepare
from casa_tune.reporting import charts
from casa_tune.reporting.examples import Embedded, Examples
from casa_tune.reporting.failures import Failures
from casa_tune.reporting.tsne import tsne
from casa_tune.store import open_store
from stores import ablation, command, trained
from sweeps import small_spec


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    opened = open_store(folder / "store")
    trained(opened, small_spec(folder, arms={"fast": {"train.lr": 0.03}}))
    return opened


@pytest.fixture(scope="module")
def examples(store):
    report = casa_tune.report("small", store)
    return Examples(report, Failures(report, report.sections[0], store), store)


def test_recordings_are_ranked_as_the_flat_results_have_them(store, examples):
    failures, flat = examples.failures, casa_tune.results("small", "recording", store)
    errors = flat.pivot_table("test/event_error", "recording", "arm")
    best = errors[failures.section.best.arm].sort_values(ascending=False)
    assert [row[::2] for row in failures.recording_table().body] == [
        [name, f"{error:.2f}", f"{errors['pose'][name]:.2f}"] for name, error in best.items()
    ]
    widest = (errors["fast"] - errors["base"]).abs().sort_values(ascending=False)
    assert failures.comparisons[0].recordings == list(widest[widest > 0].index[:5]) != []

    own = flat[flat["arm"] == failures.section.best.arm]
    subjects = own.groupby("subject")["test/event_error"].mean().sort_values(ascending=False)
    expected = [[name, f"{error:.2f}"] for name, error in subjects.items()]
    assert [row[:3:2] for row in failures.subject_table().body] == expected * (len(expected) > 1)


def test_the_events_that_the_player_marks_miss_by_what_the_table_says(store, examples):
    """Over all pairs and both seeds' runs, the carried events give the stored error by event."""
    failures, misses = examples.failures, defaultdict(list)
    best = failures.section.best
    for key in best.cell.keys:
        stored = store.embeddings(key)
        run = Embedded("", failures.data, stored, "event_error")
        for a, b in ((a, b) for a in stored for b in stored if a != b):
            span = np.ptp(run.recordings[b].events)
            for event in run.pairing(a, b).carried:
                misses[event.name].append(100 * abs(event.landed - event.true) / span)
    shown = {row[0]: float(row[1]) for row in failures.event_table().body}
    assert list(shown) == list(failures.data.event_names)
    rounding = 100 * 0.2 / span  # the player marks whole frames
    assert shown == pytest.approx({k: np.mean(v) for k, v in misses.items()}, abs=rounding)


def test_figures_are_pdfs_one_column_wide_without_type_3_fonts(store, tmp_path):
    (tmp_path / "small-small-loss.pdf").write_text("mine")
    command(store, "report", "small", "--figures", tmp_path, status=2)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]

    command(store, "report", "small", "--figures", tmp_path / "new")
    files = {each.stem.split("-")[-1]: each.read_bytes() for each in (tmp_path / "new").iterdir()}
    assert files.keys() == {"changes", "validation", "loss", "embeddings", "matches"}
    for name, content in files.items():
        assert b"/MediaBox [ 0 0 234 " in content
        assert set(re.findall(rb"/Subtype /(Type\d)", content)) == {b"Type0"}
        assert (b"/Subtype /Image" in content) == (name == "matches")


def test_the_best_curve_is_on_top_and_a_far_baseline_takes_no_room(tmp_path):
    store = open_store(tmp_path)
    ablation(store, {"base": [5.0], "best": [4.0], "last": [6.0]})
    history = [{"step": 1, "val/event_error": 9.0}, {"step": 2, "val/event_error": 4.0}]
    histories = {arm: [history] for arm in ("base", "best", "last")}
    section = casa_tune.report("study", store).sections[0]
    charts.curves(figure := Figure(), histories, section, "val/event_error")
    (axes,) = figure.axes
    assert max(axes.lines, key=lambda line: line.zorder).get_label() == "best (best)"
    assert 10 < axes.get_ylim()[1] < 12
    assert [text.get_text() for text in axes.texts] == ["pose", "clock 30.00 ↑"]


def test_tsne_keeps_neighbours_and_copes_with_a_collapsed_model():
    random = np.random.default_rng(0)
    points = random.normal(size=(200, 20)) + 9 * np.eye(20)[random.integers(10, size=200)]
    assert trustworthiness(points, tsne(points)) > 0.97
    assert np.isfinite(tsne(np.ones((5, 1)))).all()


def test_a_notebook_shows_the_tables_with_names_as_text(tmp_path):
    store = open_store(tmp_path)
    ablation(store, {"base": [5.0, 6.0], "<i>": [7.0, 8.0]})
    shown = casa_tune.report("study", store)._repr_html_()
    assert re.findall(r">([^<]*)</td>", shown)[6:9] == ["&lt;i&gt;", "2", "7.50 ± 6.35"]
    assert "in % of the action" in shown
    assert "clock only counts frames" in shown


def test_a_description_reaches_the_report_and_may_be_written_after_the_runs(tmp_path):
    store = open_store(tmp_path / "store")
    plan = prepare(small_spec(tmp_path, description="Is <b> needed?\n"), store)
    assert "\nIs <b> needed?\n" in command(store, "report", "small").stdout
    assert "Is &lt;b&gt; needed?" in command(store, "report", "small", "--format", "html").stdout
    spec = small_spec(tmp_path, description="It is not.")
    later = command(store, "report", spec)
    assert ("It is not." in later.stdout, later.stderr) == (True, "")
    assert prepare(spec, store).handle == plan.handle


def test_evaluate_lists_the_recordings_that_the_results_have_as_the_worst(store):
    data = store.plan("small").data[0]
    said = command(store, "evaluate", "pose", "--data", data, "--set=recipe=paper").stdout
    flat = casa_tune.results("small", "recording", store)
    worst = flat[flat["arm"] == "pose"].nlargest(5, "test/event_error")
    assert re.findall(r"([\d.]+)  (\w+) \(\w+\), most of all at \w+", said) == [
        (f"{row['test/event_error']:.3f}", row["recording"]) for _, row in worst.iterrows()
    ]
