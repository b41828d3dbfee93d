"""Handing a plan to a cluster as a Ray job, and asking after it.

The code travels with the job. The plan and the data travel through the storage, so neither their
size nor a `.gitignore` matters. Progress is counted in the storage too, and outlives the cluster.
"""

import re
import secrets
import shlex
import time
from dataclasses import dataclass, replace

import casa
import casa_tune
from casa.errors import InputError
from casa_cluster import Unreachable
from casa_cluster.environment import PYTHON, runtime_env
from casa_cluster.jobs import Cluster, ClusterJob, jobs_address
from casa_tune.store import Store, open_store
from casa_tune.store.records import Plan, content_key
from casa_tune.store.search_log import SearchLog
from casa_tune.store.submissions import Submission, plan_path, ready_path, submissions
from casa_tune.tally import Tally, missing, tally

POLL_SECONDS = 0.5
_NAME, _STORAGE, _WORK = "casa.name", "casa.storage", "casa.work"


def submit(cluster: Cluster, storage: Store, plan: Plan) -> tuple[Submission, bool]:
    """The job for this plan, and whether it is new. One that does or did it is not repeated."""
    work = content_key(
        [storage.uri, plan.name, plan.keys, plan.baseline_keys, plan.search, plan.resources]
    )
    same = [job for job in cluster.jobs() if job.metadata.get(_WORK) == work]
    reusable = [job for job in same if job.active]
    if not reusable and not plan.search and not missing(storage, plan):
        reusable = [job for job in same if job.state == "finished"]
    if reusable:
        return _submission(cluster, reusable[-1]), False

    slug = "-".join(re.findall("[a-z0-9]+", plan.name.lower()))[:40] or "casa"
    job_id = f"{slug}-{secrets.token_hex(4)}"
    storage.write_json(plan_path(job_id), plan.to_json())
    command = f"exec {PYTHON} -m casa_tune.remote.job run {shlex.quote(storage.uri)} {job_id}"
    metadata = {_NAME: plan.name, _STORAGE: storage.uri, _WORK: work}
    cluster.submit(job_id, command, runtime_env([casa, casa_tune]), metadata)
    return _submission(cluster, ClusterJob(job_id, "starting", metadata)), True


def _submission(cluster: Cluster, job: ClusterJob) -> Submission:
    name, storage = job.metadata[_NAME], job.metadata[_STORAGE]
    return Submission(
        id=job.id, name=name, address=cluster.address, storage=storage, created=time.time()
    )


def wait_until_ready(cluster: Cluster, storage: Store, job_id: str, seconds: float) -> ClusterJob:
    """The job, once it has passed its checks or ended, or when the time is up."""
    deadline = time.monotonic() + seconds
    while (job := cluster.job(job_id)).active and time.monotonic() < deadline:
        if storage.size(ready_path(job_id)) is not None:
            break
        time.sleep(POLL_SECONDS)
    return job


def cancel(cluster: Cluster, job_id: str, seconds: float) -> ClusterJob:
    """Stop the job, and wait while it saves its runs."""
    deadline = time.monotonic() + seconds
    cluster.stop(job_id)
    while (job := cluster.job(job_id)).active and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    return job


def find(home: Store, wanted: str | None, address: str | None) -> Submission:
    """The latest job with this id or spec name, or the latest of all.

    With an address, the cluster's own list serves too, for jobs that others submitted.
    """
    known = submissions(home)
    if address:
        cluster = Cluster(address)
        listed = [_submission(cluster, job) for job in cluster.jobs() if _WORK in job.metadata]
        forgotten = [each for each in known if wanted or each.address == cluster.address]
        known = forgotten + listed
    matching = [each for each in known if wanted in (None, each.id, each.name)]
    if matching:
        return replace(matching[-1], address=jobs_address(address or matching[-1].address))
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
        cluster = Cluster(submission.address)
        job = cluster.job(submission.id)
        state, note = job.state, failure(job)
    except Unreachable as error:
        state, note = "unknown", str(error)
    storage = open_store(submission.storage)
    document = storage.read_json(plan_path(submission.id))
    if document is None:
        raise InputError(f"job {submission.id} is not in {storage.uri}: is that folder mounted?")
    plan, trials = Plan.from_json(document), None
    if plan.search:
        states = [trial.state for trial in SearchLog(storage, plan.search).trials]
        trials = {each: states.count(each) for each in sorted(set(states))}
        # Once the trials are over, the stored plan has the finalists.
        plan = next((each for each in storage.plans(plan.name) if each.id == plan.id), plan)
    return Status(submission, state, note, tally(storage, plan), trials)


def failure(job: ClusterJob) -> str | None:
    """Why a job failed, unless it ran to its end and its runs say why."""
    if job.state != "failed":
        return None
    lines = job.message.strip().splitlines() or ["Ray gives no reason"]
    if errors := [line for line in lines if re.match(r"[\w.]*Error: ", line)]:
        return errors[-1].removeprefix("Error: ")
    if job.exit_status is None:  # Ray could not start it, or lost it.
        return lines[0]
    return None if job.exit_status == 1 else f"it ended with status {job.exit_status}: {lines[-1]}"
