"""`casa submit --slurm` against a real Slurm of two nodes."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import click
import pytest
from servers import kill
from slurm import Slurm

import casa as method
from casa.aligner import checkpoint
from casa_cluster.slurm import scratch
from casa_tune.plan import prepare
from casa_tune.store import RESUME, open_store, run_path
from casa_tune.trial import train_jobs
from sweeps import assert_mirrored, small_spec, wait_for

STEPS = 1000
PLUGIN = """
import json, os, pathlib, time
import casa

@casa.augmentation
def paced(poses, mask, skeleton):
    '''Says where it trains, and takes its time until it is told to hurry.'''
    folder = pathlib.Path(os.environ.get("PACED", "nowhere"))
    if folder.is_dir() and not (folder / "hurry").exists():
        names = ("SLURM_JOB_ID", "SLURM_RESTART_COUNT", "SLURMD_NODENAME", "CUDA_VISIBLE_DEVICES")
        with (folder / "steps").open("a") as steps:
            print(json.dumps([os.environ.get(name) for name in names]), file=steps)
        time.sleep(0.5)
    return poses * 0.9
"""


@pytest.fixture(scope="module")
def site():
    with Slurm() as slurm:
        yield slurm


@pytest.fixture
def slurm(site, shell, tmp_path):
    # No checkpoint is ever due, so each one that a test finds was saved on the way out.
    shell(
        {
            "PACED": tmp_path,
            "CASA_CHECKPOINT_SECONDS": 10**6,
            "CASA_STORE": tmp_path / "a 100% store",
        }
    )
    (tmp_path / "paced.py").write_text(PLUGIN)
    (tmp_path / "steps").touch()
    yield site
    site.reset()


def paced_spec(folder, name, steps=STEPS, **sections):
    base = {"train.steps": steps, "train.device": "cpu", "augment.paced": True}
    return small_spec(folder, name, base=base, plugins=["paced.py"], **sections)


class Job:
    def __init__(self, slurm, spec, *options, **how):
        self.slurm, self.spec, self.store = slurm, spec, open_store()
        self.submitted = slurm.casa("submit", spec, "--slurm", *options, **how)
        self.id = self.submitted.out.strip()
        self.number = self.status()["slurm_job"]
        self.keys = self.store.plan(spec.stem).keys

    def status(self, status=0):
        return json.loads(self.slurm.casa("status", self.id, "--json", status=status).out)

    def log(self):
        return (self.store.read(f"submitted/{self.id}.log") or b"").decode()

    def until(self, condition):
        def happened():
            assert self.slurm.state(self.number) in ("PENDING", "RUNNING"), self.log()
            return condition()

        wait_for(happened, pause=0.5)

    def trained_on(self, restarts=None):
        """The nodes and GPUs on which this allocation has done a few steps."""
        lines = self.spec.with_name("steps").read_text().splitlines()
        steps = [tuple(s[2:]) for s in map(json.loads, lines) if s[:2] == [self.number, restarts]]
        return {place for place in steps if steps.count(place) > 4}

    def saved_steps(self):
        states = [self.store.read(run_path(key, RESUME)) for key in self.keys]
        headers = [each and checkpoint.load("training state", each, "")[0] for each in states]
        return [each["steps_done"] if each else 0 for each in headers]

    def warn(self):
        """What Slurm sends when the time limit is near."""
        self.slurm.run("scancel", "--batch", "--signal=USR1", self.number)

    def ended(self):
        waiting = ("PENDING", "RUNNING", "COMPLETING")
        wait_for(lambda: self.slurm.state(self.number) not in waiting, pause=0.5)
        assert not self.slurm.of_job(self.number) and "Traceback" not in self.log(), self.log()
        return self.slurm.state(self.number)

    def folders(self):
        """Its folders on the nodes' own disks."""
        processes = self.slurm.of_job(self.number)
        found = {Path(each.info["environ"].get("TMPDIR", "")) for each in processes}
        return {each for each in found if each.name.startswith(scratch.PREFIX)}


def test_a_sweep_outlasts_edits_the_time_limit_preemption_and_lost_nodes(slurm, tmp_path, shell):
    spec = paced_spec(tmp_path, "grid")
    code = shutil.copytree(Path(method.__file__).parent, tmp_path / "code" / "casa")
    mine = {"PYTHONPATH": os.pathsep.join([str(code.parent), *sys.path])}
    options = ("--nodes", 2, "--cpus-per-node", 1, "--time", 60, "--sbatch=--begin=now+1hour")
    job = Job(slurm, spec, *options, env=mine)
    assert "waiting (Slurm's reason: " in slurm.casa("status").out
    wait_for(lambda: "BeginTime; it expects a start at" in job.status()["note"], pause=1)
    assert slurm.casa("submit", spec, "--slurm").out.strip() == job.id

    for edited in (code / "training" / "run.py", tmp_path / "paced.py"):
        edited.write_text("raise RuntimeError('edited while the job waited')\n")
    slurm.restart(job.number)
    job.until(lambda: job.trained_on() == {("n1", ""), ("n2", "")})
    folders = job.folders()
    slurm.run("scontrol", "update", f"JobId={job.number}", "EndTime=now+90")
    slurm.restart(job.number)
    assert "reached its time limit" in job.log() and not any(map(Path.exists, folders))
    first = job.saved_steps()
    assert min(first) > 0 and "requeued 1 time" in job.status()["note"]

    job.until(lambda: len(job.trained_on("1")) == 2)
    slurm.run("sbatch", "--partition=urgent", "--exclusive", "--nodes=2", "--wrap=true")
    wait_for(lambda: "preempted" in job.log())
    slurm.restart(job.number)
    assert all(after > before for before, after in zip(first, job.saved_steps(), strict=True))

    job.until(lambda: len(job.trained_on("2")) == 2)
    folders = job.folders()
    slurm.reboot(job.number, "n1")
    slurm.restart(job.number)

    job.until(lambda: len(job.trained_on("3")) == 2)
    assert not any(map(Path.exists, folders))
    kill(slurm.of_job(job.number, "n2"))  # Slurm takes minutes to notice such a loss.
    (tmp_path / "hurry").touch()
    log = slurm.casa("logs", "--follow").out
    assert job.ended() == "COMPLETED" and log == click.unstyle(job.log())
    assert "Lost the worker" in log and "2 finished" in log and "Allocation 5" not in log
    found = job.status()
    assert (found["state"], found["done"], found["left"]) == ("finished", 2, 0)

    (tmp_path / "paced.py").write_text(PLUGIN)
    undisturbed = open_store(tmp_path / "undisturbed")
    list(train_jobs(undisturbed, prepare(spec, undisturbed).jobs()))
    for key in job.keys:
        assert job.store.model(key) == undisturbed.model(key)
    assert_mirrored(job.store, "grid")
    assert "2 of 2 runs finished" in slurm.casa("report", "grid").out
    slurm.casa("promote", "grid", "--force")
    again = slurm.casa("submit", spec, "--slurm")
    assert again.out.strip() == job.id and "already finished" in again.err


def test_two_jobs_share_a_node_and_a_cancelled_one_stays_so(slurm, tmp_path):
    on_n1 = ("--sbatch=--nodelist=n1", "--sbatch=--mem=5G")
    # Two runs on a GPU have a helper process, which must not be left behind either.
    with_gpu = paced_spec(tmp_path, "gpu", resources={"gpu": 1})
    first = Job(slurm, with_gpu, *on_n1, "--cpus-per-node=2")
    without = paced_spec(tmp_path, "cpu", STEPS + 1, seeds=1)
    second = Job(slurm, without, *on_n1, "--cpus-per-node=1", "--sbatch=--no-requeue")
    first.until(lambda: first.trained_on() == {("n1", "0")})
    second.until(lambda: second.trained_on() == {("n1", "")})

    tokens, folders = set(), first.folders() | second.folders()
    for job, share in (
        (first, "CPU,2,GPU,1,memory,3271557120"),
        (second, "CPU,1,memory,3271557120"),
    ):
        processes = slurm.of_job(job.number)
        (raylet,) = (each for each in processes if each.name() == "raylet")
        (resources,) = (each for each in raylet.cmdline() if "static_resource_list" in each)
        assert share in resources.replace(".0", "")
        tokens.add(token := raylet.environ()["RAY_AUTH_TOKEN"])
        assert not any(token in " ".join(each.cmdline()) for each in processes)
        files = [each for each in tmp_path.rglob("*") if each.is_file()]
        assert not any(token.encode() in each.read_bytes() for each in files)
    # Slurm's own programs listen everywhere.
    sockets = slurm.run("ss", "--listening", "--tcp", "--numeric", "--processes", "--no-header")
    ours = [line for line in sockets.splitlines() if not re.search('"(slurm|srun)', line)]
    assert len(ours) > 4 and all("127.0.0.1" in line.split()[3] for line in ours), sockets
    assert len(tokens) == 2 and {each.stat().st_mode & 0o777 for each in folders} == {0o700}

    pids = [each.pid for each in slurm.of_job(first.number)]

    def in_shared_memory():
        return [path for pid in pids for path in Path("/dev/shm").glob(f"*-{pid}-*")]

    assert in_shared_memory()
    assert slurm.casa("cancel", first.number).out == f"{first.id}: cancelled\n"
    assert first.ended() == "CANCELLED" and max(first.saved_steps()) > 0
    assert not in_shared_memory() and "Lost" not in first.log()
    assert second.status()["state"] == "running" and "Lost" not in second.log()

    second.warn()
    assert second.ended() == "FAILED"
    note = second.status(status=1)["note"]
    assert "time limit, and Slurm did not requeue it" in note and "submit again" in note
    assert not any(map(Path.exists, folders)) and not (tmp_path / ".ray").exists()

    again = Job(slurm, with_gpu, *on_n1)
    again.until(lambda: "Allocation 1" in again.log())
    slurm.run("scancel", again.number)
    assert (again.ended(), again.status()["state"]) == ("CANCELLED", "cancelled")


def test_a_job_that_gets_nowhere_stops_after_two_allocations(slurm, tmp_path):
    job = Job(slurm, paced_spec(tmp_path, "futile", resources={"gpu": 1}))
    assert "1 node with 2 CPUs, 1 GPU" in job.submitted.err
    job.until(lambda: "Allocation 1" in job.log())
    job.warn()
    slurm.restart(job.number)
    job.until(lambda: "Allocation 2" in job.log())
    job.warn()
    assert job.ended() == "FAILED"
    assert "no new result and no later checkpoint" in job.status(status=1)["note"]


def test_what_slurm_refuses_is_said_at_once(slurm, tmp_path):
    for option, cause in (("--sbatch=-pnone", "partition"), ("--gpus-per-node=9", "9 GPUs")):
        refused = slurm.casa("submit", small_spec(tmp_path), "--slurm", option, status=2)
        assert cause in refused.err and len(refused.err.splitlines()) == 1
    assert not slurm.run("squeue", "--noheader")


def test_the_tasks_of_a_job_array_divide_the_runs(slurm, tmp_path):
    spec = paced_spec(tmp_path, "array", steps=400)
    run = shlex.join([sys.executable, "-m", "casa_tune", "run", str(spec)])
    array = slurm.run("sbatch", "--parsable", "--array=0-1", "--mem=4G", f"--wrap={run}")

    def tasks_in_training():
        tasks = [json.loads(line)[0] for line in (tmp_path / "steps").read_text().splitlines()]
        return {task for task in tasks if tasks.count(task) > 4}  # Planning tries the plugin too.

    wait_for(lambda: len(tasks_in_training()) == 2)
    (tmp_path / "hurry").touch()
    wait_for(lambda: not slurm.run("squeue", "--noheader"), pause=0.5)
    logs = [each.read_text() for each in tmp_path.glob(f"slurm-{array}_*.out")]
    assert slurm.state(array).split() == ["COMPLETED"] * 2, logs
    assert all("array: 2 finished" in log and "another `casa run`" in log for log in logs), logs
