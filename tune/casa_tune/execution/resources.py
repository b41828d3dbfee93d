"""What each trial is granted: the spec's `resources`, and for the rest what fills the nodes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from casa.errors import InputError
from casa_tune.store.records import Plan

GIB = 2**30
MOST_CORES_PER_GPU = 16
FEWEST_RUNS_PER_GPU = 8
"""With more cores there is a run for each, since a run waits while a core validates it."""
SEARCH_TRIALS_PER_GPU = 8
WAVES = 4
"""A GPU trial takes this many times the runs that it trains at once: its GPU idles at its end."""
MOST_THREADS = 8
"""A step of these small models gains nothing from more."""
WORKER_MEMORY = GIB


@dataclass(frozen=True)
class NodeKind:
    """Nodes that are up, or that the cluster can start."""

    resources: Mapping[str, float]
    count: int = 1

    def holds(self, demand: Mapping[str, float]) -> int:
        """How many trials fit on all these nodes. A type that states no memory is trusted."""
        shares = [
            self.resources.get(name, 0) / amount
            for name, amount in demand.items()
            if name != "memory" or name in self.resources
        ]
        return self.count * math.floor(min(shares) + 1e-9)


@dataclass(frozen=True)
class Grant:
    demand: dict[str, float]
    """In Ray's terms: CPU, GPU and memory."""
    runs: int
    """The most runs that one trial trains together."""
    slots: int
    """The most trials at a time."""

    @property
    def threads(self) -> int:
        return max(1, int(self.demand["CPU"]))

    @property
    def jobs(self) -> int:
        """The most that one trial is handed."""
        return self.runs * (WAVES if "GPU" in self.demand else 1)

    def __str__(self) -> str:
        return describe(self.demand)


def device_of(plan: Plan) -> str:
    """The most that any arm asks for: `cuda`, else `auto`, else `cpu`."""
    devices = {cell.settings.get("train.device", "auto").partition(":")[0] for cell in plan.cells}
    return next(device for device in ("cuda", "auto", "cpu") if device in devices)


def grant(
    asked: Mapping[str, Any],
    nodes: Sequence[NodeKind],
    runs: int,
    device: str,
    search: bool = False,
) -> Grant:
    """`runs` counts the whole plan, not what is left of it. The trials of a `search` share a GPU.

    The last bits of a result depend on the number of threads, which must therefore be the same
    when a sweep is continued.
    """
    with_gpu = [node for node in nodes if node.resources.get("GPU")]
    gpu = asked.get("gpu", int(device.startswith("cuda") or (device == "auto" and bool(with_gpu))))
    if not gpu and device.startswith("cuda"):
        raise InputError(f"train.device is {device}, but resources.gpu is 0")
    if gpu and search and "gpu" not in asked:  # Each of its trials has one run.
        sharers = min(SEARCH_TRIALS_PER_GPU, _cores_beside(1, with_gpu) // asked.get("cpu", 1))
        gpu = 1 / 2 ** math.floor(math.log2(max(sharers, 1)))  # Ray rounds other fractions.
    cpu = asked.get("cpu") or (_cores_beside(gpu, with_gpu) if gpu else _cores_alone(nodes, runs))
    demand = {"CPU": cpu, "GPU": gpu, "memory": int(asked.get("memory", 0) * GIB)}
    demand = {name: amount for name, amount in demand.items() if amount}
    slots = sum(node.holds(demand) for node in nodes)
    if not slots:
        offered = sorted({describe(node.resources) for node in nodes})
        raise InputError(
            f"a trial needs {describe(demand)}, which fits no node that is up or can be started "
            f"({'; '.join(offered)}): change `resources:` in the spec"
        )
    if "memory" not in demand and all("memory" in node.resources for node in nodes):
        # Many cores and little memory must not mean many workers.
        roomy = sum(node.holds(demand | {"memory": WORKER_MEMORY}) for node in nodes)
        if 0 < roomy < slots:
            demand, slots = demand | {"memory": WORKER_MEMORY}, roomy
    together = max(FEWEST_RUNS_PER_GPU, min(int(cpu), MOST_CORES_PER_GPU)) if gpu else 1
    return Grant(demand, asked.get("runs", together), slots)


def _cores_beside(gpu: float, nodes: Sequence[NodeKind]) -> float:
    """The GPU's share of its node's cores. Each runs a process, so each needs memory too."""

    def usable(resources: Mapping[str, float]) -> float:
        return min(resources.get("CPU", 0), resources.get("memory", math.inf) / WORKER_MEMORY)

    shares = [usable(node.resources) * gpu / node.resources["GPU"] for node in nodes]
    share = min([each for each in shares if each] or [1])
    return min(MOST_CORES_PER_GPU, math.floor(share) or math.floor(share * 100) / 100)


def _cores_alone(nodes: Sequence[NodeKind], runs: int) -> int:
    sizes = [int(node.resources.get("CPU", 0)) for node in nodes]
    cores = sum(size * node.count for size, node in zip(sizes, nodes, strict=True))
    return max(1, min(cores // runs, MOST_THREADS, *filter(None, sizes)))


def describe(resources: Mapping[str, float]) -> str:
    parts = [f"{resources.get('CPU', 0):g} CPU"]
    if resources.get("GPU"):
        parts.append(f"{resources['GPU']:g} GPU")
    if resources.get("memory"):
        parts.append(f"{resources['memory'] / GIB:.1f} GiB")
    return ", ".join(parts)
