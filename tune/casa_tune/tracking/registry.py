"""MLflow's model registry, as a view of the store's ledgers."""

from __future__ import annotations

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlparse

from casa_tune.store import Store
from casa_tune.store.ledger import Ledger, Version, ledgers
from casa_tune.store.promoted import plugins_of
from casa_tune.tracking.client import (
    artifact_address,
    connect,
    describe_failure,
    experiment_id,
    locked,
    run_id,
    team_uri,
)

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion

HASH_TAG = "casa.checkpoint_sha256"
MOST_DESCRIBED = 3000


@contextmanager
def connected(store: Store) -> Iterator[MlflowClient]:
    """A client, under the lock that this machine's writers share."""
    from sqlalchemy.exc import SQLAlchemyError

    with locked(store):
        try:
            client = connect(store)
        except (sqlite3.Error, SQLAlchemyError) as error:
            raise OSError(describe_failure(store, error)) from None
        from mlflow.exceptions import MlflowException

        try:
            yield client
        except (MlflowException, SQLAlchemyError) as error:
            raise OSError(describe_failure(store, error)) from None


def register(
    store: Store, client: MlflowClient, ledger: Ledger, built: dict[str, Path] | None = None
) -> dict[str, ModelVersion]:
    """The registry's versions by hash. Missing ones are added, from `built` where it has them."""
    registered = {each.tags.get(HASH_TAG, ""): each for each in _versions(client, ledger.name)}
    if _aliases(client, ledger.name) is None:
        client.create_registered_model(ledger.name)
    for version in ledger.versions:
        if version.sha256 in registered:
            _restore_files(store, version, registered[version.sha256].source or "")
        else:
            folder = (built or {}).get(version.sha256)
            registered[version.sha256] = _register(store, client, ledger.name, version, folder)
    return registered


def mirror(store: Store, client: MlflowClient, ledger: Ledger, seize: str | None = None) -> None:
    """Register missing versions and set the aliases.

    An alias that someone else's model holds is left alone, unless it is the one to `seize`.
    """
    registered, present = register(store, client, ledger), _aliases(client, ledger.name) or {}
    for alias in sorted(ledger.aliases, key=lambda alias: alias == seize):
        holder = ledger.holder(alias)
        if holder and (alias == seize or not foreign_holder(client, ledger, alias)):
            number = registered[holder.sha256].version
            if str(present.get(alias)) != str(number):
                client.set_registered_model_alias(ledger.name, alias, number)


@contextmanager
def _packaged(store: Store, version: Version, built: Path | None = None) -> Iterator[Path]:
    from casa_tune.tracking.package import packaged

    with (
        nullcontext(built)
        if built
        else packaged(version.checkpoint(store), plugins_of(store, version)) as folder
    ):
        if version.plan:  # Up to 0.2.0 the source lacked the command's options.
            (folder / "spec.yaml").write_text(version.source, encoding="utf-8")
        yield folder


def _restore_files(store: Store, version: Version, source: str) -> None:
    """A store may have been copied without MLflow's files."""
    if source.startswith(f"{artifact_address(store)}/") and not team_uri():
        target = Path(unquote(urlparse(source).path))
        if not (target / "MLmodel").exists():
            with _packaged(store, version) as folder:
                shutil.copytree(folder, target, dirs_exist_ok=True)


def foreign_holder(client: MlflowClient, ledger: Ledger, alias: str) -> str | None:
    """The registry's version behind `alias`, if it was not promoted from this store."""
    number = (_aliases(client, ledger.name) or {}).get(alias)
    if number is None:
        return None
    sha256 = client.get_model_version(ledger.name, number).tags.get(HASH_TAG, "")
    return None if ledger.version_of(sha256) else str(number)


def _aliases(client: MlflowClient, name: str) -> dict[str, str] | None:
    found = client.search_registered_models(f"name = '{name}'")
    return dict(client.get_registered_model(name).aliases) if found else None


def _versions(client: MlflowClient, name: str) -> list[ModelVersion]:
    return list(client.search_model_versions(f"name = '{name}'"))


def _register(
    store: Store, client: MlflowClient, name: str, version: Version, built: Path | None
) -> ModelVersion:
    experiment = experiment_id(client, store, version.spec)
    run = run_id(client, experiment, version.key)
    tags = _tags(version)
    with _packaged(store, version, built) as folder:
        logged = client.create_logged_model(experiment, "model", source_run_id=run, tags=tags)
        client.log_model_artifacts(logged.model_id, str(folder))
    client.finalize_logged_model(logged.model_id, "READY")
    return client.create_model_version(
        name,
        logged.artifact_location,
        run_id=run,
        # Without a run, MLflow would look the id up in its default database, not in ours.
        model_id=logged.model_id if run or client.tracking_uri.startswith("http") else None,
        # The list of versions shows every tag, so the other scores stay on the logged model.
        tags={k: v for k, v in tags.items() if k.partition("/")[2] in ("", version.objective)},
        description=_description(version),
    )


def _description(version: Version) -> str:
    """What the model is, in a line, since MLflow's lists show no more. Then its spec."""
    from casa_tune.reporting.formats import markdown_text

    splits = (("validation", version.val), ("test", version.test))
    scores = [(split, own.get(version.objective)) for split, own in splits]
    said = ", ".join(f"{score:.4g} on {split}" for split, score in scores if score is not None)
    data = f"{version.data}, " if version.data else ""
    line = markdown_text(f"{data}arm {version.arm}: {version.objective} {said}")
    if len(version.source) > MOST_DESCRIBED:
        return f"{line}\n\nSee spec.yaml."
    fence = "`" * (3 + version.source.count("`"))
    return f"{line}\n\n{fence}yaml\n{version.source}{fence}"


def _tags(version: Version) -> dict[str, str]:
    tags = {
        "casa.dataset": version.data or None,
        "casa.arm": version.arm,
        "casa.objective": version.objective,
        **{f"val/{name}": value for name, value in version.val.items()},
        **{f"test/{name}": value for name, value in version.test.items()},
        **{f"cross_validated/{name}": value for name, value in version.cross_validated.items()},
        "casa.test_data": version.test_data,
        "casa.spec": version.spec,
        "casa.plan": version.plan or None,
        "casa.seed": version.config.get("seed"),
        "casa.key": version.key,
        "casa.data_hash": version.digest,
        HASH_TAG: version.sha256,
        "casa.code_version": version.code,
        "casa.quick": version.quick or None,
        "casa.forced": "; ".join(version.overridden) or None,
    }
    return {name: str(value)[:5000] for name, value in tags.items() if value is not None}


def restore(store: Store, client: MlflowClient) -> None:
    """Register whatever MLflow lacks of the store's promotions."""
    for ledger in ledgers(store, skip_damaged=True):
        mirror(store, client, ledger)
