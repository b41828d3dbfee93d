"""Handing a plan to Slurm, and asking after the job. `batch` is what the job runs."""

import os
import shutil
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import casa
import casa_cluster
import casa_tune
from casa.errors import InputError
from casa_cluster import ClusterJob, Unreachable
from casa_cluster.slurm import commands, snapshot
from casa_cluster.slurm.commands import Listing
from casa_cluster.slurm.request import Needs, Request, Script
from casa_tune.execution.resources import device_of
from casa_tune.remote.journal import Journal, log_path
from casa_tune.remote.work import new_job_id, work_key
from casa_tune.store import Store
from casa_tune.store.records import Plan
from casa_tune.store.submissions import SLURM, Submission, plan_path, submissions

READ_SECONDS, ASK_SECONDS = 0.5, 5.0
"""How often a follower reads the log, and how often it troubles Slurm."""
PACKAGES = [Path(package.__path__[0]) for package in (casa, casa_tune, casa_cluster)]

_WAITING = ("PENDING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SUSPENDED")
_RUNNING = ("CONFIGURING", "RUNNING", "COMPLETING", "RESIZING", "SIGNALING", "STAGE_OUT", "STOPPED")


def check_storage(location: str | None) -> None:
    if (location or os.environ.get("CASA_STORE", "")).startswith("s3://"):
        raise InputError(
            "with --slurm the store must be a folder on the disk that the nodes share, not an "
            "s3:// address: the job's code and output go there too"
        )


def needs_of(plan: Plan) -> Needs:
    by_device = {"cuda": 1, "cpu": 0, "auto": None if torch_has_gpus() else 0}
    gpus = plan.resources.get("gpu", by_device[device_of(plan)])
    return Needs(plan.resources.get("cpu", 1), gpus, plan.resources.get("memory", 0))


def torch_has_gpus() -> bool:
    """By the name of its build: loading torch is slow, and a login node has no GPU to ask."""
    return not version("torch").endswith("+cpu")


def preview(storage: Store, plan: Plan, request: Request) -> str:
    """The batch script. Writes nothing, and also works where there is no Slurm."""
    fitted = request.fitted(needs_of(plan), ask_slurm=bool(shutil.which("sbatch")))
    code = snapshot.location(PACKAGES, Path(storage.uri, "code"))
    return str(_script(storage, new_job_id(plan), fitted, code))


def earlier(storage: Store, plan: Plan, done: bool) -> Submission | None:
    """The job that is doing this plan, or that finished it if it is `done`."""
    work = work_key(storage, plan)
    same = [each for each in submissions(storage) if each.work == work and each.slurm_job]
    for each in reversed(same):
        if SlurmJob(storage, each.slurm_job or "").is_active(each.id):
            return each
    finished = (each for each in reversed(same) if Journal(storage, each.id).state == "finished")
    return next(finished, None) if done else None


def submit(storage: Store, plan: Plan, request: Request) -> Submission:
    """`request` leaves nothing open."""
    job_id = new_job_id(plan)
    script = _script(storage, job_id, request, snapshot.take(PACKAGES, Path(storage.uri, "code")))
    storage.write_json(plan_path(job_id), plan.to_json())
    submission = Submission(
        id=job_id,
        name=plan.name,
        address=SLURM + script.submit(),
        storage=storage.uri,
        created=time.time(),
        work=work_key(storage, plan),
    )
    submission.save(storage)
    return submission


def _script(storage: Store, job_id: str, request: Request, code: Path) -> Script:
    command = [sys.executable, "-m", "casa_tune.remote.batch", storage.uri, job_id]
    # The job has another working directory.
    models = os.environ.get("CASA_BODY_MODELS")
    variables = {"CASA_BODY_MODELS": str(Path(models).expanduser().resolve())} if models else {}
    return Script(job_id, request, Path(storage.uri, log_path(job_id)), code, command, variables)


class SlurmJob:
    """A job as Slurm lists it, and as its journal tells once Slurm has forgotten it."""

    def __init__(self, storage: Store, number: str) -> None:
        self._storage, self._number = storage, number

    def job(self, job_id: str) -> ClusterJob:
        try:
            listing, silence = self._listing(job_id), None
        except Unreachable as error:
            listing, silence = None, error
        if listing and listing.state in _WAITING:
            return ClusterJob(job_id, "waiting", _why_waiting(listing))
        if listing and listing.state in _RUNNING:
            return ClusterJob(job_id, "running")
        journal = Journal(self._storage, job_id)  # After Slurm's answer, or it could be stale.
        if journal.state:
            return ClusterJob(job_id, journal.state, journal.note)
        if listing is None:
            raise silence or Unreachable(
                f"Slurm no longer lists job {self._number}, which was killed or cancelled: "
                "submit again to continue"
            )
        if listing.state in ("CANCELLED", "COMPLETED"):  # A network disk may be late to show more.
            return ClusterJob(job_id, "cancelled" if listing.state == "CANCELLED" else "finished")
        return ClusterJob(job_id, "failed", self._why_failed(job_id, listing, journal))

    def is_active(self, job_id: str) -> bool:
        listing = self._listing(job_id)
        return listing is not None and listing.state in (*_WAITING, *_RUNNING)

    def stop(self, job_id: str) -> None:
        if not self.is_active(job_id):
            return
        commands.cancel(self._number)
        if not (journal := Journal(self._storage, job_id)).state:  # A waiting job notes nothing.
            journal.write("cancelled")

    def logs(self, job_id: str) -> str:
        return (self._storage.read(log_path(job_id)) or b"").decode(errors="replace")

    def follow(self, job_id: str, write: Callable[[str], object]) -> None:
        written, active, next_question = 0, True, 0.0
        while active:
            if time.monotonic() >= next_question:
                active, next_question = self.is_active(job_id), time.monotonic() + ASK_SECONDS
            log = self.logs(job_id)
            whole = log.rfind("\n") + 1 if active else len(log)
            write(log[written:whole])
            written = whole
            time.sleep(READ_SECONDS * active)

    def launch_error(self) -> None:
        """A job has its nodes from the start."""

    def _listing(self, job_id: str) -> Listing | None:
        listing = commands.show(self._number)
        # Slurm uses its numbers again, and another cluster has the same ones.
        return listing if listing and job_id in listing.output else None

    def _why_failed(self, job_id: str, listing: Listing, journal: Journal) -> str:
        ended = f"Slurm's job {self._number} ended as {listing.state}"
        if journal.starts:
            return f"{ended}: submit again to continue"
        if lines := self.logs(job_id).strip().splitlines():
            return f"{ended}: {lines[-1]}"
        return f"{ended} and wrote nothing: do the nodes mount {self._storage.uri}?"


def _why_waiting(listing: Listing) -> str:
    reason = listing.state.lower() if listing.reason == "None" else listing.reason
    note = f"Slurm's reason: {reason}"
    if listing.state == "PENDING" and listing.start[:1].isdigit():
        note += f"; it expects a start at {listing.start.replace('T', ' ')}"
    if listing.restarts:
        note += f"; requeued {listing.restarts} time{'s' * (listing.restarts > 1)}"
    return note
