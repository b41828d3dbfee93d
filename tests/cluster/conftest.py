import os
import uuid

import pytest
import servers


@pytest.fixture(scope="session")
def s3():
    with servers.S3() as server:
        yield server


@pytest.fixture(scope="session")
def team_mlflow():
    with servers.Postgres() as database, servers.Mlflow(database.url) as server:
        yield server


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """A user's shell in an empty folder. Gives a function to export variables."""

    def export(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    for name in [name for name in os.environ if name.startswith(servers.FOREIGN)]:
        monkeypatch.delenv(name)
    export(servers.NO_OUTSIDE | {"HOME": tmp_path})
    monkeypatch.chdir(tmp_path)
    return export


@pytest.fixture
def laptop(shell, s3):
    """That shell, with keys for S3."""
    shell(s3.env)
    return shell


@pytest.fixture
def storage(s3, laptop):
    return f"s3://{s3.BUCKET}/{uuid.uuid4().hex}"
