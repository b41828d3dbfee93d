"""One process's share of some jobs: it takes them as it has room, and others take the rest."""

from collections.abc import Sequence

from casa_tune.store import Store
from casa_tune.store.claims import Claim
from casa_tune.store.records import Job
from casa_tune.tally import unfinished


class Share:
    def __init__(self, store: Store, claim: Claim, jobs: Sequence[Job]) -> None:
        self.store, self.claim = store, claim
        self.left = {job.key: job for job in jobs}
        """Those that this process has neither taken nor found done."""

    def take(self, most: int) -> list[Job]:
        """The next jobs to do. Empty when others have all that are left."""
        while keys := self.claim.take(self.left, most):
            # Checked once they are held: another process may have finished them a moment ago.
            jobs = unfinished(self.store, [self.left.pop(key) for key in keys])
            if done := set(keys) - {job.key for job in jobs}:
                self.claim.release(done)
            if jobs:
                return jobs
        return []

    def release(self, jobs: Sequence[Job]) -> None:
        self.claim.release(job.key for job in jobs)
