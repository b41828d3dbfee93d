"""The parts of a Slurm job that need no Slurm. tests/cluster/test_slurm.py runs real ones."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest
from click.testing import CliRunner

from casa_cluster import ClusterError, Unreachable
from casa_cluster.slurm import commands, scratch, snapshot
from casa_cluster.slurm.allocation import Stop, why
from casa_cluster.slurm.commands import Listing
from casa_cluster.slurm.request import Needs, Request
from casa_cluster.slurm.share import MIB, Share, allotted
from casa_tune.cli import main
from casa_tune.plan import prepare
from casa_tune.remote import slurm_jobs
from casa_tune.remote.journal import Journal
from casa_tune.remote.slurm_jobs import SlurmJob
from casa_tune.remote.work import progress
from casa_tune.store import open_store
from casa_tune.store.records import Result
from casa_tune.trial.group import work
from sweeps import small_spec

RUNNING = Listing(
    "RUNNING", "None", 0, "2027-01-01T10:00:00", "2027-01-01T12:00:00", False, "a-1.log"
)


@pytest.fixture
def submit(tmp_path, monkeypatch):
    """On a machine without Slurm."""
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("CASA_STORE", str(tmp_path / "50% of 'my' store"))
    spec = small_spec(tmp_path)
    return lambda *options: CliRunner().invoke(main, ["submit", str(spec), *options])


def test_a_dry_run_prints_the_script_and_writes_nothing(submit, tmp_path):
    options = ["--nodes=3", "--gpus-per-node=2", "--time=1-12", "--sbatch=-p gpu"]
    script = submit("--slurm", "--dry-run", *options, "--sbatch", "--comment='a #b'").stdout
    wanted = ["--nodes=3", "--cpus-per-task=16", "--gres=gpu:2", "--time=1-12", "-p gpu"]
    assert {f"#SBATCH {each}" for each in (*wanted, '"--comment=a #b"')} < {*script.splitlines()}
    assert f'"--output={tmp_path}/50%% of' in script
    printing = script.replace("\nexec ", "\nprintf '%s\\n' ")
    words = subprocess.check_output(["/bin/bash", "-c", printing], text=True).splitlines()
    assert words[:4] == [sys.executable, "-m", "casa_tune.remote.batch", os.environ["CASA_STORE"]]
    assert not os.path.lexists(os.environ["CASA_STORE"])


def test_a_gpu_is_asked_for_unless_torch_cannot_use_it(submit, monkeypatch):
    for build, asks in (("2.13.0", True), ("2.13.0+cpu", False)):
        monkeypatch.setattr(slurm_jobs, "version", {"torch": build}.get)
        assert ("--gres=gpu:1" in submit("--slurm", "--dry-run").stdout) == asks


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "either --slurm, or the --address"),
        ("--slurm --address=http://127.0.0.1:1", "either --slurm"),
        ("--address=http://127.0.0.1:1 --gpus-per-node=0", "--gpus-per-node goes with --slurm"),
        ("--slurm", "no sbatch on this machine"),
        ("--slurm --storage=s3://bucket/casa", "must be a folder"),
        ("--slurm --time=2h", "as in 4:00:00"),
        ("--slurm --sbatch=partition=gpu", "as in --sbatch=--partition=gpu"),
        ("--slurm --sbatch=--array=0-3", "put `casa run` in its script"),
        ("--slurm --sbatch=-N4", "casa's own --nodes"),
        ("--slurm --sbatch=--comment='a", "quote is not closed"),
        ("--slurm --gpus-per-node=1 --sbatch=--gres=gpu:a100:1", "either with --gpus-per-node"),
        ("--slurm --gpus-per-node=0 --set=train.device=cuda", "needs 1 GPU"),
        ("--slurm --cpus-per-node=2 --set=resources.cpu=4", "--cpus-per-node is 2"),
    ],
)
def test_bad_options_are_named(submit, options, message):
    result = submit(*options.split())
    assert result.exit_code == 2 and message in result.stderr, result.output


@pytest.mark.parametrize(
    ("refused", "request_", "needs", "fitted"),
    [
        ((), Request(), Needs(), "1 node with 8 CPUs, 1 GPU, 16.1 GiB"),
        ((), Request(), Needs(12, 0, 64), "1 node with 12 CPUs, 66.0 GiB"),
        ((), Request(extra=("--gres=gpu:a100:2", "--mem=9G")), Needs(), "1 node with 16 CPUs"),
        (("--gres", "--cpus-per-task=8"), Request(2), Needs(), "2 nodes with 4 CPUs, 7.8 GiB"),
        (("--mem",), Request(gpus=4), Needs(), "1 node with 32 CPUs, 4 GPUs"),
        (("--gres",), Request(), Needs(gpus=0.5), None),
    ],
)
def test_a_job_asks_for_the_most_that_the_site_accepts(
    monkeypatch, refused, request_, needs, fitted
):
    def sbatch(*words, script):
        if any(word.startswith(refused) for word in words):
            raise ClusterError("not here")

    monkeypatch.setattr(commands, "run", sbatch)
    if fitted:
        assert str(request_.fitted(needs)) == fitted
    else:
        with pytest.raises(ClusterError, match=r"not here.*1 GPU"):
            request_.fitted(needs)


def test_a_short_job_is_not_warned_as_it_starts():
    for time, seconds in {
        "2": 30,
        "2:00": 30,
        "0:04:00": 60,
        "2:00:00": 90,
        "0-1": 90,
        "0": 90,
    }.items():
        assert [f"--signal=B:USR1@{seconds}"] in Request(time=time).options()


def test_a_job_submitted_from_a_job_inherits_none_of_its_resources(monkeypatch):
    for name in ("SLURM_JOB_ID", "SLURM_MEM_PER_CPU", "CUDA_VISIBLE_DEVICES", "SLURM_CONF"):
        monkeypatch.setenv(name, "outer")
    passed = [line for line in commands.run("env").splitlines() if line.endswith("=outer")]
    assert passed == ["SLURM_CONF=outer"]


def test_a_node_takes_what_it_was_given():
    task = {"SLURM_CPUS_ON_NODE": "64", "SLURM_CPUS_PER_TASK": "4", "SLURM_MEM_PER_NODE": "0"}
    assert allotted(task | {"SLURM_MEM_PER_CPU": "3000"}) == Share(4, 0, 10_000 * MIB)
    gpus = {"SLURM_STEP_GPUS": "2,5", "SLURM_MEM_PER_GPU": "9000"}
    assert allotted(task | gpus) == Share(4, 2, 16_000 * MIB)


def test_slurms_listing_tells_why_a_job_must_stop():
    ending, grace = replace(RUNNING, state="COMPLETING"), replace(RUNNING, preempted=True)
    over = replace(ending, preempted=True)
    cases = [
        (RUNNING, None, True, Stop.TIME),
        (replace(ending, reason="TimeLimit"), None, False, Stop.TIME),
        (grace, None, False, Stop.PREEMPTED),
        (over, grace, False, Stop.PREEMPTED),
        (replace(ending, restarts=1), None, False, Stop.REQUEUED),
        (replace(ending, reason="NodeDown"), None, False, Stop.NODE_LOST),
        (ending, None, False, Stop.CANCELLED),
        (ending, RUNNING, True, Stop.CANCELLED),  # while it saved its runs
        (replace(over, end="2027-01-01T11:59:00"), grace, False, Stop.CANCELLED),
        (RUNNING, None, False, Stop.CANCELLED),  # scancel --signal=TERM
    ]
    assert [why(now, before, 0, warned) for now, before, warned, _ in cases] == [
        c[3] for c in cases
    ]


def test_a_later_checkpoint_or_a_new_result_is_progress_and_a_failure_is_none(tmp_path):
    store = open_store(tmp_path / "store")
    plan = prepare(small_spec(tmp_path, base={"train.steps": 1000}), store)
    *_, first, second = plan.jobs()
    journal = Journal(store, "job")
    for _ in range(2):
        assert not journal.is_futile(progress(store, plan))
        journal.begin(progress(store, plan))
    store.save_result(Result.of(second, "failed"))
    assert Journal(store, "job").is_futile(progress(store, plan))

    events = work(store, [first], 1)
    next(tick for tick in events if tick.step)
    events.close()
    assert not journal.is_futile(saved := progress(store, plan))
    store.save_result(Result.of(first, "finished"))
    assert progress(store, plan) > saved


def test_a_job_that_slurm_has_forgotten_or_renumbered_is_known_by_its_journal(
    tmp_path, monkeypatch
):
    store = open_store(tmp_path)
    job = SlurmJob(store, "7")
    monkeypatch.setattr(commands, "show", lambda _: replace(RUNNING, state="FAILED"))
    assert "do the nodes mount" in job.job("a-1").note

    monkeypatch.setattr(commands, "show", lambda _: replace(RUNNING, output="a-strangers.log"))
    monkeypatch.setattr(commands, "cancel", pytest.fail)
    job.stop("a-1")
    with pytest.raises(Unreachable, match="no longer lists"):
        job.job("a-1")
    Journal(store, "a-1").write("finished")
    assert job.job("a-1").state == "finished"


def test_a_copy_of_the_code_stays_as_it_was_and_is_shared(tmp_path):
    (package := tmp_path / "package").mkdir()
    (package / "module.py").write_text("one")
    (package / ".#module.py").symlink_to("an editor's lock")
    first = snapshot.take([package], tmp_path / "code")
    (package / "__pycache__").mkdir()
    (package / "__pycache__" / "module.pyc").touch()
    assert snapshot.take([package], tmp_path / "code") == first
    (package / "module.py").write_text("two")
    second = snapshot.take([package], tmp_path / "code")
    assert [(each / "package/module.py").read_text() for each in (first, second)] == ["one", "two"]
    assert {*(tmp_path / "code").iterdir()} == {first, second}


def test_a_killed_jobs_folder_is_removed_and_a_running_ones_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "ROOT", tmp_path)
    with scratch.scratch() as running:
        (tmp_path / f"{scratch.PREFIX}killed" / "logs").mkdir(parents=True)
        with scratch.scratch() as new:
            assert {*tmp_path.iterdir()} == {running, new}
    assert not [*tmp_path.iterdir()]
