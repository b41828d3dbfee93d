import json
import subprocess
import sys

import pytest

SMALL = ["--set=model.width=12", "--set=train.steps=20", "--set=train.validations=2"]


def casa(*arguments):
    command = [sys.executable, "-m", "casa_tune", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "model.safetensors"
    done = casa("train", "--data=demo", "--out", path, "--json", *SMALL)
    assert done.returncode == 0, done.stderr
    return path, json.loads(done.stdout)


def test_train_reports_its_timing_and_evaluate_finds_its_score(trained):
    path, printed = trained
    assert printed["steps"] == 20
    assert 0 < printed["ms_per_step"] * 20 < printed["seconds"] * 1000
    scores = json.loads(
        casa("evaluate", path, "--data=demo", "--split=validation", "--json").stdout
    )
    assert scores["event_error"] == pytest.approx(printed["score"], rel=0.01)


def test_online_takes_the_length_away_from_the_clock():
    offline, online = (
        json.loads(casa("evaluate", "clock", "--data=demo", "--json", *flag).stdout)
        for flag in ([], ["--online"])
    )
    assert offline["kendall_tau"] > online["kendall_tau"]


def test_a_trained_setting_cannot_be_changed_in_evaluation(trained):
    done = casa("evaluate", trained[0], "--data=demo", "--set=model.width=24")
    assert done.returncode == 2
    assert "model.width was fixed" in done.stderr


@pytest.mark.parametrize(
    ("out", "extra", "status", "message"),
    [
        ("missing/m", [], 2, "cannot write"),
        ("m", ["--set=model.heads=7"], 2, "these do: 1, 2, 3, 4, 6, 12"),
        ("m", ["--set=recipe=paper", "--set=train.lr=1e12"], 1, "not finite"),
    ],
)
def test_a_run_that_cannot_finish_says_why_and_writes_nothing(
    tmp_path, out, extra, status, message
):
    done = casa("train", "--data=demo", "--out", tmp_path / out, *SMALL, *extra)
    assert (done.returncode, list(tmp_path.iterdir())) == (status, [])
    assert message in done.stderr and "Traceback" not in done.stderr
