"""MLflow as a view of the store, which can be rebuilt at any time. Workers never talk to it."""

from casa_tune.tracking.catch_up import sync, try_sync
from casa_tune.tracking.client import connect, experiment_id, locked, run_id

__all__ = ["connect", "experiment_id", "locked", "run_id", "sync", "try_sync"]
