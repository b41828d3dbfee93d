"""Asking the cluster, before training, what Tune would only find out by waiting for ever."""

import socket
import uuid
from collections.abc import Mapping
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from casa.errors import InputError
from casa_cluster import node_types
from casa_tune.execution.resources import NodeKind
from casa_tune.store import Store
from casa_tune.store.objects import SCRATCH

PROBE_SECONDS = 600
"""Generous: a node may first have to install the job's packages."""
UNBOUNDED = 1000


def live_nodes() -> list[NodeKind]:
    return [NodeKind(node["Resources"]) for node in ray.nodes() if node["Alive"]]


def node_kinds(asked: Mapping[str, Any]) -> list[NodeKind]:
    """The nodes that are up, and those that the autoscaler can start."""
    types = node_types.startable()
    if types is None:  # They cannot be known, so the spec's `resources` are trusted.
        types = [({"CPU": asked.get("cpu", 1), "GPU": asked.get("gpu", 0)}, UNBOUNDED)]
    startable = [NodeKind(resources, count) for resources, count in types]
    # A node that is up is also counted in its type's maximum.
    shapes = {_shape(kind) for kind in startable}
    return startable + [node for node in live_nodes() if _shape(node) not in shapes]


def _shape(node: NodeKind) -> tuple[float, float]:
    return node.resources.get("CPU", 0), node.resources.get("GPU", 0)


def storage_fault(store: Store, probe: str) -> str | None:
    """Why this node cannot use the store, in which the driver has written `probe`."""
    try:
        if store.size(probe) is not None:
            return None
    except OSError as error:
        return f"node {socket.gethostname()} cannot read the store: {error}"
    return (
        f"node {socket.gethostname()} does not see the store {store.uri}: "
        "use a folder that every node mounts at that path, or an s3:// address"
    )


def _probe(location: str, probe: str) -> str | None:
    store, path = Store(location), f"{SCRATCH}/{uuid.uuid4().hex}.probe"
    if fault := storage_fault(store, probe):
        return fault
    try:
        store.write(path, b"")
        store.delete(path)
    except OSError as error:
        return f"node {socket.gethostname()} cannot write to the store: {error}"
    return None


def check_storage(store: Store, probe: str) -> None:
    """Every node that is up reads and writes the store. Later ones check when a trial starts."""
    task = ray.remote(num_cpus=0, max_retries=0)(_probe)
    asked = {}
    for node in ray.nodes():
        if node["Alive"]:
            there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            asked[task.options(scheduling_strategy=there).remote(store.uri, probe)] = node
    answered, silent = ray.wait(list(asked), num_returns=len(asked), timeout=PROBE_SECONDS)
    faults = [f"node {asked[each]['NodeManagerAddress']} does not answer" for each in silent]
    for each in answered:
        try:
            faults.append(ray.get(each))
        except (ray.exceptions.RayTaskError, ray.exceptions.RuntimeEnvSetupError) as error:
            cause = str(error).strip().splitlines()[-1]
            faults.append(f"node {asked[each]['NodeManagerAddress']} cannot run casa: {cause}")
        except ray.exceptions.RayError:
            continue  # The node has just left, and the sweep can do without it.
    if any(faults):
        raise InputError("; ".join(sorted(set(filter(None, faults)))))
