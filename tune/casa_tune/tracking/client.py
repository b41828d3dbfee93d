"""Reaching MLflow: a team's server, or the store's own SQLite database."""

from __future__ import annotations

import logging
import os
import re
import sqlite3
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

import platformdirs
import psutil
from filelock import FileLock

from casa_tune.store import Store
from casa_tune.store.records import content_key
from casa_tune.tracking.relocation import relocate

if TYPE_CHECKING:
    from mlflow import MlflowClient

KEY_TAG = "casa.key"
NETWORK_DISKS = re.compile("nfs|cifs|smb|lustre|gpfs|beegfs|ceph|panfs|wekafs|afs$|fuse\\.")
DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # Replaying from the store is the retry. MLflow's own would wait for minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}


def home(store: Store) -> Path:
    """The local folder of `mlflow.db`: the store, unless that is on S3 or on a network disk."""
    if store.is_local and not _on_network_disk(store.uri):
        return Path(store.uri)
    return platformdirs.user_cache_path("casa") / "mlflow" / content_key(store.uri)


@cache
def _on_network_disk(folder: str) -> bool:
    above = [
        m for m in psutil.disk_partitions(all=True) if Path(folder).is_relative_to(m.mountpoint)
    ]
    mount = max(reversed(above), key=lambda each: len(each.mountpoint), default=None)
    return bool(mount and NETWORK_DISKS.match(mount.fstype))


def team_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def database(store: Store) -> Path:
    return home(store) / "mlflow.db"


def tracking_uri(store: Store) -> str:
    return team_uri() or _sqlite_uri(database(store))


def _sqlite_uri(path: Path) -> str:
    return "sqlite:///" + str(path).replace("%", "%25").replace("?", "%3F")


def redacted(text: str) -> str:
    """Without the user and password of any address in it."""
    return re.sub(r"://[^/\s]*@", "://", text)


def locked(store: Store) -> FileLock:
    """The lock that this machine's writers share. A thread may take it again."""
    home(store).mkdir(parents=True, exist_ok=True)
    return FileLock(home(store) / "mlflow.lock", is_singleton=True)


def connect(store: Store) -> MlflowClient:
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient

    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.ERROR)
    uri = tracking_uri(store)
    with locked(store):
        follow_move(store)
        if team_uri():
            return MlflowClient(uri, uri)
        if not database(store).exists():
            _create_database(store)
        client = MlflowClient(uri, uri)
    # MLflow keeps its connections for the life of the process, even to a file that was deleted.
    client._tracking_client.store.engine.dispose()
    return client


def _create_database(store: Store) -> None:
    """Aside, because a database whose migrations were cut short never opens again."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with tempfile.TemporaryDirectory(dir=home(store), prefix=".mlflow-") as folder:
        draft = Path(folder, "mlflow.db")
        SqlAlchemyStore(_sqlite_uri(draft), artifact_address(store)).engine.dispose()
        for suffix in ("-journal", "-wal", "-shm"):
            Path(f"{database(store)}{suffix}").unlink(missing_ok=True)
        draft.replace(database(store))


def artifact_root(store: Store) -> Path:
    return home(store) / "mlartifacts"


def artifact_address(store: Store) -> str:
    """`artifact_root` for MLflow, which reads `%20` in a path as a space: it gets a link then."""
    root = artifact_root(store)
    if unquote(str(root)) == str(root):
        return root.as_uri()
    link = platformdirs.user_cache_path("casa") / "links" / content_key(store.uri) / root.name
    root.mkdir(parents=True, exist_ok=True)
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(root)
    return link.as_uri()


def follow_move(store: Store) -> None:
    """Under the lock: point the store's database at its files, wherever they now are."""
    if database(store).exists():
        with suppress(*[sqlite3.DatabaseError] if team_uri() else []):  # It may not be in use then.
            relocate(database(store), artifact_address(store))


def artifact_location(store: Store, name: str) -> str | None:
    """Absolute, or it would follow the working directory. A server chooses its own."""
    served = (team_uri() or "").startswith(("http", "databricks"))
    return None if served else f"{artifact_address(store)}/{content_key(name)}"


def experiment_id(client: MlflowClient, store: Store, name: str) -> str:
    """The spec's experiment, created or brought back from the bin."""
    from mlflow.exceptions import MlflowException

    location = artifact_location(store, name)
    with locked(store):
        found = client.get_experiment_by_name(name)
        if found and found.lifecycle_stage != "active":
            client.restore_experiment(found.experiment_id)
        if found:
            return str(found.experiment_id)
        try:
            return client.create_experiment(name, location)
        except MlflowException:
            if found := client.get_experiment_by_name(name):  # Another machine was faster.
                return str(found.experiment_id)
            raise


def run_id(client: MlflowClient, experiment: str, key: str) -> str | None:
    found = client.search_runs([experiment], f"tags.`{KEY_TAG}` = '{key}'", max_results=1)
    return found[0].info.run_id if found else None


def describe_failure(store: Store, error: Exception) -> str:
    cause = (str(error).strip() or type(error).__name__).splitlines()[0][:300]
    if not team_uri() and re.search("not a database|malformed", cause):
        cause = "the file is damaged; delete it, and it is rebuilt from the store"
    return redacted(f"Cannot write to MLflow at {tracking_uri(store)}: {cause}").rstrip(".") + "."
