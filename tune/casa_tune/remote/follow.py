"""Asking after a submitted job. Progress is counted in the storage, and outlives the cluster."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from casa.errors import InputError
from casa_cluster import ClusterJob, Unreachable
from casa_tune.remote.slurm_jobs import SlurmJob
from casa_tune.remote.work import plan_of
from casa_tune.store import Store, open_store
from casa_tune.store.search_log import SearchLog
from casa_tune.store.submissions import Submission, submissions
from casa_tune.tally import Tally, tally

POLL_SECONDS = 1.0


class Host(Protocol):
    """Where a job runs."""

    def job(self, job_id: str) -> ClusterJob: ...
    def stop(self, job_id: str) -> None: ...
    def logs(self, job_id: str) -> str: ...
    def follow(self, job_id: str, write: Callable[[str], object]) -> None: ...
    def launch_error(self) -> str | None: ...


def host(submission: Submission) -> Host:
    if submission.slurm_job:
        return SlurmJob(open_store(submission.storage), submission.slurm_job)
    from casa_cluster.jobs import Cluster  # loads Ray

    return Cluster(submission.address)


def cancel(submission: Submission, seconds: float) -> ClusterJob:
    """Stop the job, and wait while it saves its runs."""
    deadline, there = time.monotonic() + seconds, host(submission)
    there.stop(submission.id)
    while (job := there.job(submission.id)).active and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    return job


def find(home: Store, wanted: str | None, address: str | None) -> Submission:
    """The latest job with this id, spec name or Slurm number, or the latest of all.

    With an address, the cluster's own list serves too, for jobs that others submitted.
    """
    known = submissions(home)
    if address:
        from casa_cluster.jobs import Cluster
        from casa_tune.remote.ray_jobs import listed

        cluster = Cluster(address)
        sent = (each for each in known if wanted or each.address == cluster.address)
        forgotten = [replace(each, address=cluster.address) for each in sent if not each.slurm_job]
        known = forgotten + listed(cluster)
    for each in reversed(known):
        if wanted in (None, each.id, each.name, (each.slurm_job or each.id).partition(";")[0]):
            return each
    if not known:
        where = f"to {address}" if address else f"with the store {home.uri}"
        raise InputError(f"no job was submitted {where}: use `casa submit`, or give --address")
    latest = ", ".join(list(dict.fromkeys(each.id for each in reversed(known)))[:5])
    raise InputError(f"there is no job {wanted}; the latest are {latest}")


@dataclass(frozen=True)
class Status:
    submission: Submission
    state: str
    """The job's, or `unknown` where the cluster is out of reach or has been restarted."""
    note: str | None
    runs: Tally
    trials: dict[str, int] | None
    """A search's trials by state."""

    @property
    def failed(self) -> bool:
        return self.state == "failed" or bool(self.runs.failed or self.runs.diverged)


def status(submission: Submission) -> Status:
    try:
        there = host(submission)
        job = there.job(submission.id)
        state, note = job.state, there.launch_error() if job.state == "running" else job.note
    except Unreachable as error:
        state, note = "unknown", str(error)
    storage = open_store(submission.storage)
    plan, trials = plan_of(storage, submission.id), None
    if plan.search:
        states = [trial.state for trial in SearchLog(storage, plan.search).trials]
        trials = {each: states.count(each) for each in sorted(set(states))}
    return Status(submission, state, note, tally(storage, plan), trials)
