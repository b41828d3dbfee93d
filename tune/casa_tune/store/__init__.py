"""The store: the one record of what was planned, trained and promoted.

format.json            the format version
plans/NAME.json        the last plan run under that name
datasets/DIGEST.npz    the data, by content hash
runs/KEY/              history.json, model.safetensors, embeddings.npz; resume.bin until it ends
results/KEY.json       written after the run's files, which it lists with their hashes
"""

from __future__ import annotations

import difflib
import hashlib
import io
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from casa.errors import InputError
from casa_tune.store.objects import Objects
from casa_tune.store.records import Plan, Result

if TYPE_CHECKING:
    import numpy as np

    from casa.data.dataset import Dataset

FORMAT_VERSION = 1
MODEL, EMBEDDINGS = "model.safetensors", "embeddings.npz"
HISTORY, RESUME = "history.json", "resume.bin"


def open_store(location: Store | str | os.PathLike[str] | None = None) -> Store:
    """The store at `location`, else at $CASA_STORE, else ./casa-store. Creates nothing."""
    if isinstance(location, Store):
        return location
    store = Store(location or os.environ.get("CASA_STORE") or "casa-store")
    version = (store.read_json("format.json") or {}).get("format", FORMAT_VERSION)
    if version > FORMAT_VERSION:
        raise InputError(
            f"the store {store.uri} has format {version}, and this casa reads up to "
            f"{FORMAT_VERSION}: upgrade casa"
        )
    return store


class Store(Objects):
    """Plans, datasets and runs. Other modules keep their own documents through `Objects`."""

    def save_plan(self, plan: Plan) -> None:
        if self.read_json("format.json") is None:
            self.write_json("format.json", {"format": FORMAT_VERSION})
        self.write_json(_plan_path(plan.name), plan.to_json())

    def plan_names(self) -> list[str]:
        return sorted(unquote(name.removesuffix(".json")) for name in self.sizes("plans"))

    def plans(self) -> list[Plan]:
        return [self.plan(name) for name in self.plan_names()]

    def plan(self, name: str) -> Plan:
        document = self.read_json(_plan_path(name))
        if document is not None:
            return Plan.from_json(document)
        names = self.plan_names()
        if name in names:
            raise InputError(f"the plan of {name!r} in {self.uri} is damaged: run the spec again")
        nearest = difflib.get_close_matches(name, names, n=5, cutoff=0)
        hint = f"it has {', '.join(nearest)}" if names else "start with `casa run`"
        raise InputError(f"no spec named {name!r} was run in the store {self.uri}; {hint}")

    def save_dataset(self, dataset: Dataset) -> None:
        content = io.BytesIO()
        dataset.save(content)
        path = f"datasets/{dataset.digest}.npz"
        if self.size(path) != content.getbuffer().nbytes:
            self.write(path, content.getvalue())

    def dataset(self, digest: str) -> Dataset:
        from casa.data.npz import read_npz

        content = self.read(f"datasets/{digest}.npz")
        if content is None:
            raise InputError(f"the store {self.uri} lacks dataset {digest}: run the spec again")
        return read_npz(io.BytesIO(content), digest)

    def save_result(self, result: Result, files: Mapping[str, bytes] | None = None) -> Result:
        """Write the run's files, then the result that vouches for them."""
        listed = {}
        for name, content in (files or {}).items():
            self.write(run_path(result.key, name), content)
            listed[name] = {"size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        result = replace(result, files=listed)
        self.write_json(result_path(result.key), result.to_json())
        return result

    def results(self, keys: Iterable[str]) -> dict[str, Result]:
        """The results that exist among these keys."""
        wanted = list(dict.fromkeys(keys))
        if not self.is_local and len(wanted) > 100:  # One listing saves a request per missing key.
            present = self.sizes("results")
            wanted = [key for key in wanted if f"{key}.json" in present]
        documents = self.read_all_json(map(result_path, wanted))
        return {each["key"]: Result.from_json(each) for each in documents if each}

    def result(self, key: str) -> Result | None:
        return self.results([key]).get(key)

    def history(self, key: str) -> list[dict[str, float]]:
        """The run's curves; for one that is still training, up to its last checkpoint."""
        return self.read_json(run_path(key, HISTORY)) or []

    def file(self, key: str, name: str) -> bytes:
        """A file of a finished run, checked against the hash in its result."""
        result, content = self.result(key), self.read(run_path(key, name))
        if result is None or name not in result.files:
            raise InputError(f"run {key} has not finished, so it has no {name}")
        if content is None or hashlib.sha256(content).hexdigest() != result.files[name]["sha256"]:
            cause = "was removed" if content is None else "is damaged"
            raise InputError(
                f"{name} of run {key} {cause}: to train it again, delete "
                f"{self.uri}/{result_path(key)} and run the spec"
            )
        return content

    def model(self, key: str) -> bytes:
        """The run's best checkpoint, for `casa.load_model`."""
        return self.file(key, MODEL)

    def embeddings(self, key: str) -> dict[str, np.ndarray[Any, Any]]:
        """The best checkpoint's embedding of each test recording, by name, in file order."""
        import numpy as np

        with np.load(io.BytesIO(self.file(key, EMBEDDINGS))) as arrays:
            parts = np.split(arrays["embeddings"], np.cumsum(arrays["lengths"])[:-1])
            return dict(zip(arrays["names"].tolist(), parts, strict=True))


def run_path(key: str, name: str) -> str:
    return f"runs/{key}/{name}"


def result_path(key: str) -> str:
    return f"results/{key}.json"


def _plan_path(name: str) -> str:
    return f"plans/{quote(name, safe='')}.json"
