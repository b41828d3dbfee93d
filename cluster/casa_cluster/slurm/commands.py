"""Slurm's own commands: `sbatch`, `scontrol` and `scancel`."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from casa_cluster import ClusterError, Unreachable

_OF_THE_SITE = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")
_OF_A_JOB = ("SLURM", "SRUN_CPUS_PER_TASK", "CUDA_VISIBLE_DEVICES")


def run(*command: str, script: str = "") -> str:
    """The command's output. A refusal is raised in Slurm's words."""
    try:
        done = subprocess.run(
            command, input=script, capture_output=True, text=True, env=_environment()
        )
    except FileNotFoundError:
        raise Unreachable(
            f"there is no {command[0]} on this machine: run this on the cluster's login node"
        ) from None
    if done.returncode:
        lines = (re.sub(r"^\w+: (error|fatal): ", "", each) for each in done.stderr.splitlines())
        cause = "; ".join(dict.fromkeys(filter(None, lines)))
        if re.search("Unable to contact|timed out|configuration source", cause):
            raise Unreachable(f"Slurm does not answer: {cause}")
        raise ClusterError(f"{command[0]} refused: {cause}")
    return done.stdout


def _environment() -> dict[str, str]:
    """A shell that is itself in a job must not pass that job's resources on to a new one."""
    foreign = ("SCANCEL_", *(_OF_A_JOB if "SLURM_JOB_ID" in os.environ else ()))
    kept = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_OF_THE_SITE) or not name.startswith(foreign)
    }
    return kept | {"SLURM_TIME_FORMAT": "standard"}


def sbatch(options: Sequence[str], script: str) -> str:
    """Queue a script. Gives its number, with `;CLUSTER` if it went to another cluster."""
    return run("sbatch", "--parsable", *options, script=script).split()[-1]


@dataclass(frozen=True)
class Listing:
    """A job as Slurm lists it."""

    state: str
    reason: str
    restarts: int
    start: str
    end: str
    """ISO times, or `Unknown`. Before they have come, they are what Slurm expects."""
    preempted: bool
    output: str


def show(job: str) -> Listing | None:
    """None once Slurm has forgotten the job, which it does minutes after its end."""
    number, cluster = _split(job)
    try:
        text = run("scontrol", *cluster, "show", "job", number)
    except ClusterError as error:
        if "Invalid job id" in str(error):
            return None
        raise

    def field(name: str, value: str = r"\S*") -> str:
        found = re.search(rf"\s{name}=({value})", text)
        return found[1] if found else "None"

    return Listing(
        state=field("JobState"),
        reason=field("Reason").replace("_", " "),
        restarts=int(field("Restarts")),
        start=field("StartTime"),
        end=field("EndTime"),
        preempted=field("PreemptTime") != "None",
        output=field("StdOut", ".*"),
    )


def cancel(job: str) -> None:
    number, cluster = _split(job)
    run("scancel", *cluster, number)


def node_address(node: str) -> str:
    """The name or address by which Slurm itself reaches a node."""
    return str(re.findall(r"NodeAddr=(\S+)", run("scontrol", "show", "node", node))[0])


def _split(job: str) -> tuple[str, list[str]]:
    number, _, cluster = job.partition(";")
    return number, [f"--clusters={cluster}"] if cluster else []
