"""The self-check's comparison and `casa doctor`, on the stand-ins of `fake_cuda`."""

import json

import pytest
import torch
from click.testing import CliRunner

import fake_cuda
from casa.devices import self_check
from casa.doctor import checks, compare, fast_step, throughput
from casa.training import run
from casa_tune.cli import main

CPU = torch.device("cpu")
TINY = {"model.depth": 1, "model.timeline": False, "train.cpu_kernels": False}


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(self_check, "verdicts", {})
    monkeypatch.setattr(checks, "MOST_CORES", 1)
    monkeypatch.setattr(checks, "TIMED", TINY | {"train.steps": 4, "train.batch_size": 2})
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture
def recordable(gpu, monkeypatch):
    monkeypatch.setattr(compare, "_STEPS", compare._STEPS | TINY)
    monkeypatch.setattr(checks, "_SHORT", checks._SHORT | TINY)


def doctor():
    ended = CliRunner().invoke(main, ["doctor", "--json"])
    report = json.loads(ended.stdout)
    assert report["ok"] == (ended.exit_code == 0)
    return ended.exit_code, {each["check"]: each for each in report["checks"]}


def test_the_comparison_passes_a_sound_graph(recordable, gpu):
    assert fast_step.main("cpu") == 0
    assert gpu.captures > len(fast_step.RECIPES) and not gpu.graphs


@pytest.mark.parametrize("lost", ["threshold_backward", "index_copy_", "lerp_"])
def test_the_comparison_catches_an_operation_that_a_replay_loses(
    recordable, lost, monkeypatch, capsys
):
    replay = fake_cuda.Graph.replay

    def faulty(graph):
        graph.calls = [call for call in graph.calls if call[0].overloadpacket.__name__ != lost]
        replay(graph)

    monkeypatch.setattr(fake_cuda.Graph, "replay", faulty)
    assert fast_step.main("cpu") == 1
    assert capsys.readouterr().out.startswith("Mismatch: robust in float32 differs by loss")


def test_the_real_process_reports_its_fault_in_one_line():
    fault, _ = self_check._compare(torch.device("cuda", 99))
    assert fault.startswith("SettingError: ") and "\n" not in fault


def test_a_machine_without_a_gpu_is_healthy(monkeypatch):
    monkeypatch.setattr(checks, "driver_version", lambda: None)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    status, found = doctor()
    assert status == 0, found
    assert found["GPU"]["state"] == "skipped" and found["CPU: speed"]["value"] > 0


@pytest.mark.parametrize("fault", [None, "Mismatch: a bad kernel"])
def test_the_gpus_checks_run_in_order(recordable, fault, monkeypatch):
    for module in (checks, run):
        monkeypatch.setattr(module, "choose_device", lambda _: CPU)
    monkeypatch.setattr(checks, "gpu_fault", lambda: None)
    monkeypatch.setattr(throughput, "_score", lambda _: None)  # slow, and done in the test above
    monkeypatch.setattr(self_check, "_compare", lambda _: (fault, False))
    found = {each.check: each for each in checks._with_a_gpu(cores=1)}
    failed = [name for name, each in found.items() if each.state != "ok"]
    assert failed == (["GPU: fast step against the eager one"] if fault else []), found
    assert ("GPU: exact resume, fast" in found) == (fault is None)
    assert found["GPU: speed"].value > 0
