"""What Ray's processes inherit when casa starts them, on one machine or in a Slurm job."""

import os
import signal
import site
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

NO_REPORTS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": ""}
OBJECT_STORE_BYTES = 100 * 2**20
"""Little travels through Ray: data and results go through the store."""


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def children_deaf_to(*signals: int) -> Iterator[None]:
    """For signals that reach every process at once, though some must live to save their runs."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def stay_deaf() -> None:
    """In a worker that was started deaf to SIGTERM: starting a pool of processes would undo it."""
    if signal.SIGTERM in signal.pthread_sigmask(signal.SIG_BLOCK, []):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)


def no_cloud_probe(folder: Path) -> dict[str, str]:
    """Variables that make this folder a home in which a head probes no cloud's metadata address."""
    (folder / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    return {"HOME": str(folder), "PYTHONUSERBASE": site.getuserbase()}
