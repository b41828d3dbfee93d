"""What a file would expose: open ports, credentials and usage reports."""

import re
from collections.abc import Iterator

from casa_cluster.check.problems import Config, Problem, commands, values

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_LISTENERS = {
    "Ray's dashboard": re.compile(r"""--dashboard-host[= ]+["']?([^\s;"']+)"""),
    "MLflow, which has no login,": re.compile(
        r"""mlflow (?:server|ui)\b[^;&|]*?\s(?:--host|-h)[= ]+["']?([^\s;"']+)"""
    ),
}
_SECRET_NAME = r"(?:secret\w*|password|token|private_key)"
_SECRET_KEY = re.compile(rf"(?!ssh_)\w*{_SECRET_NAME}", re.IGNORECASE)
_SECRET_TEXT = re.compile(
    rf"""{_SECRET_NAME}=["']?[^\s$"';`]|://[^/\s:@]+:[^/\s@$]+@""", re.IGNORECASE
)


def check_exposure(config: Config) -> Iterator[Problem]:
    danger = "anyone who reaches the cluster could run code on it"
    if config.get("auth_mode") == "disabled":
        yield Problem(("auth_mode",), f"{danger}: set auth_mode to token")
    for place, command in commands(config):
        if re.search(r"""RAY_AUTH_MODE=["']?disabled""", command):
            yield Problem(place, f"{danger}: remove RAY_AUTH_MODE")
        for server, pattern in _LISTENERS.items():
            for host in pattern.findall(command):
                if host not in _LOOPBACK:
                    message = f"{server} would listen on {host}: use 127.0.0.1 and forward the port"
                    yield Problem(place, message)
    text = "\n".join(command for _, command in commands(config))
    switched_off = re.search(r"--disable-usage-stats|RAY_USAGE_STATS_ENABLED=0", text)
    if not switched_off or "RAY_USAGE_STATS_REPORT_URL=" not in text:
        message = (
            "the head would send usage reports: start it with --disable-usage-stats "
            "and an empty RAY_USAGE_STATS_REPORT_URL"
        )
        yield Problem(("head_start_ray_commands",), message, False)


def check_credentials(config: Config) -> Iterator[Problem]:
    for place, value in values(config):
        named = isinstance(value, str) and _SECRET_KEY.fullmatch(str(place[-1]))
        if (named and place[0] != "file_mounts") or _SECRET_TEXT.search(str(value)):
            message = (
                "this holds a credential, and Ray prints the file's commands and copies it to "
                "the head: use an instance role, or a file named in file_mounts"
            )
            yield Problem(place, message)
