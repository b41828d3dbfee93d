"""MLflow's model registry, as a view of the store's ledgers."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from casa_tune.store import Store
from casa_tune.store.ledger import Ledger, Version, ledgers
from casa_tune.tracking.client import connect, describe_failure, experiment_id, locked, run_id

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion

HASH_TAG = "casa.checkpoint_sha256"


@contextmanager
def connected(store: Store) -> Iterator[MlflowClient]:
    """A client, under the lock that this machine's writers share."""
    with locked(store):
        client = connect(store)
        from mlflow.exceptions import MlflowException

        try:
            yield client
        except MlflowException as error:
            raise OSError(describe_failure(store, error)) from None


def mirror(
    store: Store,
    client: MlflowClient,
    ledger: Ledger,
    seize: str | None = None,
    built: dict[str, Path] | None = None,
) -> None:
    """Register missing versions, from the folders `built` for their hashes, and set the aliases.

    An alias that someone else's model holds is left alone, unless it is the one to `seize`.
    """
    registered = {each.tags.get(HASH_TAG): each for each in _versions(client, ledger.name)}
    if _aliases(client, ledger.name) is None:
        client.create_registered_model(ledger.name)
    for version in ledger.versions:
        if version.sha256 not in registered:
            folder = (built or {}).get(version.sha256)
            registered[version.sha256] = _register(store, client, ledger.name, version, folder)
    for alias in ledger.aliases:
        holder = ledger.holder(alias)
        if holder and (alias == seize or not foreign_holder(client, ledger, alias)):
            client.set_registered_model_alias(ledger.name, alias, registered[holder.sha256].version)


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
    from casa_tune.tracking.package import packaged

    experiment = experiment_id(client, store, version.spec)
    run = run_id(client, experiment, version.key)
    tags = _tags(version)
    with nullcontext(built) if built else packaged(version.checkpoint(store)) as folder:
        logged = client.create_logged_model(experiment, "model", source_run_id=run, tags=tags)
        client.log_model_artifacts(logged.model_id, str(folder))
    client.finalize_logged_model(logged.model_id, "READY")
    fence = "`" * (3 + version.source.count("`"))
    return client.create_model_version(
        name,
        logged.artifact_location,
        run_id=run,
        # Without a run, MLflow would look the id up in its default database, not in ours.
        model_id=logged.model_id if run or client.tracking_uri.startswith("http") else None,
        tags=tags,
        description=f"{fence}yaml\n{version.source[:3000]}\n{fence}",
    )


def _tags(version: Version) -> dict[str, str]:
    tags = {
        HASH_TAG: version.sha256,
        "casa.spec": version.spec,
        "casa.arm": version.arm,
        "casa.seed": version.config.get("seed"),
        "casa.key": version.key,
        "casa.data_hash": version.digest,
        "casa.objective": version.objective,
        "casa.code_version": version.code,
        "casa.quick": version.quick or None,
        "casa.forced": "; ".join(version.overridden) or None,
        **{f"val/{name}": value for name, value in version.val.items()},
        **{f"test/{name}": value for name, value in version.test.items()},
    }
    return {name: str(value)[:5000] for name, value in tags.items() if value is not None}


def restore(store: Store, client: MlflowClient) -> None:
    """Register whatever MLflow lacks of the store's promotions."""

    for ledger in ledgers(store):
        mirror(store, client, ledger)
