"""Handing a plan's jobs to Tune a few at a time, so that several drivers divide them."""

import math
import time
from typing import Any

from ray.tune.search import Searcher

from casa_tune.execution.supervisor import Supervisor
from casa_tune.execution.trainable import encode_jobs
from casa_tune.store.claims import Claim
from casa_tune.store.records import Job
from casa_tune.trial.share import Share

RECOUNT_SECONDS = 5


class Batches(Searcher):
    """Takes the jobs in order, the baselines first, as Tune asks for them."""

    def __init__(self, jobs: list[Job], claim: Claim, supervisor: Supervisor) -> None:
        super().__init__()
        self._claim, self._supervisor = claim, supervisor
        kinds = [[job for job in jobs if bool(job.baseline) == kind] for kind in (True, False)]
        self._shares = [(Share(supervisor.store, claim, each), len(each)) for each in kinds]
        self._out: dict[str, list[Job]] = {}
        self._company, self._counted = 0, -math.inf
        self.handed_out: list[Job] = []

    def suggest(self, trial_id: str) -> Any:
        try:
            return self._next(trial_id)
        except OSError as error:
            self._supervisor.verdict = self._supervisor.verdict or error
            return self.FINISHED

    def _next(self, trial_id: str) -> dict[str, str] | str | None:
        grant = self._supervisor.grant
        if time.monotonic() - self._counted > RECOUNT_SECONDS:
            self._company, self._counted = self._claim.company(), time.monotonic()
        if self._company and len(self._out) >= grant.slots:
            return None  # Tune would queue more here, while another driver could train them.
        for share, total in self._shares:
            # As many runs to a trial as it may take, but not so many that a slot stays empty.
            size = min(grant.jobs, math.ceil(total / grant.slots / (1 + self._company)))
            if share.left and (jobs := share.take(size)):
                self._out[trial_id] = jobs
                self.handed_out += jobs
                return encode_jobs(jobs)
        return self.FINISHED

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        self._claim.release(job.key for job in self._out.pop(trial_id, ()))
