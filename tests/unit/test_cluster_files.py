"""`casa cluster check`, on the shipped launcher files and on mistakes made in them."""

import json
import re
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from packaging.requirements import Requirement

import casa
from casa_cluster import environment, node_types
from casa_cluster.launches import last_error
from casa_cluster.node_types import worker_types
from casa_cluster.templates import template
from casa_tune.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:ray")

AWS, OWN = template(), template("own-machines")
ROOT = Path(__file__).parents[2]


@pytest.fixture
def check(tmp_path):
    def run(text):
        path = tmp_path / "cluster.yaml"
        path.write_text(text)
        return CliRunner().invoke(main, ["cluster", "check", str(path)])

    return run


def test_the_shipped_files_pass(check):
    printed = CliRunner().invoke(main, ["cluster", "template"]).stdout
    for text in (printed, OWN.replace("192.0.2.", "10.0.0."), "\ufeff" + AWS.replace("\n", "\r\n")):
        result = check(text)
        assert (result.exit_code, result.stderr) == (0, "")


def test_rays_launcher_accepts_them():
    from ray.autoscaler._private.util import prepare_config, validate_config

    for text, workers in ((AWS, 8), (OWN, 2)):
        prepared = prepare_config(yaml.safe_load(text))
        validate_config(prepared)
        assert prepared["max_workers"] == workers
        startable = [({"CPU": 8, "GPU": 1}, 8)] if text is AWS else []
        assert worker_types(prepared) == worker_types(yaml.safe_load(text)) == startable


MISTAKES = [
    (AWS, "idle_timeout_minutes", "idle_timeout_mins", "did you mean idle_timeout_minutes"),
    (AWS, "min_workers: 0", "min_workers: none", "must be of type integer"),
    (AWS, "min_workers: 0", "min_worker: 0", "did you mean min_workers"),
    (AWS, "head_node_type: head", "head_node_type: haed", "did you mean head"),
    (AWS, "cache_stopped_nodes", "cache_stoped_nodes", "did you mean cache_stopped_nodes"),
    (AWS, "type: aws", "type: awss", "did you mean aws"),
    (AWS, "cache_stopped_nodes: false", "availability_zone: eu-west-1a", "not in us-west-2"),
    (AWS, "min_workers: 0", "min_workers: 9", "more min_workers than max_workers"),
    (AWS, "GPU: 1", "gpu: 1", "write GPU"),
    (AWS, "max_workers: 8\nup", "max_workers: 0\nup", "no worker can start"),
    (AWS, "auth_mode: token", "auth_mode: disabled", "could run code"),
    (AWS, "upscaling_speed: 8.0", "max_workers: 9", "given twice"),
    (AWS, "ray:2.61.0-py311-gpu", "ray:latest-gpu", "pin Ray to 2.61"),
    (AWS, "ray:2.61.0", "ray:2.40.0", "this is Ray 2.40.0"),
    (AWS, "default]==2.61.0", "default]", "pin Ray to 2.61"),
    (AWS, "--dashboard-host=127.0.0.1", "--dashboard-host 0.0.0.0", "dashboard would listen"),
    (AWS, "--host 127.0.0.1", "--host=0.0.0.0", "no login"),
    (AWS, "--port=6379", "--prot=6379", "No such option"),
    (AWS, "--port=6379", "--block", "never returns"),
    (AWS, " --autoscaling-config=~/ray_bootstrap_config.yaml", "", "needs --autoscaling-config"),
    (AWS, "--address=$RAY_HEAD_IP:6379", "", "needs --address"),
    (AWS, "export RAY_USAGE", "export AWS_SECRET_ACCESS_KEY=hunter2 RAY_USAGE", "credential"),
    (AWS, "URI=http://127", "URI=http://me:hunter2@127", "credential"),
    (
        AWS,
        "cache_stopped_nodes: false",
        "aws_credentials: {aws_secret_access_key: hunter2}",
        "cred",
    ),
    (OWN, "192.0.2.12", "192.0.2.10", "listed twice"),
    (OWN, "worker_ips", "workers_ips", "did you mean worker_ips"),
]


@pytest.mark.parametrize(("text", "old", "new", "message"), MISTAKES, ids=[m[3] for m in MISTAKES])
def test_a_mistake_is_named_with_its_line(check, text, old, new, message):
    assert text.count(old) == 1
    result = check(text.replace(old, new))
    found = re.search(rf"Error: \S+cluster.yaml, line (\d+): .*{message}", result.stderr)
    assert result.exit_code == 2 and found, result.stderr
    line = text[: text.index(old)].count("\n") + 1
    assert line - 5 <= int(found[1]) <= line  # A folded command is named by its first line.
    assert "hunter2" not in result.output


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OWN, "in place of the 192.0.2.x examples"),
        (AWS.replace("IamInstanceProfile: {Name: casa-w", "# "), "cannot reach an s3:// store"),
        (AWS.replace(" RAY_USAGE_STATS_REPORT_URL=", ""), "usage reports"),
        (AWS.replace("max_workers: 8\nup", "max_workers: 4\nup"), "can never have 8 workers"),
    ],
    ids=range(4),
)
def test_what_may_be_meant_is_a_warning(check, text, message):
    result = check(text)
    assert result.exit_code == 0 and re.match(f"Warning: .*{message}", result.stderr)


def test_rays_unsafe_defaults_are_refused(check):
    config = yaml.safe_load(AWS)
    for key in ("docker", "setup_commands", "head_start_ray_commands"):
        del config[key]
    result = check(yaml.safe_dump(config))
    assert "nightly" in result.stderr and "opens the dashboard" in result.stderr


@pytest.mark.parametrize(
    "text",
    ["", "[1]", "a: [", "name: a-spec", "cluster_name: a\nprovider: {}", "1: 2\nno: 2020-13-45"],
)
def test_other_files_get_a_message(check, text):
    result = check(text)
    assert result.exit_code == 2 and result.stderr.startswith("Error: ")


def test_a_head_that_could_start_no_worker_is_refused(check):
    result = check(AWS.replace("IamInstanceProfile: {Name: casa-head}", ""))
    assert result.exit_code == 2 and "--aws-roles" in result.stderr
    assert "may not pass a role on" in result.stderr and "may not read SSM" in result.stderr


def test_the_nodes_get_what_the_project_needs_in_the_tested_versions():
    def pins(text):
        return dict(re.findall(r"([\w.-]+)(?:\[.*?\])?==([\w.]+)", text.lower()))

    (command,) = yaml.safe_load(AWS)["setup_commands"]
    assert pins(command).items() <= pins((ROOT / "constraints.txt").read_text()).items()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    only_where_files_are_read = {"jsonschema", "openpyxl", "pyyaml"}
    for need in map(Requirement, project["dependencies"] + extras["s3"] + extras["body"]):
        if need.name.lower() not in only_where_files_are_read:
            assert pins(command).get(need.name, "0") in need.specifier, need

    assert yaml.safe_load(OWN)["setup_commands"] == [command]
    dockerfile = CliRunner().invoke(main, ["cluster", "template", "--dockerfile"]).stdout
    assert f"\nRUN {command}\n" in dockerfile.replace(" \\\n    ", " ")
    assert f"\nFROM rayproject/ray:{pins(command)['ray']}-" in dockerfile


def test_kuberays_gpu_workers_scale_from_zero_behind_a_token(monkeypatch):
    from ray.autoscaler._private.kuberay import node_provider

    printed = CliRunner().invoke(main, ["cluster", "template", "--kuberay"]).stdout
    cluster, policy = yaml.safe_load_all(printed)
    spec, head = cluster["spec"], cluster["spec"]["headGroupSpec"]
    assert spec["authOptions"] == {"mode": "token"} and spec["rayVersion"] == version("ray")
    assert (head["serviceType"], head["rayStartParams"]["dashboard-host"]) == (
        "ClusterIP",
        "127.0.0.1",
    )
    assert policy["spec"]["ingress"] == [{"from": [{"podSelector": policy["spec"]["podSelector"]}]}]
    assert [(each["replicas"], each["minReplicas"]) for each in spec["workerGroupSpecs"]] == [
        (0, 0)
    ]

    # A job on its head learns of the workers through the code of Ray's own autoscaler.
    monkeypatch.setenv("KUBERAY_GEN_RAY_START_CMD", "ray start --head --no-monitor")
    monkeypatch.setenv("RAY_CLUSTER_NAME", "casa")
    assert node_types._on_head("session") is None  # An older KubeRay names no namespace.
    monkeypatch.setenv("RAY_CLUSTER_NAMESPACE", "lab")
    cluster["metadata"]["namespace"] = "lab"
    api = {"rayclusters/casa": cluster}
    monkeypatch.setattr(node_provider, "KubernetesHttpApiClient", lambda namespace: api)
    assert node_types._on_head("session") == [({"CPU": 7, "GPU": 1, "memory": 24 * 2**30}, 8)]


def test_a_launch_error_holds_until_that_type_is_launched():
    first = "Failed to launch 2 node(s) of type big.gpu. (Quota): It is 0.\n"
    second = (
        "INFO node_provider.py:530 -- Failed to launch 1 nodes of type gpu: Node Launch Exception "
        "(Unauthorized): Not you. Encoded authorization failure message: AbC-123\n"
    )
    assert last_error(first + second).endswith("a gpu worker: (Unauthorized): Not you.")
    launched = first + second + "Launched 1 nodes of type gpu.\n"
    assert last_error(launched).endswith("a big.gpu worker: (Quota): It is 0.")
    assert last_error(launched + "Launching 2 nodes, type big.gpu.") is None


def test_no_credential_travels_with_a_job(monkeypatch):
    for name in ("AWS_SECRET_ACCESS_KEY", "MLFLOW_TRACKING_PASSWORD", "RAY_AUTH_TOKEN"):
        monkeypatch.setenv(name, "hunter2")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9000")
    for uri in (
        "https://me:hunter2@127.0.0.1",
        "http://127.0.0.1/?key=hunter2",
        "sqlite:///hunter2",
    ):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        shipped = json.dumps(environment.runtime_env([casa]))
        assert "hunter2" not in shipped and "127.0.0.1:9000" in shipped


def test_a_nodes_own_variables_win(monkeypatch):
    monkeypatch.setenv("AWS_REGION", "laptop")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:1")
    node = environment.runtime_env([casa])["env_vars"] | {"AWS_REGION": "node"}
    monkeypatch.setattr(environment.os, "environ", node)
    environment.prepare_process()
    assert (node["AWS_REGION"], node["MLFLOW_TRACKING_URI"]) == ("node", "http://127.0.0.1:1")
