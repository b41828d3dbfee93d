"""An unusable GPU, the self-check's verdicts, helpers, and what a table says of devices."""

import sys
from pathlib import Path

import pytest
import torch

import casa
import casa_tune
from casa.config import resolve
from casa.devices import gpu, self_check
from casa.errors import SettingError
from casa.training import placement
from casa_tune.plan import prepare
from casa_tune.store import open_store
from casa_tune.store.records import Result
from casa_tune.trial import train_jobs
from device_steps import small_run
from sweeps import small_spec

CUDA = torch.device("cuda", 0)
IDEAS = Path(casa.__file__).parents[1] / "ablations" / "ideas.py"


@pytest.fixture
def old_driver(monkeypatch):
    monkeypatch.setattr(gpu, "driver_version", lambda: "550.54")
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_a_gpu_that_torch_cannot_use_is_never_passed_over_in_silence(old_driver):
    cause = "driver is 550.54, and this torch is built for CUDA 13.0, which needs driver 580"
    with pytest.raises(SettingError, match=cause):
        gpu.choose_device("cuda")
    with pytest.warns(UserWarning, match=f"Training on the CPU, because .*{cause}"):
        assert gpu.choose_device("auto").type == "cpu"


@pytest.fixture
def check_that(monkeypatch, tmp_path):
    """Makes the check's process run a line of Python. Returns a count of its starts."""
    starts = tmp_path / "starts"
    starts.touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(self_check, "device_name", lambda _: "NVIDIA L4")
    monkeypatch.setattr(self_check, "verdicts", {})

    def runs(line):
        script = f"import os, sys; open({str(starts)!r}, 'a').write('x'); {line}"
        monkeypatch.setattr(self_check, "COMMAND", (sys.executable, "-S", "-c", script))
        return lambda: len(starts.read_text())

    return runs


def in_a_new_process(**options):
    self_check.verdicts.clear()
    return self_check.fast_step_fault(CUDA, **options)


@pytest.mark.parametrize(
    ("line", "fault", "kept"),
    [
        ("pass", None, True),
        ("print('Mismatch: far off'); sys.exit(1)", "Mismatch: far off", True),
        ("os.abort()", "the check ended with status -6", True),
        ("os.kill(os.getpid(), 9)", "the check ended with status -9", False),
        ("print('CUDA out of memory'); sys.exit(1)", "CUDA out of memory", False),
    ],
)
def test_a_verdict_is_kept_on_the_node_unless_it_may_pass(check_that, line, fault, kept):
    starts = check_that(
        f"import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); {line}"
    )
    assert in_a_new_process() == self_check.fast_step_fault(CUDA) == in_a_new_process() == fault
    assert starts() == (1 if kept else 2)


def test_other_code_another_gpu_and_the_doctor_check_anew(check_that, monkeypatch):
    starts = check_that("sys.exit('no C compiler')")
    assert in_a_new_process() == "no C compiler"
    check_that("pass")
    assert in_a_new_process(again=True) is in_a_new_process() is None
    for name in ("_source_digest", "device_name", "driver_version"):
        monkeypatch.setattr(self_check, name, lambda *_: "other")
        in_a_new_process()
    assert starts() == 5


def test_a_failed_check_or_a_wide_model_turns_the_kernels_off(check_that):
    starts, sampler = check_that("sys.exit('bad')"), small_run({}).sampler

    def chosen(width):
        config, fault = placement.with_safe_kernels(resolve({"model.width": width}), sampler, CUDA)
        return config.train.gpu_kernels, fault

    assert (chosen(512), starts()) == ((False, None), 0)
    with pytest.warns(UserWarning, match="Training eagerly.*bad"):
        assert chosen(60) == (False, "bad")
    self_check.verdicts[CUDA] = None
    assert chosen(60) == (True, None)


def test_helpers_change_no_bit_of_a_result(tmp_path):
    base = {"train.steps": 6, "train.validations": 2, "loss.cross_refreshes": 1}
    arms = {
        "plugin": {"model.encoder": "transformer", "transformer.heads": 2},
        "wild": {"train.lr": 1e12},
    }
    spec = small_spec(tmp_path, seeds=1, base=base, arms=arms, plugins=[str(IDEAS)])
    helped, alone = open_store(tmp_path / "helped"), open_store(tmp_path / "alone")
    plan, _ = prepare(spec, helped), prepare(spec, alone)
    jobs = [job for job in plan.jobs() if job.baseline in (None, "clock")]
    ended = train_jobs(helped, jobs, together=2, helpers=1)
    assert sorted(result.state for result in ended) == ["diverged", *["finished"] * 3]
    for wanted in train_jobs(alone, jobs):
        got = helped.result(wanted.key)
        assert (got.state, got.val, got.test, got.info) == (
            wanted.state, wanted.val, wanted.test, wanted.info,
        )  # fmt: skip
        assert got.files == wanted.files  # with the hash of each


def test_a_table_says_where_runs_were_eager_and_what_it_pairs(tmp_path):
    spec = small_spec(tmp_path, seeds=1, arms={"a": {"train.lr": 0.1}, "b": {"train.lr": 0.2}})
    store = open_store(tmp_path / "store")
    jobs = [job for job in prepare(spec, store).jobs() if not job.baseline]
    graph = {"device": "NVIDIA L4", "precision": "bfloat16", "step": "graph"}
    eager = graph | {"step": "eager", "fault": "no C compiler"}
    cpu = {"device": "CPU", "precision": "float32", "step": "eager"}

    def table(*hardware):
        scores = {split: {jobs[0].objective: 1.0} for split in ("val", "test")}
        for job, entries in zip(jobs, hardware, strict=True):
            store.save_result(Result.of(job, "finished", info={"hardware": entries}, **scores))
        return " ".join(str(casa_tune.report("small", store)).split())

    assert "NVIDIA" not in table([graph], [graph], [graph])
    said = table([graph], [eager], [cpu, graph])
    assert "1 run trained eagerly" in said and "NVIDIA L4 (no C compiler)" in said
    assert "(CPU in float32; NVIDIA L4 in bfloat16) are paired in: b." in said
