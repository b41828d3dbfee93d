"""Why the autoscaler cannot start a worker.

Only its log has the cloud's answer: `ray status` and the dashboard say no more than `LaunchFailed`.
"""

import re

LOG, LINES = "monitor.log", 5000

# The first and the second version of the autoscaler word it differently.
_FAILED = re.compile(r"Failed to launch \S+ node\(?s\)? of type (\S+?)[.:] (.+)")
_LAUNCHED = re.compile(r"Launched \d+ nodes of type (\S+)\.|Launching \d+ nodes, type (\S+)\.")
_ENCODED = re.compile(r" Encoded authorization failure message: \S+")


def last_error(log: str) -> str | None:
    """The latest failure of a worker type that has not been launched since."""
    errors: dict[str, str] = {}
    for line in log.splitlines():
        if failed := _FAILED.search(line):
            errors.pop(failed[1], None)
            errors[failed[1]] = _ENCODED.sub("", failed[2]).removeprefix("Node Launch Exception ")
        elif launched := _LAUNCHED.search(line):
            errors.pop(launched[1] or launched[2], None)
    if not errors:
        return None
    kind, cause = errors.popitem()
    return f"the autoscaler cannot start a {kind} worker: {cause.strip()}"
