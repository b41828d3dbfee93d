"""What runs need beside their data, kept by content so that every worker finds the same.

plugins/SHA256/NAME.py          a plugin, as it was when the plan was made
initial/SHA256.safetensors      a checkpoint that `train.init` names
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from hashlib import sha256
from pathlib import PurePath

from casa.config import Config, resolve
from casa.config.plugins import Plugin
from casa.errors import InputError
from casa_tune.store import Store
from casa_tune.store.records import Job, PluginRef


def reference(plugin: Plugin) -> PluginRef:
    return {"path": plugin.path, "sha256": plugin.sha256}


def plugin_path(ref: PluginRef) -> str:
    return f"plugins/{ref['sha256']}/{PurePath(ref['path']).name}"


def initial_path(digest: str) -> str:
    return f"initial/{digest}.safetensors"


def save_inputs(store: Store, plugins: Iterable[Plugin], initials: Mapping[str, bytes]) -> None:
    for plugin in plugins:
        store.write(plugin_path(reference(plugin)), plugin.source.encode())
    for content in initials.values():
        store.write(initial_path(sha256(content).hexdigest()), content)


def stored_plugins(store: Store, refs: Iterable[PluginRef]) -> tuple[Plugin, ...]:
    """Reading them runs nothing."""
    return tuple(
        Plugin(ref["path"], _checked(store, plugin_path(ref), ref["sha256"]).decode())
        for ref in refs
    )


def stored_initial(store: Store, digest: str) -> bytes:
    return _checked(store, initial_path(digest), digest)


def config_of(store: Store, job: Job) -> Config:
    config = resolve(job.settings, stored_plugins(store, job.plugins))
    return replace(config, initial=stored_initial(store, job.initial)) if job.initial else config


def _checked(store: Store, path: str, digest: str) -> bytes:
    content = store.read(path)
    if content is None or sha256(content).hexdigest() != digest:
        raise InputError(f"{store.uri}/{path} is missing or was changed: run its spec again")
    return content
