"""One stretch of a job's life on its nodes: from its start to its end or its return to the queue.

Slurm says by a signal that a job must stop, and only its listing says why:

    the time limit is near    SIGUSR1; still RUNNING
    preempted, with grace     SIGTERM for the tasks; still RUNNING, with a PreemptTime
    out of time or of grace   SIGTERM; COMPLETING, with the reason TimeLimit or a PreemptTime
    a node is down            SIGTERM; COMPLETING, with the reason NodeDown
    requeued by Slurm         SIGTERM; one more Restart
    cancelled                 SIGTERM; COMPLETING, and none of these
"""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from enum import Enum

from casa_cluster import ClusterError
from casa_cluster.processes import children_deaf_to
from casa_cluster.slurm import commands
from casa_cluster.slurm.commands import Listing
from casa_cluster.slurm.nodes import Nodes
from casa_cluster.slurm.scratch import scratch

POLL_SECONDS = 0.1
_SIGNALS = (signal.SIGTERM, signal.SIGUSR1)


class Stop(Enum):
    TIME = "the job reached its time limit"
    PREEMPTED = "the job was preempted"
    NODE_LOST = "the job lost a node"
    REQUEUED = "Slurm has requeued the job"
    CANCELLED = "the job was cancelled"

    @property
    def wants_requeue(self) -> bool:
        return self in (Stop.TIME, Stop.PREEMPTED, Stop.NODE_LOST)


def why(now: Listing, before: Listing | None, restarts: int, warned: bool) -> Stop:
    """`before` is the listing at an earlier signal, and `warned` tells of a SIGUSR1."""
    if now.restarts > restarts:
        return Stop.REQUEUED
    if now.preempted:
        cut_short = before is not None and before.preempted and now.end < before.end
        return Stop.CANCELLED if cut_short else Stop.PREEMPTED
    if now.reason == "TimeLimit" or (warned and now.state == "RUNNING"):
        return Stop.TIME
    return Stop.NODE_LOST if now.reason == "NodeDown" else Stop.CANCELLED


class Allocation:
    """Create it first of all: from then on, Slurm's signals are noted and end nothing."""

    def __init__(self) -> None:
        self._signals: list[int] = []
        for number in _SIGNALS:
            signal.signal(number, lambda number, _: self._signals.append(number))
        self.job = os.environ["SLURM_JOB_ID"]
        self.restarts = int(os.environ.get("SLURM_RESTART_COUNT", 0))
        self.stop: Stop | None = None
        self._listing: Listing | None = None
        self._heard = 0

    def run(self, command: Sequence[str], on_stop: Callable[[Stop], object]) -> int | None:
        """Run a command beside a Ray cluster. Gives its exit status, or None if it never began.

        When the job must stop, the command gets one SIGINT and is waited for.
        """
        with ExitStack() as stack:
            folder = stack.enter_context(scratch())
            nodes = stack.enter_context(Nodes(lambda: self._signals.append(signal.SIGTERM)))
            while not nodes.settled and not self.stop:
                self._watch(on_stop)
            if self.stop:
                return None
            if nodes.lost or not nodes.joined:
                raise ClusterError("Ray did not start on the job's first node; see `casa logs`")
            print(f"Ray is up on {nodes.joined} of {nodes.count} nodes.", flush=True)
            with children_deaf_to(*_SIGNALS):
                variables = os.environ | nodes.variables | {"TMPDIR": str(folder)}
                process = subprocess.Popen(command, env=variables)
            stack.callback(process.kill)
            while process.poll() is None and not self._signals:
                time.sleep(POLL_SECONDS)
            process.send_signal(signal.SIGINT)  # Before asking Slurm why, which may take a while.
            while process.poll() is None or len(self._signals) > self._heard:
                self._watch(on_stop)
            return process.returncode

    @property
    def ending(self) -> bool:
        """Whether Slurm is already ending the job, and will soon kill what is left of it."""
        return self._listing is not None and self._listing.state != "RUNNING"

    def requeue(self) -> str | None:
        """Put the job back in the queue. Gives the reason if Slurm does not."""
        was_ending, refusal = self.ending, "Slurm did not requeue it"
        try:
            # `Incomplete` leaves a job alone that was cancelled a moment ago.
            with children_deaf_to(*_SIGNALS):
                commands.run("scontrol", "requeue", *["Incomplete"] * (not was_ending), self.job)
        except ClusterError as error:
            refusal += f" ({error})"
        stop = self._look()
        if stop.wants_requeue and self.ending and not was_ending:  # Its time ran out meanwhile.
            return self.requeue()
        return None if stop is Stop.REQUEUED else refusal

    def _watch(self, on_stop: Callable[[Stop], object]) -> None:
        if len(self._signals) == self._heard:
            time.sleep(POLL_SECONDS)
            return
        self._heard, before = len(self._signals), (self.stop, self.ending)
        stop = self._look()
        if (stop, self.ending) != before:
            on_stop(stop)

    def _look(self) -> Stop:
        warned = signal.SIGUSR1 in self._signals
        with suppress(ClusterError), children_deaf_to(*_SIGNALS):  # Slurm signals scontrol too.
            if listing := commands.show(self.job):
                self.stop = why(listing, self._listing, self.restarts, warned)
                self._listing = listing
        self.stop = self.stop or (Stop.TIME if warned else Stop.CANCELLED)
        return self.stop
