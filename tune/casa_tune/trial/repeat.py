"""The one command that repeats a run without Ray."""

import shlex
from pathlib import Path

from casa.config import DEFAULT_RECIPE, flatten, resolve, restore
from casa.config.plugins import read_plugins
from casa.config.schema import FIELDS
from casa.errors import InputError
from casa_tune.store import Store
from casa_tune.store.inputs import initial_path, plugin_path
from casa_tune.store.records import Job, PluginRef, Result


def repeat_command(store: Store, job: Job, result: Result | None, data: str) -> str:
    """`data` is where the dataset was read from. A local store's copy cannot have changed."""
    if store.is_local:
        data = f"{store.uri}/datasets/{job.digest}.npz"
    settings = dict(job.settings)
    if result and result.config.keys() > settings.keys():
        # A recipe may have changed since, so name whatever it no longer gives.
        recipe = flatten(resolve({"recipe": settings.get("recipe", DEFAULT_RECIPE)}))
        used = flatten(restore(result.config))
        settings = {key: used[key] for key in FIELDS if used[key] != recipe[key]} | settings
    if job.initial and store.is_local:
        settings["train.init"] = f"{store.uri}/{initial_path(job.initial)}"
    words = ["casa", "evaluate", job.baseline] if job.baseline else ["casa", "train"]
    words += ["--data", data]
    words += [word for ref in job.plugins for word in ("--plugin", _plugin_file(store, ref))]
    for key, value in settings.items():
        words += ["--set", f"{key}={','.join(value) if isinstance(value, list) else value}"]
    if not job.baseline:
        words += ["--objective", job.objective, "--out", f"{job.key}.safetensors"]
    return shlex.join(words)


def _plugin_file(store: Store, ref: PluginRef) -> str:
    """The user's own file while it is as it was, since that is the one to mend."""
    try:
        unchanged = read_plugins(Path(ref["path"]))[0].sha256 == ref["sha256"]
    except InputError:
        unchanged = False
    return ref["path"] if unchanged or not store.is_local else f"{store.uri}/{plugin_path(ref)}"
