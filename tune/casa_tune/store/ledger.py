"""The store's record of a promoted model. MLflow's registry is rebuilt from it.

promotions/NAME.json              the versions, and each alias's line of succession
promotions/SHA256.safetensors     a version's own copy of its checkpoint
"""

import hashlib
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

from casa.errors import InputError
from casa_tune.console.messages import say
from casa_tune.store import Store
from casa_tune.store.records import Record, Scores

FOLDER = "promotions"
FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Version(Record):
    number: int
    sha256: str
    spec: str
    """The spec's name; `source` is a spec that gives the same runs again."""
    source: str
    arm: str
    key: str
    digest: str
    objective: str
    config: dict[str, Any]
    val: Scores
    test: Scores
    """Empty under folds: they chose the arm on the people of the ordinary test split too."""
    cross_validated: Scores = field(default_factory=dict)
    """Under folds, the arm's mean test scores over them."""
    test_data: str | None = None
    """The dataset that `test` was measured on, if it was another."""
    plan: str = ""
    """As NAME@ID."""
    data: str = ""
    """The name of the dataset, with the action if there is one."""
    quick: bool = False
    code: str = ""
    created: float = 0.0
    overridden: list[str] = field(default_factory=list)
    """The refusals that --force set aside."""

    @property
    def path(self) -> str:
        return f"{FOLDER}/{self.sha256}.safetensors"

    def checkpoint(self, store: Store) -> bytes:
        content = store.read(self.path)
        if content is None or hashlib.sha256(content).hexdigest() != self.sha256:
            return store.model(self.key)  # `casa clean` keeps the run's own copy too
        return content


@dataclass(kw_only=True)
class Ledger:
    name: str
    versions: list[Version] = field(default_factory=list)
    aliases: dict[str, list[int]] = field(default_factory=dict)
    """The versions that each alias has named, the present one last."""

    @classmethod
    def read(cls, store: Store, name: str) -> "Ledger":
        path = _path(name)
        document = store.read_json(path)
        if document is None:
            if store.size(path) is not None:
                raise InputError(f"{store.uri}/{path} is damaged: restore it from a backup")
            return cls(name=name)
        if document["format"] > FORMAT_VERSION:
            raise InputError(
                f"{store.uri}/{path} has format {document['format']}, and this casa reads up to "
                f"{FORMAT_VERSION}: upgrade casa"
            )
        versions = [Version.from_json(each) for each in document["versions"]]
        return cls(name=name, versions=versions, aliases=document["aliases"])

    def write(self, store: Store) -> None:
        versions = [version.to_json() for version in self.versions]
        store.write_json(
            _path(self.name), {"format": FORMAT_VERSION, **vars(self), "versions": versions}
        )

    def holder(self, alias: str) -> Version | None:
        succession = self.aliases.get(alias)
        return self.versions[succession[-1] - 1] if succession else None

    def version_of(self, sha256: str) -> Version | None:
        return next((version for version in self.versions if version.sha256 == sha256), None)


def ledgers(store: Store, skip_damaged: bool = False) -> list[Ledger]:
    found = []
    for file in sorted(name for name in store.names(FOLDER) if name.endswith(".json")):
        try:
            found.append(Ledger.read(store, unquote(file.removesuffix(".json"))))
        except InputError as error:
            if not skip_damaged:
                raise
            say(f"Left out: {error}")
    return found


def _path(name: str) -> str:
    return f"{FOLDER}/{quote(name, safe='')}.json"
