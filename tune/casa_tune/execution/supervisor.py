"""Watching Tune's loop: passing events on, recording lost runs, and deciding when to stop."""

import os
import time
from collections.abc import Callable
from typing import Any

import ray
from ray import tune

from casa_cluster.node_types import launch_error
from casa_tune.console.messages import duration, say
from casa_tune.execution.preflight import live_nodes
from casa_tune.execution.resources import Grant, NodeKind
from casa_tune.execution.runtime import SweepStopped
from casa_tune.execution.trainable import decode_jobs
from casa_tune.store import Store
from casa_tune.store.records import Result
from casa_tune.tally import record, unfinished
from casa_tune.trial.events import Ended, Tick

STALL_SECONDS = 900.0
"""Long enough for a cloud to start a node."""
SILENCE_FACTOR = 4
"""A worker that is up gets this much longer, since it may be scoring a large dataset."""


class Supervisor(tune.Callback, tune.Stopper):
    def __init__(self, store: Store, grant: Grant, emit: Callable[[Tick | Ended], None]) -> None:
        self.store, self.grant, self.emit = store, grant, emit
        self.patience = float(os.environ.get("CASA_STALL_SECONDS", STALL_SECONDS))
        self.verdict: BaseException | None = None
        """Why the sweep stops early."""
        self._heard = time.monotonic()
        self._running: set[str] = set()

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its stopper for `Tuner.restore`, which is never used.

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        # Before the searcher hears that the trial is done, so that it can tell why.
        if result.get("fatal"):
            self.verdict = self.verdict or SweepStopped(result["fatal"])
        return False

    def stop_all(self) -> bool:
        silent = time.monotonic() - self._heard
        if self.verdict is None and silent > self.patience:
            self._judge_silence(silent)
        return self.verdict is not None

    def _judge_silence(self, silent: float) -> None:
        demand, cause = self.grant.demand, None
        if self._running:
            if silent > self.patience * SILENCE_FACTOR:
                cause = "the workers have stopped answering"
        elif not any(node.holds(demand) for node in live_nodes()):
            cause = f"no node that is up has {self.grant}"
            if error := launch_error():
                cause += f", and {error}"
        elif NodeKind(ray.available_resources()).holds(demand):
            cause = "the cluster has room but starts no worker; see Ray's logs on the head"
        else:
            say(f"Waiting for {self.grant}: other jobs are using the cluster.")
            self._heard = time.monotonic()
        if cause:
            self.verdict = SweepStopped(f"no progress for {duration(silent)}: {cause}")

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._running.add(trial.trial_id)
        self._heard = time.monotonic()

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        self._heard = time.monotonic()
        for event in result.pop("events"):
            self.emit(event)

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._running.discard(trial.trial_id)

    def on_trial_recover(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._running.discard(trial.trial_id)
        self._heard = time.monotonic()
        first = decode_jobs(trial.config)[0]
        say(f"Lost the worker of {first.label}; it will continue from its checkpoint.")

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        """Tune has given up on the trial, whose worker could not write its own failure."""
        self._running.discard(trial.trial_id)
        last_line = str(trial.get_error() or "").strip().rpartition("\n")[2]
        error = f"its worker died {trial.num_failures} times: {last_line}"
        for job in unfinished(self.store, decode_jobs(trial.config)):
            record(self.store, job, Result.of(job, "failed", error=error), {})
            self.emit(Ended(job.key, "failed", error=error))

    def interrupt(self, *_: object) -> None:
        if isinstance(self.verdict, KeyboardInterrupt):
            raise KeyboardInterrupt
        self.verdict = KeyboardInterrupt()
        os.write(2, b"Saving checkpoints; interrupt again to leave at once.\n")
