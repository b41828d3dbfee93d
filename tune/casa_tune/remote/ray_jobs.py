"""Handing a plan to a running Ray cluster, through its Jobs API. The code travels with the job."""

import shlex
import time

import casa
import casa_tune
from casa_cluster import ClusterJob
from casa_cluster.environment import PYTHON, runtime_env
from casa_cluster.jobs import Cluster
from casa_tune.remote.work import new_job_id, work_key
from casa_tune.store import Store
from casa_tune.store.records import Plan
from casa_tune.store.submissions import Submission, plan_path, ready_path
from casa_tune.tally import missing

POLL_SECONDS = 0.5
_NAME, _STORAGE, _WORK = "casa.name", "casa.storage", "casa.work"


def submit(cluster: Cluster, storage: Store, plan: Plan) -> tuple[Submission, bool]:
    """The job for this plan, and whether it is new. One that does or did it is not repeated."""
    work = work_key(storage, plan)
    same = [job for job in cluster.jobs() if job.metadata.get(_WORK) == work]
    reusable = [job for job in same if job.active]
    if not reusable and not plan.search and not missing(storage, plan):
        reusable = [job for job in same if job.state == "finished"]
    if reusable:
        return _submission(cluster, reusable[-1]), False

    job_id = new_job_id(plan)
    storage.write_json(plan_path(job_id), plan.to_json())
    command = f"exec {PYTHON} -m casa_tune.remote.job run {shlex.quote(storage.uri)} {job_id}"
    metadata = {_NAME: plan.name, _STORAGE: storage.uri, _WORK: work}
    cluster.submit(job_id, command, runtime_env([casa, casa_tune]), metadata)
    return _submission(cluster, ClusterJob(job_id, "starting", metadata=metadata)), True


def listed(cluster: Cluster) -> list[Submission]:
    """The jobs that anyone has submitted there with casa, oldest first."""
    return [_submission(cluster, job) for job in cluster.jobs() if _WORK in job.metadata]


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
