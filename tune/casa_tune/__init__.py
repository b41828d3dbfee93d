"""Ablations and searches on CASA.

Data flows one way: spec -> plan -> Ray Tune -> `casa.training` -> store -> MLflow, report,
promotion. The public names are loaded on first use, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from casa_tune.reporting import report
    from casa_tune.reporting.runs import results
    from casa_tune.store.promoted import load_model
    from casa_tune.sweep import run

__all__ = ["load_model", "report", "results", "run"]

_HOMES = {
    "load_model": "casa_tune.store.promoted",
    "report": "casa_tune.reporting",
    "results": "casa_tune.reporting.runs",
    "run": "casa_tune.sweep",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
