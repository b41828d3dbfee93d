"""Real servers for the tests, each on a free loopback port and in a folder of its own."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import requests

from sweeps import wait_for

HOST = "127.0.0.1"
NO_OUTSIDE = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
}
FAKE_PROVIDER = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
FOREIGN = ("AWS_", "CASA_", "MLFLOW_", "RAY_", "SBATCH_", "SLURM", "SQUEUE_", "SRUN_")
"""Variables with which a developer's shell could point a test at real services."""


def free_port():
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


def answers(url):
    with suppress(requests.RequestException):
        return requests.get(url, timeout=10).status_code < 500
    return False


class Server:
    """Processes that carry one mark in their environment, by which they are all found and ended."""

    def __init__(self):
        self.mark, self.port = uuid.uuid4().hex, free_port()
        self.url = f"http://{HOST}:{self.port}"
        # Not under pytest's folder: socket paths must be short, and PostgreSQL is another user.
        self.folder = Path(tempfile.mkdtemp(prefix="casa-", dir="/tmp"))
        self.log = self.folder / "server.log"

    def spawn(self, command, env=(), **options):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(FOREIGN)}
        own = {"HOME": str(self.folder), "CASA_TEST_SERVER": self.mark, "SPT_NOENV": "1"}
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                list(map(str, command)),
                env=inherited | NO_OUTSIDE | own | dict(env),
                cwd=self.folder,
                **{"stdout": log, "stderr": log} | options,
            )
        return self.process

    def until(self, condition):
        def happened():
            assert self.process.poll() is None, self.log.read_text()
            return condition()

        wait_for(happened)

    def processes(self):
        return [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get("CASA_TEST_SERVER") == self.mark
        ]

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        while left := self.processes():
            kill(left)
        shutil.rmtree(self.folder, ignore_errors=True)


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=1)


class S3(Server):
    BUCKET = "casa-tests"

    def start(self):
        self.secret = secrets.token_hex(12)
        self.env = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.spawn([sys.executable, "-m", "moto.server", "--host", HOST, "--port", self.port])
        self.until(lambda: answers(self.url))
        requests.put(f"{self.url}/{self.BUCKET}", timeout=60).raise_for_status()


class Postgres(Server):
    def start(self):
        found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
        if not any(found):
            pytest.fail("PostgreSQL is not installed: run .ci/install-servers")
        programs = Path(next(filter(None, found))).resolve().parent
        prefix, user = self._not_root()
        setup = [programs / "initdb", "-D", "data", "-U", "casa", "-A", "trust", "-E", "UTF8"]
        assert self.spawn([*prefix, *setup, "--no-sync"], **user).wait() == 0, self.log.read_text()
        place = ["-h", HOST, "-p", str(self.port)]
        server = [programs / "postgres", "-D", "data", "-k", self.folder, "-F", *place]
        self.spawn([*prefix, *server], **user)
        self.until(lambda: subprocess.call([programs / "pg_isready", "-q", *place]) == 0)
        self.url = f"postgresql+psycopg2://casa@{HOST}:{self.port}/postgres"

    def _not_root(self):
        """PostgreSQL refuses to be root. Gives a prefix for its commands, and options for Popen."""
        if os.geteuid():
            return [], {}
        try:
            shutil.chown(self.folder, "nobody")
        except OSError:  # The root of a user namespace, which has no other user.
            return ["unshare", "--map-user=65534"], {}
        return [], {"user": "nobody"}

    def __exit__(self, *_):
        with suppress(AttributeError):
            self.process.send_signal(signal.SIGINT)  # A shutdown that frees its shared memory.
            self.process.wait()
        super().__exit__()


class Mlflow(Server):
    """A team's server, with a login."""

    def __init__(self, database):
        super().__init__()
        self.database, self.password = database, secrets.token_hex(12)
        self.login = {
            "MLFLOW_TRACKING_USERNAME": "admin",
            "MLFLOW_TRACKING_PASSWORD": self.password,
        }

    def start(self):
        (self.folder / "auth.ini").write_text(
            "[mlflow]\ndefault_permission = READ\ndatabase_uri = sqlite:///users.db\n"
            f"admin_username = admin\nadmin_password = {self.password}\n"
            "auth_cache_ttl_seconds = 3600\n"
        )
        command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", self.port]
        command += [
            "--workers",
            1,
            "--backend-store-uri",
            self.database,
            "--app-name",
            "basic-auth",
        ]
        env = {
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "MLFLOW_AUTH_CONFIG_PATH": "auth.ini",
            "MLFLOW_FLASK_SERVER_SECRET_KEY": secrets.token_hex(16),
        }
        self.spawn([*command, "--artifacts-destination", self.folder / "artifacts"], env)
        self.until(lambda: answers(f"{self.url}/health"))


class RayCluster(Server):
    """A head with the Jobs API and a token. Like the shipped one, it trains nothing itself."""

    def __init__(self, env=(), node_types=None, provider=FAKE_PROVIDER):
        super().__init__()
        self.env, self.node_types, self.provider = dict(env), node_types, provider
        self.token, self.gcs_port = secrets.token_hex(32), free_port()
        self.address = f"{HOST}:{self.gcs_port}"

    def start(self):
        # With this file in its home, Ray does not probe the clouds' metadata addresses.
        (self.folder / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        env = self.env | {"RAY_AUTH_TOKEN": self.token, "RAY_TMPDIR": str(self.folder)}
        env["XDG_CACHE_HOME"] = str(self.folder / "cache")
        env["PATH"] = os.defpath  # Jobs must find Ray's Python by themselves.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.spawn([sys.executable, Path(__file__).with_name("ray_nodes.py")], env, **pipes)
        self.add_node(
            num_cpus=0,
            gcs_server_port=self.gcs_port,
            include_dashboard=True,
            dashboard_host=HOST,
            dashboard_port=self.port,
            dashboard_agent_listen_port=free_port(),
            **(self._autoscaling() if self.node_types else {}),
        )
        self.until(lambda: answers(self.url))

    def _autoscaling(self):
        """Ray's real autoscaler, with its test provider, which starts nodes on this machine."""
        head = "f" * 51 + "00000"
        idle_head = {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0}
        steps = (
            "initialization",
            "setup",
            "head_setup",
            "worker_setup",
            "head_start_ray",
            "worker_start_ray",
        )
        config = {f"{step}_commands": [] for step in steps} | {
            "cluster_synced_files": [],
            "file_mounts": {},
            "cluster_name": "tests",
            "max_workers": 4,
            "provider": {
                "type": "external",  # `fake_multinode` needs a file that Ray's wheel lacks.
                "module": self.provider,
                "gcs_address": self.address,
                "head_node_id": head,
                "launch_multiple": True,
                "disable_node_updaters": True,
                "disable_launch_config_check": True,
            },
            "head_node_type": "ray.head.default",
            "available_node_types": {"ray.head.default": idle_head, **self.node_types},
        }
        (self.folder / "cluster.yaml").write_text(json.dumps(config))
        env = {"RAY_FAKE_CLUSTER": "1", "RAY_enable_autoscaler_v2": "1"}
        env |= {"RAY_CLOUD_INSTANCE_ID": head, "RAY_OVERRIDE_NODE_ID_FOR_TESTING": head}
        return {"autoscaling_config": str(self.folder / "cluster.yaml"), "env": env}

    def add_node(self, env=(), **options):
        """Gives a function that kills the node as a power cut would."""
        print(json.dumps(options | {"env": dict(env)}), file=self.process.stdin)
        answer = self.process.stdout.readline()
        assert answer, self.log.read_text()
        daemons = [psutil.Process(pid) for pid in json.loads(answer)]
        return lambda: kill([p for each in daemons for p in (each, *each.children(recursive=True))])

    def get(self, path):
        headers = {"Authorization": f"Bearer {self.token}"}
        response = requests.get(self.url + path, headers=headers, timeout=120)
        response.raise_for_status()
        return response.json()

    def listed(self, kind):
        """Ray's own account of its `nodes` or `actors`."""
        return self.get(f"/api/v0/{kind}?limit=1000&detail=1")["data"]["result"]["result"]

    def trials(self):
        """The Tune trials' workers that are alive."""
        actors = self.listed("actors")
        return [
            each for each in actors if each["class_name"] == "Trial" and each["state"] == "ALIVE"
        ]
