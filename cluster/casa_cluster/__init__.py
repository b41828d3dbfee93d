"""Ray clusters: `check` validates a launcher file, and `jobs` talks to a head's Jobs API.

Nothing here knows of specs or stores; `casa_tune.submit` joins the two.
"""

from pathlib import Path


class ClusterError(Exception):
    """The cluster refused a request, or its address is wrong. The message says what to do."""


class Unreachable(ClusterError):
    """Nothing answers at the address, or it is no longer the cluster that had the job."""


def template(own_machines: bool = False) -> Path:
    """A shipped launcher file: for AWS, or for a list of machines."""
    package = Path(__file__).resolve().parent
    if own_machines:
        return package / "own_machines.yaml"
    in_wheel = package / "ray_cluster.yaml"
    return in_wheel if in_wheel.is_file() else package.parents[1] / "ray_cluster.yaml"
