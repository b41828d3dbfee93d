"""Promoted models by their address, from the store alone."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from casa.config.plugins import Plugin, PluginFile, read_plugins
from casa.errors import InputError
from casa_tune.store import Store, open_store
from casa_tune.store.inputs import stored_plugins
from casa_tune.store.ledger import Ledger, Version, ledgers
from casa_tune.store.submissions import store_for

if TYPE_CHECKING:
    from casa.aligner.base import Aligner


def load_model(
    uri: str, store: Store | str | None = None, plugins: Iterable[PluginFile] = ()
) -> Aligner:
    """The model behind `models:/NAME@ALIAS` or `models:/NAME/VERSION`, without MLflow.

    If its encoder is a plugin, the store's copy of that is run, unless you name `plugins`.
    """
    from casa.aligner import load_model

    opened = open_store(store or store_for(None))
    version = find_version(opened, uri)
    own = read_plugins(plugins)
    if not own and version.config.get("model.encoder", "casa") != "casa":
        own = plugins_of(opened, version)
    return load_model(version.checkpoint(opened), own)


def plugins_of(store: Store, version: Version) -> tuple[Plugin, ...]:
    result = store.result(version.key)
    return stored_plugins(store, result.plugins if result else ())


def find_version(store: Store, uri: str) -> Version:
    parts = re.fullmatch(r"models:/([^/@]+)(?:@([^/@]+)|/([0-9]+))", uri)
    if not parts:
        raise InputError(f"{uri}: write models:/NAME@ALIAS or models:/NAME/VERSION")
    name, alias, number = parts.groups()
    ledger = Ledger.read(store, name)
    numbered = (each for each in ledger.versions if number and each.number == int(number))
    version = ledger.holder(alias) if alias else next(numbered, None)
    if version is None:
        known = [f"models:/{each.name}@{held}" for each in ledgers(store) for held in each.aliases]
        hint = f"it has {', '.join(known)}" if known else "start with `casa promote`"
        raise InputError(f"{uri} is not in the store {store.uri}; {hint}")
    return version
