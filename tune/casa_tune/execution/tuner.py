"""One pass of Ray Tune, over a list of jobs or over what a searcher proposes."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from casa_cluster.processes import environment
from casa_tune.execution.runtime import on_signals
from casa_tune.execution.supervisor import Supervisor
from casa_tune.execution.trainable import Trial

RETRIES = 3
REPORTS_PER_SECOND = 50
MOST_PENDING = 1000
FORWARDED = ("CASA_CHECKPOINT_SECONDS",)
TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    # Most reports carry progress and no score, which would end the sweep.
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_FORCE_TRIAL_CLEANUP_S": "60",
    # The store holds the state, and Tune's snapshots grow with the square of the trials.
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
}


def run_tune(
    supervisor: Supervisor, probe: str, searcher: Searcher, trials: int, scheduler: Any = None
) -> None:
    """Returns when the trials are over, whatever became of them, or raises why it stopped."""
    grant = supervisor.grant
    config = {
        "store": supervisor.store.uri,
        "probe": probe,
        "threads": grant.threads,
        "gpu": "GPU" in grant.demand,
        "together": grant.runs,
        # A trial waits while Tune's one loop takes its report, so many trials must report rarely.
        "report_seconds": min(max(grant.slots / REPORTS_PER_SECOND, 2), 20),
        "prunable": scheduler is not None,
        "environment": {name: os.environ[name] for name in FORWARDED if name in os.environ},
    }
    # The autoscaler only sees the trials that Tune has asked a place for.
    pending = {"TUNE_MAX_PENDING_TRIALS_PG": str(min(grant.slots, MOST_PENDING))}
    with (
        environment(TUNE_SETTINGS | pending),
        _silenced("ray.tune", "ray.air", "ray.train"),
        on_signals(supervisor.interrupt),
        tempfile.TemporaryDirectory(prefix="casa-tune-") as scratch,
    ):
        tune.run(
            Trial,
            name=f"casa-{os.urandom(4).hex()}",
            config=config,
            num_samples=trials,
            search_alg=searcher,
            scheduler=scheduler,
            resources_per_trial=tune.PlacementGroupFactory([grant.demand]),
            reuse_actors=True,
            max_failures=RETRIES,
            raise_on_failed_trial=False,
            stop=supervisor,
            callbacks=[supervisor],
            storage_path=scratch,
            trial_dirname_creator=lambda trial: trial.trial_id,
            verbose=0,
        )
    if supervisor.verdict:
        raise supervisor.verdict


@contextmanager
def _silenced(*names: str) -> Iterator[None]:
    """The supervisor says what went wrong, once and without a traceback."""
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
