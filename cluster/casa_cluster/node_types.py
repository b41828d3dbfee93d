"""The nodes that a running cluster can start, and why it fails to.

Ray has no call for this: its autoscaler keeps its node types to itself. So a task on the head reads
the file that the autoscaler was started with, or the RayCluster under KubeRay.
"""

import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil
import ray
import yaml

from casa_cluster import launches

T = TypeVar("T")
NodeTypes = list[tuple[dict[str, float], int]]
_ON_HEAD = {"node:__internal_head__": 0.001}
_OPTION = "--autoscaling-config="
_TIMEOUT_SECONDS = 600  # The head may first have to install the job's packages.


def startable() -> NodeTypes | None:
    """Each worker type's resources and largest count. None where they cannot be read."""
    return _ask_head(_on_head, ray.get_runtime_context().get_session_name())


def launch_error() -> str | None:
    with suppress(ray.exceptions.RayError):
        return _ask_head(_read_launch_error)
    return None


def _ask_head(function: Callable[..., T], *arguments: object) -> T:
    task = ray.remote(num_cpus=0, resources=_ON_HEAD)(function)
    answer: T = ray.get(task.remote(*arguments), timeout=_TIMEOUT_SECONDS)
    return answer


def _read_launch_error() -> str | None:
    folder = ray._private.worker.global_worker.node.get_logs_dir_path()
    with suppress(OSError), Path(folder, launches.LOG).open(errors="replace") as log:
        return launches.last_error("".join(deque(log, launches.LINES)))
    return None


def _on_head(session: str) -> NodeTypes | None:
    # KubeRay turns Ray's monitor off when it runs the autoscaler, in another container.
    if "--no-monitor" in os.environ.get("KUBERAY_GEN_RAY_START_CMD", ""):
        return _of_kuberay()
    for process in psutil.process_iter(["cmdline"]):
        arguments = process.info["cmdline"] or ()
        files = [each.removeprefix(_OPTION) for each in arguments if each.startswith(_OPTION)]
        if files and any(session in each for each in arguments):
            return worker_types(yaml.safe_load(Path(files[0]).expanduser().read_text()))
    return []


def _of_kuberay() -> NodeTypes | None:
    """As the autoscaler reads them, with the rights that KubeRay gives the head's pod."""
    from ray.autoscaler._private.kuberay.autoscaling_config import AutoscalingConfigProducer

    with suppress(KeyError, OSError):  # An older KubeRay, or a pod without these rights.
        place = os.environ["RAY_CLUSTER_NAME"], os.environ["RAY_CLUSTER_NAMESPACE"]
        return worker_types(AutoscalingConfigProducer(*place)())
    return None


def worker_types(config: dict[str, Any]) -> NodeTypes:
    """A list of machines has none: its nodes state no resources until they are up."""
    limit = config.get("max_workers", 2)  # Ray's default.
    types = [
        (each["resources"], min(limit, each.get("max_workers", limit)))
        for name, each in config.get("available_node_types", {}).items()
        if name != config["head_node_type"]
    ]
    return [(resources, count) for resources, count in types if resources and count]
