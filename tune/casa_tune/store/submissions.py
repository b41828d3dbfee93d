"""What is remembered of a submitted job, so that later commands need no address and no storage.

jobs/ID.json          in the user's own store: where the job went
submitted/ID.json     in the job's storage: its plan
submitted/ID.ready    written by the job once the cluster has passed the checks before training
submitted/ID.log      a Slurm job's output
submitted/ID.journal  a Slurm job's progress at each of its starts, and how it ended
code/DIGEST/          casa as it was when a Slurm job was submitted
"""

import os
import sys
from dataclasses import dataclass
from urllib.parse import quote

from casa_tune.store import Store, open_store
from casa_tune.store.records import Record

SLURM = "slurm:"


@dataclass(frozen=True, kw_only=True)
class Submission(Record):
    id: str
    name: str
    """The spec's."""
    address: str
    """The URL of Ray's dashboard, or `slurm:` and Slurm's number for the job."""
    storage: str
    created: float = 0.0
    work: str = ""
    """The same for two jobs that train the same runs."""

    @property
    def slurm_job(self) -> str | None:
        return self.address.removeprefix(SLURM) if self.address.startswith(SLURM) else None

    def save(self, store: Store) -> None:
        store.write_json(f"jobs/{quote(self.id, safe='')}.json", self.to_json())


def plan_path(job_id: str) -> str:
    return f"submitted/{job_id}.json"


def ready_path(job_id: str) -> str:
    return f"submitted/{job_id}.ready"


def submissions(store: Store) -> list[Submission]:
    """Oldest first."""
    documents = store.read_all_json(f"jobs/{name}" for name in store.sizes("jobs"))
    return sorted(map(Submission.from_json, filter(None, documents)), key=lambda each: each.created)


def store_for(location: str | None, name: str | None = None) -> str | None:
    """Where to read the results of a spec (or of any spec) when the user names no store.

    That is a job's storage, if submitting it was the last thing done with the spec in this folder.
    """
    if location or os.environ.get("CASA_STORE"):
        return location
    home = open_store()
    if name in home.plan_handles():
        return None
    names = (name, name.rpartition("@")[0]) if name else ()
    submitted = [each for each in submissions(home) if name is None or each.name in names]
    if not submitted or (latest := submitted[-1]).storage == home.uri:
        return None
    if any(plan.created > latest.created for plan in home.plans(name, skip_damaged=True)):
        return None
    print(f"Reading {latest.storage}, the storage of job {latest.id}.", file=sys.stderr)
    return latest.storage
