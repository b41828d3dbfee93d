"""The metrics, each with its function. `scoring` computes them; docs/metrics.md defines them.

Planning imports every module of this folder, so they import `kernels` only once they are called.
"""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from casa.config import Config
from casa.config.plugins import Plugin
from casa.config.registry import components
from casa.metrics.custom import custom_metric
from casa.metrics.registry import Metric, Scale

__all__ = ["METRICS", "Metric", "Scale", "metrics_of"]

if TYPE_CHECKING:
    METRICS: Mapping[str, Metric]
    """casa's own."""


def metrics_of(config: Config) -> Mapping[str, Metric]:
    """The metrics that a run with `config` is scored on: casa's own, then its plugins'."""
    return _metrics(config.plugins)


@cache
def _metrics(plugins: tuple[Plugin, ...]) -> Mapping[str, Metric]:
    return {
        name: custom_metric(each) if each.plugin else each.traits["metric"]
        for name, each in components("metric", plugins).items()
    }


def __getattr__(name: str) -> Any:
    if name != "METRICS":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _metrics(())
