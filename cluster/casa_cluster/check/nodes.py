"""The provider and the node types. Ray's schema takes any key under `provider`, and any head."""

import ipaddress
from collections import Counter
from collections.abc import Iterable, Iterator

from casa_cluster.check.problems import Config, Problem, suggest

_REQUIRED = {
    "aws": ("region",),
    "gcp": ("region", "availability_zone"),
    "azure": ("location", "resource_group"),
    "local": ("head_ip", "worker_ips"),
    "aliyun": (),
    "vsphere": (),
    "external": ("module",),
}
_READ_BY_ALL = (
    "disable_launch_config_check",
    "foreground_node_launch",
    "worker_liveness_check",
    "use_external_head_ip",
)
# Beyond the schema's. The keys of the other providers are not known, so they are not checked.
_READ_BY = {
    "aws": ("aws_credentials", "key_pair"),
    "gcp": (),
    "azure": ("msi_name", "msi_resource_group", "subnet_mask", "unique_id"),
    "local": ("coordinator_address", "external_head_ip"),
}
_EXAMPLE_NETWORK = ipaddress.ip_network("192.0.2.0/24")  # Reserved for documentation.


def check_provider(config: Config, schema_keys: Iterable[str]) -> Iterator[Problem]:
    provider = config["provider"]
    kind = provider.get("type")
    if kind not in _REQUIRED:
        yield Problem(
            ("provider", "type"), f"no provider is called {kind}; {suggest(kind, _REQUIRED)}"
        )
        return
    if kind in _READ_BY:
        known = {*schema_keys, *_READ_BY_ALL, *_READ_BY[kind]}
        for key in (key for key in provider if key not in known):
            yield Problem(
                ("provider", key), f"Ray would ignore provider.{key}; {suggest(key, known)}"
            )
    for key in _REQUIRED[kind]:
        if key not in provider and "coordinator_address" not in provider:
            yield Problem(("provider",), f"the {kind} provider needs {key}")
    zones = provider.get("availability_zone", "").replace(",", " ").split()
    if strays := [zone for zone in zones if not zone.startswith(provider.get("region", ""))]:
        yield Problem(
            ("provider", "availability_zone"), f"{strays[0]} is not in {provider['region']}"
        )
    if kind == "local":
        yield from _check_machines(config)


def _check_machines(config: Config) -> Iterator[Problem]:
    provider = config["provider"]
    machines = [str(each) for each in (provider.get("head_ip"), *provider.get("worker_ips", ()))]
    for machine, count in Counter(machines).items():
        if count > 1:
            yield Problem(("provider", "worker_ips"), f"{machine} is listed twice")
    if {str(host) for host in _EXAMPLE_NETWORK} & set(machines):
        yield Problem(("provider",), "put your machines in place of the 192.0.2.x examples", False)
    if "ssh_user" not in config.get("auth", {}):
        yield Problem(("auth",), "a list of machines needs auth.ssh_user")


def check_node_types(config: Config) -> Iterator[Problem]:
    types, head = config.get("available_node_types"), config.get("head_node_type")
    if config["provider"].get("type") == "local":
        if types:
            yield Problem(("available_node_types",), "a list of machines takes no node types")
        return
    if not types:
        yield Problem((), "available_node_types is missing, so Ray would start small CPU machines")
        return
    if head not in types:
        yield Problem(
            ("head_node_type",), f"head_node_type {head} is no node type; {suggest(head, types)}"
        )
        return
    limit = config.get("max_workers", 2)  # Ray's default.
    workers = {name: each for name, each in types.items() if name != head}
    if sum(each.get("min_workers", 0) for each in types.values()) > limit:
        yield Problem(("max_workers",), f"the min_workers add up to more than max_workers, {limit}")
    for name, each in workers.items():
        place = ("available_node_types", name)
        most = each.get("max_workers", limit)
        if each.get("min_workers", 0) > most:
            yield Problem((*place, "min_workers"), f"{name} has more min_workers than max_workers")
        if most > limit:
            message = f"{name} can never have {most} workers: the cluster's max_workers is {limit}"
            yield Problem((*place, "max_workers"), message, False)
    if config["provider"].get("type") == "aws":
        yield from _check_roles(types, str(head))
    for name, each in types.items():
        for key in (key for key in each["resources"] if key in ("cpu", "gpu")):
            message = f"Ray would take {key} for a custom resource; write {key.upper()}"
            yield Problem(("available_node_types", name, "resources", key), message)
    can_start = limit > 0 and any(each.get("max_workers", limit) for each in workers.values())
    if types[head]["resources"].get("CPU") == 0 and not can_start:
        yield Problem(("max_workers",), "the head has no CPU for runs, and no worker can start")


def _check_roles(types: Config, head: str) -> Iterator[Problem]:
    """The role that `ray up` makes for a head that names none may use EC2 and S3, and no more."""
    remedy = (
        "make the roles of `casa cluster template --aws-roles`, and set IamInstanceProfile to "
        "{Name: casa-head} for the head and {Name: casa-worker} for the workers"
    )
    nodes = {name: each.get("node_config", {}) for name, each in types.items()}
    # A launch template may hold a role, and the file does not show it.
    has_role = {name for name in nodes if {"IamInstanceProfile", "LaunchTemplate"} & {*nodes[name]}}
    for name in (name for name in nodes if name != head):
        place = ("available_node_types", name, "node_config")
        needed = {}
        if "IamInstanceProfile" in nodes[name]:
            needed["IamInstanceProfile"] = "pass a role on"
        if str(nodes[name].get("ImageId")).startswith("resolve:ssm:"):
            needed["ImageId"] = "read SSM"
        if head not in has_role:
            for key, right in needed.items():
                cause = f"the head's default role may not {right}, so it cannot start {name}"
                yield Problem((*place, key), f"{cause}: {remedy}")
        if name not in has_role:
            message = f"{name} has no role, so it cannot reach an s3:// store: {remedy}"
            yield Problem(place, message, False)
