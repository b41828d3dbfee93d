"""Left to itself, Tune waits for ever once its last worker is gone."""

import json

import servers

from sweeps import casa, small_spec, wait_for


def test_a_job_with_no_worker_left_gives_up_and_says_why(laptop, tmp_path):
    spec = small_spec(tmp_path, "stranded", seeds=1, base={"train.steps": 100_000})
    with servers.RayCluster({"CASA_STALL_SECONDS": "45"}) as cluster:
        lose_node = cluster.add_node(num_cpus=1)
        laptop({"RAY_AUTH_TOKEN": cluster.token})
        casa("submit", spec, "--address", cluster.url, "--storage", tmp_path / "shared")
        wait_for(cluster.trials)
        lose_node()
        casa("logs", "--follow", status=1)
        found = json.loads(casa("status", "--json", status=1).out)
    assert (found["state"], found["failed"], found["left"]) == ("failed", 0, 1)
    assert "no node that is up has 1 CPU" in found["note"]
