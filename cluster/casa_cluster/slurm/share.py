"""The part of a node that Slurm has given this process. Left to itself, Ray takes all of it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

import psutil

MIB = 2**20
RESERVED_MIB = 2000
"""Of each node's memory, for Ray's own processes and the sweep's driver."""
NO_MEMORY_MONITOR = {"RAY_memory_monitor_refresh_ms": "0"}
"""Or Ray kills this job's workers when other people's jobs fill the node's memory."""


@dataclass(frozen=True)
class Share:
    cpus: int
    gpus: int
    memory: int
    """In bytes, what is left for trials."""


def on_node(variables: Mapping[str, str]) -> bool:
    return "SLURM_CPUS_ON_NODE" in variables


def allotted(variables: Mapping[str, str]) -> Share:
    cpus = int(variables.get("SLURM_CPUS_PER_TASK") or variables["SLURM_CPUS_ON_NODE"])
    devices = variables.get("SLURM_STEP_GPUS") or variables.get("SLURM_JOB_GPUS")
    gpus = len(devices.split(",")) if devices else 0
    counts = {"NODE": 1, "CPU": cpus, "GPU": gpus}
    stated = (int(variables.get(f"SLURM_MEM_PER_{unit}", 0)) * n for unit, n in counts.items())
    by_cores = psutil.virtual_memory().total // MIB * min(1, cpus / (os.cpu_count() or 1))
    mib = next(filter(None, stated), int(by_cores))
    return Share(cpus, gpus, max(mib - RESERVED_MIB, mib // 4) * MIB)
