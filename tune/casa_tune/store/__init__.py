"""The store: the one record of what was planned, trained and promoted.

format.json            the format version
plans/NAME@ID.json     every plan that was run; in format 1, NAME.json for the last of a name
datasets/DIGEST.npz    the data, by content hash
runs/KEY/              history.json, model.safetensors, embeddings.npz; resume.bin until it ends
results/KEY.json       written after the run's files, which it lists with their hashes
"""

from __future__ import annotations

import difflib
import hashlib
import io
import os
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from casa.errors import InputError
from casa_tune.console.messages import say
from casa_tune.store.objects import Objects
from casa_tune.store.precedence import foremost
from casa_tune.store.records import OLD_ID, Plan, Result

if TYPE_CHECKING:
    import numpy as np

    from casa.data.dataset import Dataset

FORMAT_VERSION = 2
MODEL, EMBEDDINGS = "model.safetensors", "embeddings.npz"
HISTORY, RESUME, LOG = "history.json", "resume.bin", "log.txt"
NEXT = "next-"
"""Before a file's name while it waits to replace one that a result still vouches for."""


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
        if self.read_json("format.json") != {"format": FORMAT_VERSION}:
            self.write_json("format.json", {"format": FORMAT_VERSION})
        self.write_json(_plan_path(plan.handle), plan.to_json())

    def delete_plan(self, handle: str) -> None:
        self.delete(_plan_path(handle))

    def plan_handles(self) -> list[str]:
        """`NAME@ID` for each plan."""
        stems = (
            each.removesuffix(".json") for each in self.sizes("plans") if each.endswith(".json")
        )
        return sorted(unquote(stem if "@" in stem else f"{stem}@{OLD_ID}") for stem in stems)

    def plan_names(self) -> list[str]:
        return sorted({_name_in(handle) for handle in self.plan_handles()})

    def plans(self, name: str | None = None, skip_damaged: bool = False) -> list[Plan]:
        """All plans, or those of one name, the latest first."""
        plans = []
        for handle in (each for each in self.plan_handles() if name in (None, _name_in(each))):
            try:
                plans.append(self._read_plan(handle))
            except InputError as error:
                if not skip_damaged:
                    raise
                say(f"Left out: {error}")
        return sorted(plans, key=lambda plan: -plan.created)

    def plan(self, name: str) -> Plan:
        """The plan that `NAME@ID` names, or the foremost plan of a name."""
        if plans := self.plans(name):
            return foremost(plans)
        if name in (handles := self.plan_handles()):
            return self._read_plan(name)
        known = handles if "@" in name else self.plan_names()
        nearest = difflib.get_close_matches(name, known, n=5, cutoff=0)
        hint = f"it has {', '.join(nearest)}" if known else "start with `casa run`"
        raise InputError(f"no spec named {name!r} was run in the store {self.uri}; {hint}")

    def _read_plan(self, handle: str) -> Plan:
        try:
            return Plan.from_json(self.read_json(_plan_path(handle)))
        except (KeyError, TypeError):
            raise InputError(
                f"the plan {handle} in {self.uri} is damaged: "
                f"forget it with `casa delete {shlex.quote(handle)}`, and run its spec again"
            ) from None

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

    def save_result(
        self, result: Result, files: Mapping[str, bytes] | None = None, replacing: bool = False
    ) -> Result:
        """Write the run's files, then the result that vouches for them."""
        listed, prefix = {}, NEXT * replacing
        for name, content in (files or {}).items():
            self.write(run_path(result.key, prefix + name), content)
            listed[name] = {"size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        result = replace(result, files=listed)
        self.write_json(result_path(result.key), result.to_json())
        for name, content in (files or {}).items() if replacing else ():
            self.write(run_path(result.key, name), content)
            self.delete(run_path(result.key, NEXT + name))
        return result

    def results(self, keys: Iterable[str]) -> dict[str, Result]:
        """The results that exist among these keys."""
        wanted = list(dict.fromkeys(keys))
        if len(wanted) > (8 if self.is_local else 100):  # One listing, not one per missing key.
            present = self.names("results")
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
            waiting = self.read(run_path(key, NEXT + name))
            if waiting and hashlib.sha256(waiting).hexdigest() == result.files[name]["sha256"]:
                return waiting
            retrain = "run the spec with --retrain and its arm"
            if content is None:
                raise InputError(
                    f"{name} of run {key} was removed: `casa run` trains it again if it is "
                    f"its arm's best; otherwise {retrain}"
                )
            raise InputError(f"{name} of run {key} is damaged: to train it again, {retrain}")
        return content

    def model(self, key: str) -> bytes:
        """The run's best checkpoint, for `casa.load_model`."""
        return self.file(key, MODEL)

    def embeddings(self, key: str) -> dict[str, np.ndarray[Any, Any]]:
        """The best checkpoint's embedding of each test recording, by name, in file order."""
        import numpy as np

        with np.load(io.BytesIO(self.file(key, EMBEDDINGS))) as arrays:
            parts = np.split(arrays["embeddings"], np.cumsum(arrays["lengths"]))[:-1]
            return dict(zip(arrays["names"].tolist(), parts, strict=True))


def run_path(key: str, name: str) -> str:
    return f"runs/{key}/{name}"


def result_path(key: str) -> str:
    return f"results/{key}.json"


def _name_in(handle: str) -> str:
    return handle.rpartition("@")[0]


def _plan_path(handle: str) -> str:
    name, _, id = handle.rpartition("@")
    return f"plans/{quote(name, safe='')}{'' if id == OLD_ID else f'@{id}'}.json"
