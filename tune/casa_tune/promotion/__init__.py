"""Promotion: a run becomes a registered model, if it passes the gate.

The store's `ledger` is the truth and MLflow's `registry` a view of it. `aliases` takes a candidate
through the `gate` and has its `package` checked before any alias moves.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from casa.errors import InputError
from casa_tune.store import Store
from casa_tune.store.ledger import Ledger, ledgers

if TYPE_CHECKING:
    from casa.aligner.base import Aligner


def load_promoted(uri: str, store: Store) -> Aligner:
    """The model behind `models:/NAME@ALIAS` or `models:/NAME/VERSION`, without MLflow."""
    from casa.aligner import load_model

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
    return load_model(version.checkpoint(store))
