"""`tests/released/VERSION` is a tiny store as that release wrote it. Add one for each release.

MLflow's files are left out, and the data's path is cut to its name.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

import casa
import casa_tune
from casa_tune.plan import prepare
from casa_tune.reporting import render
from casa_tune.store import open_store
from casa_tune.tally import missing
from casa_tune.trial import train_jobs

RELEASED = Path(__file__).parents[1] / "released"


@pytest.fixture(params=sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def store(request, tmp_path):
    return open_store(shutil.copytree(request.param, tmp_path / "store"))


def test_its_models_give_the_embeddings_and_scores_that_they_gave(store):
    for cell in store.plan("released").cells:
        (key,), dataset = cell.keys, store.dataset(cell.digest)
        model, stored = casa.load_model(store.model(key)), store.embeddings(key)
        recordings = {recording.name: recording for recording in dataset.recordings}
        assert stored
        for name, embedding in stored.items():
            np.testing.assert_allclose(model.embed(recordings[name]), embedding, atol=1e-3)
        score = casa.evaluate(model, dataset, metrics=["event_error"])["event_error"]
        assert score == pytest.approx(store.result(key).test["event_error"], rel=0.01)


def test_its_report_is_whole(store):
    report = casa_tune.report("released", store)
    assert report.runs["finished"] == len(report.rows) == 2
    assert "In step" in render(report, store, "html")


def test_reuse_scores_its_checkpoints_again_and_trains_nothing(store, tmp_path):
    old = store.plan("released")
    store.dataset(old.cells[0].digest).save(tmp_path / "tiny.npz")
    (tmp_path / "released.yaml").write_text(old.source)
    options = {"data": [tmp_path / "tiny.npz"], "settings": {"objective": old.cells[1].objective}}
    plan = prepare(tmp_path / "released.yaml", store, **options, reuse=True)
    # The default recipe has other settings now, and the paper's has not.
    assert plan.reused == plan.cells[1].keys
    (job,) = (job for job in missing(store, plan) if job.reused)
    (result,) = train_jobs(store, [job])
    before = store.result(old.cells[1].keys[0])
    assert store.model(result.key) == store.model(before.key) and result.left_out
    assert result.test["event_error"] == pytest.approx(before.test["event_error"], rel=0.01)
