"""The parts of `ray_cluster.yaml` that can run without a cloud."""

import json
import os
import sys
from pathlib import Path

import psutil
import servers
import yaml

from casa_cluster.templates import template
from casa_tune.store import open_store
from sweeps import Casa, assert_mirrored, casa, small_spec, wait_for

CONFIG = yaml.safe_load(template())


def test_gpu_workers_start_from_none(laptop, s3, storage, tmp_path):
    resources = CONFIG["available_node_types"]["gpu"]["resources"]
    node_types = {"gpu": {"resources": resources, "node_config": {}, "max_workers": 1}}
    with servers.RayCluster(s3.env, node_types) as cluster:
        laptop({"RAY_AUTH_TOKEN": cluster.token, "CASA_STORE": storage})
        spec = small_spec(tmp_path, "scaled", base={"train.device": "cpu"}, resources={"gpu": 1})
        assert len(cluster.listed("nodes")) == 1
        too_big = casa(
            "submit", spec, "--address", cluster.url, "--set", "resources.cpu=9", status=2
        )
        assert "8 CPU, 1 GPU" in too_big.err

        casa("submit", spec, "--address", cluster.url)
        casa("logs", "--follow")
        assert json.loads(casa("status", "--json").out)["done"] == 2
        assert sum("GPU" in node["resources_total"] for node in cluster.listed("nodes")) == 1

    # The head's MLflow has gone with it, and the laptop builds its own from the storage.
    port = servers.free_port()
    with Casa("ui", "--port", port) as ui:
        ui.until(lambda: servers.answers(f"http://{servers.HOST}:{port}/health"))
        assert_mirrored(open_store(storage), "scaled")


class HeadMlflow(servers.Server):
    def start(self):
        (command,) = (each for each in CONFIG["head_start_ray_commands"] if "mlflow server" in each)
        path = f"{Path(sys.executable).parent}:{os.defpath}"
        shell = ["bash", "-c", command.replace("5000", str(self.port))]
        assert self.spawn(shell, {"PATH": path}).wait() == 0
        wait_for(lambda: servers.answers(f"{self.url}/health"))


def test_the_heads_mlflow_listens_on_loopback_and_starts_once():
    with HeadMlflow() as server:
        first = set(server.processes())
        server.start()
        wait_for(lambda: set(server.processes()) <= first, 5)
        sockets = [each for process in first for each in process.net_connections()]
        listening = {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}
        assert listening == {(servers.HOST, server.port)}
