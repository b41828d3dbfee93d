"""A lean MLflow server on loopback, for `casa ui`."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import psutil

from casa.errors import InputError
from casa_tune.store import Store
from casa_tune.tracking.client import DEFAULTS, artifact_address, redacted, tracking_uri

HOST = "127.0.0.1"
START_SECONDS = 180


def check_port(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise InputError(f"cannot use port {port} ({cause}): choose another with --port") from None


@contextmanager
def serving(store: Store, port: int) -> Iterator[subprocess.Popen[bytes]]:
    """The server, answering. It has no authentication, so it listens on loopback only."""
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port)]
    command += ["--workers", "1", "--artifacts-destination", artifact_address(store)]
    command += ["--app-name", "casa"]
    settings = {
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # Else 16 processes and 2.5 GB.
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(store),  # Not an argument, which `ps` would show.
    }
    with tempfile.TemporaryFile() as log, tempfile.TemporaryDirectory() as folder:
        _declare_app(Path(folder))
        settings["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, os.getenv("PYTHONPATH")]))
        env = DEFAULTS | os.environ | settings
        server = subprocess.Popen(command, env=env, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _answers(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    last_line = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                    raise OSError(redacted(f"the MLflow server did not start: {last_line}"))
                time.sleep(0.2)
            yield server
        finally:
            _end(server.pid)


def _declare_app(folder: Path) -> None:
    """MLflow finds an app by its entry point. This one is there for this server alone."""
    (package := folder / "casa_ui-0.dist-info").mkdir()
    (package / "METADATA").write_text("Name: casa-ui\nVersion: 0\n")
    points = "[mlflow.app]\ncasa = casa_tune.tracking.entrance:create_app\n"
    (package / "entry_points.txt").write_text(points)


def _answers(port: int) -> bool:
    connection = HTTPConnection(HOST, port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


def _end(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        for process in psutil.wait_procs(family, timeout=10)[1]:
            process.kill()
