"""The Ray cluster across a job's nodes: one `srun` with a `node` process on each."""

import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from casa_cluster.environment import SHARED_CODE
from casa_cluster.processes import NO_REPORTS
from casa_cluster.slurm import commands, node
from casa_cluster.slurm.share import NO_MEMORY_MONITOR

JOIN_SECONDS = 300
"""After this, the sweep begins without the nodes that have not joined."""
LEAVE_SECONDS = 20

_SETTINGS = {
    **NO_REPORTS,
    **NO_MEMORY_MONITOR,
    SHARED_CODE: "1",
    "RAY_AUTH_MODE": "token",
    # Its metrics would be served without the token.
    "RAY_enable_metrics_collection": "0",
}


class Nodes:
    """`on_signal` hears of a SIGTERM for the job's tasks, which is how a grace time begins."""

    def __init__(self, on_signal: Callable[[], object]) -> None:
        self._on_signal = on_signal
        self.count = int(os.environ["SLURM_JOB_NUM_NODES"])
        self._head = os.environ["SLURMD_NODENAME"]
        self._answers: dict[str, bool] = {}
        self._deadline = time.monotonic() + JOIN_SECONDS
        self.variables = _SETTINGS | {
            # In the environment alone, which no other user can read.
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            # With 0, Ray listens on loopback only.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": str(int(self.count > 1)),
        }
        """With these, `ray.init("auto")` finds the cluster."""

    def __enter__(self) -> Self:
        step = [
            f"--nodes={self.count}",
            f"--ntasks={self.count}",
            f"--cpus-per-task={os.environ['SLURM_CPUS_PER_TASK']}",
            *("--export=ALL", "--input=all", "--mpi=none", "--quiet"),
            *("--no-kill", "--kill-on-bad-exit=0", "--wait=0"),  # The others outlive a lost node.
        ]
        task = [sys.executable, "-m", node.__name__, self._head, *self._head_ip()]
        self._srun = subprocess.Popen(
            ["srun", *step, *task],
            env=os.environ | self.variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
        )
        threading.Thread(target=self._listen, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        assert self._srun.stdin
        with suppress(BrokenPipeError):
            self._srun.stdin.close()
        with suppress(subprocess.TimeoutExpired):  # Slurm ends what is left with the job.
            self._srun.wait(LEAVE_SECONDS)

    @property
    def joined(self) -> int:
        return sum(self._answers.values())

    @property
    def settled(self) -> bool:
        """Whether there is no use in waiting for more nodes."""
        late = time.monotonic() > self._deadline
        return late or self.lost or len(self._answers) == self.count

    @property
    def lost(self) -> bool:
        return self._srun.poll() is not None or self._answers.get(self._head) is False

    def _listen(self) -> None:
        for line in self._srun.stdout or ():
            word, _, detail = line.strip().partition(" ")
            if word == "head":
                self.variables["RAY_ADDRESS"] = detail
                with suppress(OSError, ValueError):  # The job is ending.
                    print(detail, file=self._srun.stdin)
            elif word in ("up", "down"):
                self._answers[detail] = word == "up"
            elif word == "signalled":
                self._on_signal()

    def _head_ip(self) -> list[str]:
        """This node's address on the network over which Slurm reaches the others."""
        if self.count == 1:
            return []
        names = commands.run(
            "scontrol", "show", "hostnames", os.environ["SLURM_JOB_NODELIST"]
        ).split()
        other = commands.node_address(next(name for name in names if name != self._head))
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as route:
            route.connect((other, 1))  # Sends nothing.
            return [route.getsockname()[0]]
