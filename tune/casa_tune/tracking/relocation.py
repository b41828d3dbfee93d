"""MLflow's database names its files by absolute address. These must follow a store that moves."""

import sqlite3
from contextlib import closing
from pathlib import Path

ADDRESSES = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


def relocate(database: Path, root: str) -> None:
    """Make every address that casa gave start with `root`. Needs no import of MLflow."""
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        locations = connection.execute("SELECT artifact_location FROM experiments").fetchall()
        parents = {location.rpartition("/")[0] for (location,) in locations}
        former = {
            each for each in parents if each.startswith("file:") and each.endswith("mlartifacts")
        }
        for old in former - {root}:
            for table, columns in ADDRESSES.items():
                for column in columns:
                    connection.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column}, 1, length(:old)) = :old",
                        {"old": f"{old}/", "new": f"{root}/"},
                    )
