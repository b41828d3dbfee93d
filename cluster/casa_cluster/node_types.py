"""The nodes that a running cluster can start.

Ray has no call for this: its autoscaler keeps its node types to itself. So a task on the head reads
the file that the autoscaler was started with.
"""

import os
from pathlib import Path

import psutil
import ray
import yaml

NodeTypes = list[tuple[dict[str, float], int]]
_ON_HEAD = {"node:__internal_head__": 0.001}
_OPTION = "--autoscaling-config="
_TIMEOUT_SECONDS = 600  # The head may first have to install the job's packages.


def startable() -> NodeTypes | None:
    """Each worker type's resources and largest count. None under KubeRay's autoscaler."""
    task = ray.remote(num_cpus=0, resources=_ON_HEAD)(_on_head)
    session = ray.get_runtime_context().get_session_name()
    types: NodeTypes | None = ray.get(task.remote(session), timeout=_TIMEOUT_SECONDS)
    return types


def _on_head(session: str) -> NodeTypes | None:
    # KubeRay turns Ray's monitor off when it runs the autoscaler, in another container.
    if "--no-monitor" in os.environ.get("KUBERAY_GEN_RAY_START_CMD", ""):
        return None
    for process in psutil.process_iter(["cmdline"]):
        arguments = process.info["cmdline"] or ()
        files = [each.removeprefix(_OPTION) for each in arguments if each.startswith(_OPTION)]
        if files and any(session in each for each in arguments):
            return worker_types(Path(files[0]).expanduser().read_text())
    return []


def worker_types(launcher_file: str) -> NodeTypes:
    """A list of machines has none: its nodes state no resources until they are up."""
    config = yaml.safe_load(launcher_file)
    limit = config.get("max_workers", 2)  # Ray's default.
    types = [
        (each["resources"], min(limit, each.get("max_workers", limit)))
        for name, each in config.get("available_node_types", {}).items()
        if name != config["head_node_type"]
    ]
    return [(resources, count) for resources, count in types if resources and count]
