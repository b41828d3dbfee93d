"""The driver of one sweep. It starts Ray and the MLflow writer only once there is work."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING, Self

from casa_tune.console.messages import count, say
from casa_tune.execution.progress import Display
from casa_tune.execution.resources import Grant, NodeKind, device_of, grant
from casa_tune.execution.runtime import connected
from casa_tune.spec.schema import MAX_RUNS
from casa_tune.store import Store
from casa_tune.store.claims import Claim
from casa_tune.store.records import Job, Plan
from casa_tune.tally import unfinished
from casa_tune.tracking.writer import Writer
from casa_tune.trial.events import Ended, Tick

if TYPE_CHECKING:
    from casa_tune.execution.supervisor import Supervisor

POLL_SECONDS = 2.0
DISK_LAG_SECONDS = 75
"""NFS trusts what it knows of a folder for up to 60 s."""


class Driver:
    def __init__(
        self, store: Store, plan: Plan, address: str | None, on_ready: Callable[[], object]
    ) -> None:
        self.store, self.plan, self.address = store, plan, address
        self.ready = cache(on_ready)
        self.writer = Writer(store, plan)
        self._stack = ExitStack()
        self._nodes: list[NodeKind] | None = None
        self._exploring = bool(plan.search)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._stack.close()
        finally:
            self.writer.stop()

    def finish(self, jobs: list[Job]) -> None:
        """Do these jobs, or wait for those that another driver on the store has taken."""
        self._exploring = False
        if not jobs:
            return
        with Claim(self.store, [job.key for job in jobs]) as claim:
            waiting = False
            while jobs:
                began = time.monotonic()
                taken = claim.taken()
                jobs = unfinished(self.store, jobs)  # After `taken`, or a run could slip between.
                if free := [job for job in jobs if job.key not in taken]:
                    tried = self._train(free, claim)
                    jobs = [job for job in jobs if job.key not in tried]
                elif jobs:
                    if not waiting:
                        say("Another `casa run` is training the rest; waiting for it.")
                        self.ready()
                    waiting = True
                    time.sleep(max(POLL_SECONDS, 10 * (time.monotonic() - began)))

    def _train(self, jobs: list[Job], claim: Claim) -> set[str]:
        """Train those of the jobs that no other driver takes first, and return their keys."""
        baselines = {job.key for job in jobs if job.baseline}
        runs = len(jobs) - len(baselines)
        total = count(len(self.plan.keys), "run")
        say(f"{self.plan.name}: training {runs:,} of {total}.")
        self.start(claim)
        from casa_tune.execution.batches import Batches
        from casa_tune.execution.tuner import run_tune

        with Display(self.plan.name, runs) as display:
            display.labels, display.uncounted = {job.key: job.label for job in jobs}, baselines
            supervisor = self.supervisor(claim, display)
            batches = Batches(jobs, claim, supervisor)
            run_tune(supervisor, claim.path, batches, len(jobs))
        tried = {job.key for job in batches.handed_out}
        if shared := runs - len(tried - baselines):
            say(f"{self.plan.name}: left {shared:,} of them to another `casa run`.")
        self._await_results(tried)
        return tried

    def _await_results(self, keys: set[str]) -> None:
        """A network disk may show what a worker wrote only some time later."""
        deadline = time.monotonic() + DISK_LAG_SECONDS
        while keys - self.store.results(keys).keys() and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)

    def start(self, claim: Claim) -> Grant:
        """Bring Ray up, once, and check that the sweep can run on it."""
        if self._nodes is None:
            self._stack.enter_context(connected(self.address))
            import ray.tune  # noqa: F401 (before the writer's thread imports much of the same)

            from casa_tune.execution.preflight import check_storage, live_nodes, node_kinds

            self._nodes = node_kinds(self.plan.resources) if self.address else live_nodes()
            self._grant(self._nodes)
            if self.address:
                check_storage(self.store, claim.path)
            self.writer.start()
            self.ready()
        return self._grant(self._nodes)

    def _grant(self, nodes: list[NodeKind]) -> Grant:
        runs = MAX_RUNS if self.plan.search else len(self.plan.keys)
        return grant(self.plan.resources, nodes, runs, device_of(self.plan), self._exploring)

    def supervisor(self, claim: Claim, display: Display) -> "Supervisor":
        from casa_tune.execution.supervisor import Supervisor

        def emit(event: Tick | Ended) -> None:
            display.show(event)
            self.writer.note(event)

        return Supervisor(self.store, self.start(claim), emit)
