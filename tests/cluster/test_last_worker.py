"""Left to itself, Tune waits for ever once its last worker is gone and no other can start."""

import json
import os
import sys

import servers

from sweeps import casa, small_spec, wait_for

REFUSAL = "the autoscaler cannot start a cpu worker: (VcpuLimitExceeded): Your quota is 0."


def status(**expected):
    return json.loads(casa("status", "--json", **expected).out)


def test_a_job_with_no_worker_left_says_why_and_gives_up(laptop, tmp_path):
    spec = small_spec(tmp_path, "stranded", seeds=1, base={"train.steps": 100_000})
    env = {"CASA_STALL_SECONDS": "60", "PYTHONPATH": os.pathsep.join(sys.path)}
    node_types = {"cpu": {"resources": {"CPU": 1}, "node_config": {}, "max_workers": 1}}
    with servers.RayCluster(env, node_types, "refusing_provider.RefusingProvider") as cluster:
        lose_node = cluster.add_node(num_cpus=1)
        laptop({"RAY_AUTH_TOKEN": cluster.token})
        casa("submit", spec, "--address", cluster.url, "--storage", tmp_path / "shared")
        wait_for(cluster.trials)
        assert status()["note"] is None
        lose_node()
        assert wait_for(lambda: status()["note"], pause=2) == REFUSAL
        casa("logs", "--follow", status=1)
        found = status(status=1)
    assert (found["state"], found["failed"], found["left"]) == ("failed", 0, 1)
    assert f"no node that is up has 1 CPU, and {REFUSAL}" in found["note"]
