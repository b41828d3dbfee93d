"""What the nodes install and start. To Ray's schema, a command is any text."""

import re
import shlex
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import click
from ray.scripts.scripts import start

from casa_cluster.check.problems import Config, Problem, commands, values

_RAY_START = re.compile(r"\bray start\b([^;&|<>\n]*)")
_RAY_INSTALL = re.compile(
    r"""pip3? install\b[^;&|]*?[\s"']ray(?:\[[\w, ]*\])?(?:==([\w.]+)|[^\w-]|$)"""
)
_RAY_IMAGE = re.compile(r"rayproject/ray(?:-ml)?(?::(\d+\.\d+\.\d+))?")


def check_start_commands(config: Config) -> Iterator[Problem]:
    for role in ("head", "worker"):
        key = f"{role}_start_ray_commands"
        if key not in config:
            if role == "head" and config["provider"].get("type") != "local":
                yield Problem((), f"{key} is missing, and Ray's default opens the dashboard to all")
            continue
        calls = [
            ((key, index), arguments)
            for index, command in enumerate(config[key])
            for arguments in _RAY_START.findall(command.replace("\\\n", " "))
        ]
        if not calls:
            yield Problem((key,), f"{key} has no `ray start`", False)
        for place, arguments in calls:
            for message in _start_mistakes(role, arguments):
                yield Problem(place, f"`ray start` {message}")


def _start_mistakes(role: str, arguments: str) -> Iterator[str]:
    try:  # Ray's own parser, which starts nothing.
        options: dict[str, Any] = start.make_parser(click.Context(start)).parse_args(
            shlex.split(arguments)
        )[0]
    except (click.UsageError, ValueError) as error:
        cause = error.format_message() if isinstance(error, click.UsageError) else error
        yield f"would fail: {cause}"
        return
    given = {name for name, value in options.items() if isinstance(value, str | bool)}
    needed = ("head", "autoscaling_config") if role == "head" else ("address",)
    for name in needed:
        if name not in given:
            yield f"on the {role} needs --{name.replace('_', '-')}"
    if "block" in given:
        yield "with --block never returns, so `ray up` would hang"


def check_versions(config: Config) -> Iterator[Problem]:
    """Every node must run the Ray that this casa was built for."""
    found = [
        (place, match[1])
        for place, value in values(config)
        if str(place[-1]).endswith("image") and (match := _RAY_IMAGE.match(str(value)))
    ]
    found += [
        (place, pin) for place, text in commands(config) for pin in _RAY_INSTALL.findall(text)
    ]
    ours = version("ray")
    for place, pinned in found:
        if not pinned:
            yield Problem(place, f"pin Ray to {ours}: a node that starts later may get another")
        elif pinned.split(".")[:2] != ours.split(".")[:2]:
            yield Problem(place, f"this is Ray {pinned}, and casa runs on {ours}")
    if "setup_commands" not in config and config["provider"].get("type") != "local" and not found:
        yield Problem((), "setup_commands is missing, and Ray's default installs a nightly build")
