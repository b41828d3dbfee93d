"""What travels with a job: the code, and the few variables that hold no secret.

Ray shows a job's environment to everyone who can open the dashboard, and writes it to its logs. So
credentials never travel: each node has its own.
"""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

PYTHON = '"${CASA_PYTHON:-python}"'
"""For an entrypoint: the interpreter that the cluster's Ray runs on, which may not be on PATH."""
STOP_SECONDS = 60
"""A cancelled job has this long to save its runs. Ray's default is 3."""

SHARED_CODE = "CASA_SHARED_CODE"
"""Set where every node imports the same copy of the code from a shared disk."""

_DEFAULTS = "CASA_SUBMITTED_DEFAULTS"
_PLAIN = ("AWS_REGION", "AWS_DEFAULT_REGION", "CASA_BODY_MODELS")
_ADDRESSES = ("MLFLOW_TRACKING_URI", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3")


def runtime_env(packages: Iterable[ModuleType]) -> dict[str, Any]:
    """A Ray runtime environment with these packages, as they are on this machine."""
    folders = [package.__path__[0] for package in packages] + [str(Path(__file__).parent)]
    defaults = {name: os.environ[name] for name in _PLAIN if os.environ.get(name)}
    for name in _ADDRESSES:
        if is_plain_url(os.environ.get(name, "")):
            defaults[name] = os.environ[name]
    hook = f"{__name__}.{prepare_process.__name__}"
    return {
        "py_modules": folders,
        "excludes": ["__pycache__"],
        "env_vars": {
            _DEFAULTS: json.dumps(defaults),
            "RAY_JOB_STOP_WAIT_TIME_S": str(STOP_SECONDS),
            # Ray sets this only once the driver is up, too late for the process that starts it.
            "__RAY_WORKER_PROCESS_SETUP_HOOK_ENV_VAR": hook,
        },
        "worker_process_setup_hook": hook,
    }


def has_code() -> bool:
    """Whether this process is part of a job, whose nodes have its code already."""
    return SHARED_CODE in os.environ or "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def prepare_process() -> None:
    """Ray calls this in each of the job's processes. A node's own variables win."""
    for name, value in json.loads(os.environ.get(_DEFAULTS, "{}")).items():
        os.environ.setdefault(name, value)
    os.environ["CASA_PYTHON"] = sys.executable


def is_plain_url(text: str) -> bool:
    """Whether this is an http(s) address with no part in which a credential could hide."""
    try:
        url = urlsplit(text)
        _ = url.port
    except ValueError:
        return False
    return url.scheme in ("http", "https") and bool(url.hostname) and not set(text) & set("@?#")
