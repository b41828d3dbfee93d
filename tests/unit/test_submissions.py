"""What the laptop remembers of its jobs."""

import pytest
from click.testing import CliRunner

from casa.errors import InputError
from casa_tune.cli import main
from casa_tune.remote.follow import find
from casa_tune.store import open_store
from casa_tune.store.records import Plan
from casa_tune.store.submissions import Submission, store_for


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CASA_STORE", raising=False)
    store = open_store()
    for created, name in enumerate(["grid", "grid", "search"], 1):
        about = {"name": name, "address": "http://127.0.0.1:1", "storage": f"/shared/{created}"}
        Submission(id=f"{name}-{created}", created=created, **about).save(store)
    return store


def test_a_job_is_found_by_id_by_name_or_as_the_latest(home):
    found = [find(home, wanted, None).id for wanted in ("grid-1", "grid", None)]
    assert found == ["grid-1", "grid-2", "search-3"]
    with pytest.raises(InputError, match="no job gird; the latest are search-3, grid-2"):
        find(home, "gird", None)
    with pytest.raises(InputError, match="no job was submitted"):
        find(open_store("elsewhere"), None, None)


def test_results_are_read_where_the_spec_was_last_sent(home, monkeypatch):
    assert [store_for(None, name) for name in ("grid", None, "other")] == [
        "/shared/2",
        "/shared/3",
        None,
    ]
    assert store_for("named", "grid") == "named"
    home.save_plan(Plan(name="grid", seeds=[], cells=[], created=2.5))
    assert [store_for(None, name) for name in ("grid", "search")] == [None, "/shared/3"]
    monkeypatch.setenv("CASA_STORE", "named")
    assert store_for(None, "search") is None


@pytest.mark.parametrize(
    "address",
    ["ray://127.0.0.1:10001", "http://me:hunter2@127.0.0.1:1", "http://", "127.0.0.1:port"],
)
def test_an_address_that_is_no_dashboard_is_refused(home, address):
    result = CliRunner().invoke(main, ["status", "--address", address])
    assert result.exit_code == 2 and "dashboard's URL" in result.stderr
    assert "hunter2" not in result.output
