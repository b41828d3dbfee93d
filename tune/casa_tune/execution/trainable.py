"""The Tune trial. It keeps no Tune checkpoint: restarted, it finds its runs' state in the store."""

import errno
import json
import os
import time
from collections import defaultdict
from statistics import fmean
from typing import Any

from ray import tune

from casa_tune.execution.preflight import storage_fault
from casa_tune.store import Store
from casa_tune.store.records import Job, Result
from casa_tune.trial.events import Ended, Tick

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


def encode_jobs(jobs: list[Job]) -> dict[str, str]:
    """A trial's config. As text, because Tune walks through and copies whatever is nested."""
    return {"jobs": json.dumps([job.to_json() for job in jobs])}


def decode_jobs(config: dict[str, Any]) -> list[Job]:
    return [Job.from_json(each) for each in json.loads(config["jobs"])]


class Trial(tune.Trainable):
    """Reports `events`; `fatal` where the whole sweep must stop; `score` and `percent` for ASHA."""

    def setup(self, config: dict[str, Any]) -> None:
        if not config["gpu"]:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        os.environ.update(config["environment"], OMP_NUM_THREADS=str(config["threads"]))
        # Only here: the driver imports this module too, and has no need of torch.
        import torch
        from threadpoolctl import threadpool_limits

        torch.set_num_threads(config["threads"])
        threadpool_limits(config["threads"])
        self.store = Store(config["store"])
        self._begin(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self._begin(new_config)
        return True

    def _begin(self, config: dict[str, Any]) -> None:
        from casa_tune.trial.group import work

        self.fatal = storage_fault(self.store, config["probe"])
        self.prunable = config["prunable"]
        self.jobs = decode_jobs(config)
        self.scores: dict[float, list[float]] = defaultdict(list)
        # A search's trial has a job for each fold. They keep in step, so that ASHA sees their mean.
        together = len(self.jobs) if self.prunable else config["together"]
        self.events = work(self.store, self.jobs, together, self.prunable)

    def step(self) -> dict[str, Any]:
        events: list[Tick | Ended] = []
        deadline = time.monotonic() + self.config["report_seconds"]
        try:
            for event in () if self.fatal else self.events:
                if isinstance(event, Result):
                    events.append(Ended(event.key, event.state, event.score, event.error))
                    continue
                events.append(event)
                if self.prunable and event.score is not None:
                    percent = 100 * event.step / event.steps
                    (scores := self.scores[percent]).append(event.score)
                    if len(scores) == len(self.jobs):
                        return {"events": events, "score": fmean(scores), "percent": percent}
                if time.monotonic() > deadline:
                    return {"events": events}
        except OSError as error:
            if error.errno not in DISK_FULL:
                raise
            self.fatal = f"the disk is full ({error.filename}): free some space"
        return {"events": events, "fatal": self.fatal, "done": True}

    def cleanup(self) -> None:
        self.events.close()
