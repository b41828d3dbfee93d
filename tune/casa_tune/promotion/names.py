"""Model names and aliases, kept to what MLflow and a `models:/NAME@ALIAS` address allow."""

import re

from casa.errors import InputError
from casa_tune.store.records import Plan

Target = tuple[str, str | None]  # dataset and action
LONGEST_NAME = 200  # bytes, once quoted: it is also a file's name


def model_names(plan: Plan, model: str | None) -> dict[Target, str]:
    """One name for each dataset and action: `model` or the spec's, with what tells them apart."""
    if model is not None and (not model or _tidy(model) != model):
        raise InputError(f"--model {model!r}: use letters, digits, '.', '_' and '-' only")
    targets = list(dict.fromkeys((cell.dataset, cell.action) for cell in plan.cells))
    several = len({dataset for dataset, _ in targets}) > 1
    names: dict[Target, str] = {}
    for dataset, action in targets:
        parts = (model or plan.name, dataset if several else None, action)
        name = "-".join(_tidy(part) for part in parts if part)
        if name in names.values():
            raise InputError(f"two datasets or actions would both be the model {name}: rename one")
        if not name or sum(1 if byte < 128 else 3 for byte in name.encode()) > LONGEST_NAME:
            raise InputError(f"{name!r} cannot name a model: give a short name with --model")
        names[dataset, action] = name
    return names


def check_alias(alias: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,255}", alias):
        raise InputError(f"--alias {alias!r}: use letters, digits, '_' and '-' only")
    if re.fullmatch(r"latest|v\d+", alias, re.IGNORECASE):
        raise InputError(f"--alias {alias}: MLflow keeps that name for itself")


def _tidy(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", name).strip("-.")
