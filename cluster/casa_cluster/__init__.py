"""Ray clusters: the files that start one, a head's Jobs API, and a cluster inside a Slurm job.

Nothing here knows of specs or stores; `casa_tune.remote` joins the two.
"""

import re
from dataclasses import dataclass, field


class ClusterError(Exception):
    """The cluster refused a request, or its address is wrong. The message says what to do."""


class Unreachable(ClusterError):
    """Nothing answers at the address, or it is no longer the cluster that had the job."""


@dataclass(frozen=True)
class ClusterJob:
    id: str
    state: str
    """`waiting`, `starting`, `running`, `finished`, `failed` or `cancelled`."""
    note: str | None = None
    """Why it waits, or why it failed unless it ran to its end and its runs say why."""
    exit_status: int | None = None
    metadata: dict[str, str] = field(default_factory=dict)

    @property
    def active(self) -> bool:
        return self.state in ("waiting", "starting", "running")


def failure(log: str, exit_status: int | None) -> str | None:
    """Why a job failed, from the end of its output. None if only some of its runs did."""
    lines = log.strip().splitlines() or ["it left no output"]
    if errors := [line for line in lines if re.match(r"[\w.]*Error: ", line)]:
        return errors[-1].removeprefix("Error: ")
    if exit_status is None:  # Ray could not start it, or lost it.
        return lines[0]
    return None if exit_status == 1 else f"it ended with status {exit_status}: {lines[-1]}"
