"""The metrics, each with its function. `scoring` computes them; docs/metrics.md defines them.

Planning imports this package, so its metric modules import numba only once they are called.
"""

from casa.config import Config
from casa.metrics import pairwise, probes
from casa.metrics.registry import METRICS, Metric, Scale

__all__ = ["METRICS", "Metric", "Scale", "metrics_of", "pairwise", "probes"]


def metrics_of(config: Config) -> dict[str, Metric]:
    """The metrics that a run with `config` is scored on."""
    return METRICS
