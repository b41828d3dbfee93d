"""Whether the fast step may be used on a GPU: it must first agree with the eager one there.

The comparison is `casa.doctor.fast_step`. It runs in a process of its own, because after a bad
kernel no CUDA call in that process works again. Its verdict is kept on the node.
"""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from hashlib import sha256
from importlib import metadata
from pathlib import Path

import torch
from filelock import FileLock

from casa.devices.gpu import device_name, driver_version
from casa.util.cache import cache_folder
from casa.util.whole_file import replacing

COMMAND = (sys.executable, "-P", "-m", "casa.doctor.fast_step")
SECONDS = 600
_STOPPED = {-signal.SIGINT, -signal.SIGTERM, -signal.SIGKILL, -signal.SIGHUP}

verdicts: dict[torch.device, str | None] = {}
"""What this process knows already."""


def fast_step_fault(device: torch.device, again: bool = False) -> str | None:
    """Why the fast step fails on the device, or None. `again` checks it anew."""
    if again or device not in verdicts:
        verdicts[device] = _of_this_node(device, again)
    return verdicts[device]


def installed(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _of_this_node(device: torch.device, again: bool) -> str | None:
    versions = _source_digest(), torch.__version__, installed("triton"), driver_version()
    subject = json.dumps([socket.gethostname(), device_name(device), *versions])
    path = cache_folder("gpu-checks") / f"{sha256(subject.encode()).hexdigest()[:24]}.json"
    with ExitStack() as stack:
        with suppress(OSError, ValueError, KeyError):  # without a cache, each process checks
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))  # others wait for the first
            if not again:
                return json.loads(path.read_bytes())["fault"]
        fault, lasting = _compare(device)
        if lasting:
            with suppress(OSError), replacing(path) as draft:
                draft.write_text(json.dumps({"of": subject, "fault": fault}))
        return fault


def _source_digest() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _compare(device: torch.device) -> tuple[str | None, bool]:
    """The fault, and whether a later check would find the same."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    try:
        ended = subprocess.run(
            [*COMMAND, str(device)],
            env=environment,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return f"the check did not end in {SECONDS} s", False
    if ended.returncode == 0:
        return None, True
    said = ended.stdout.strip() or ended.stderr.strip()
    if ended.returncode < 0 or not said:
        return f"the check ended with status {ended.returncode}", ended.returncode not in _STOPPED
    return said.splitlines()[-1], "out of memory" not in said
