"""The Tune trial. It keeps no Tune checkpoint: restarted, it finds its runs' state in the store."""

import errno
import json
import os
import socket
import time
from collections import defaultdict
from functools import cache
from statistics import fmean
from typing import TYPE_CHECKING, Any

from ray import tune

from casa_cluster.processes import stay_deaf
from casa_tune.execution.preflight import storage_fault
from casa_tune.store import Store
from casa_tune.store.records import Job, Result
from casa_tune.trial.events import Ended, Tick

if TYPE_CHECKING:
    from casa.devices.helpers import Helpers

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


def encode_jobs(jobs: list[Job]) -> dict[str, str]:
    """A trial's config. As text, because Tune walks through and copies whatever is nested."""
    return {"jobs": json.dumps([job.to_json() for job in jobs])}


def decode_jobs(config: dict[str, Any]) -> list[Job]:
    return [Job.from_json(each) for each in json.loads(config["jobs"])]


class Trial(tune.Trainable):
    """Reports `events`; `fatal` where the whole sweep must stop; `score` and `percent` for ASHA."""

    def setup(self, config: dict[str, Any]) -> None:
        stay_deaf()
        if not config["gpu"]:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        # Beside a GPU, one thread takes the steps and the other cores go to helpers.
        threads = 1 if config["gpu"] else config["threads"]
        os.environ.update(config["environment"], OMP_NUM_THREADS=str(threads))
        # Only here: the driver imports this module too, and has no need of torch.
        import torch
        from threadpoolctl import threadpool_limits

        torch.set_num_threads(threads)
        threadpool_limits(threads)
        self.store = Store(config["store"])
        self._begin(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.events.close()
        self._begin(new_config)
        return True

    def _begin(self, config: dict[str, Any]) -> None:
        from casa_tune.trial.group import work

        self.prunable = config["prunable"]
        self.jobs = decode_jobs(config)
        self.fatal = storage_fault(self.store, config["probe"])
        if config["gpu"]:
            self.fatal = self.fatal or _gpu_fault(self.jobs)
        self.scores: dict[float, list[float]] = defaultdict(list)
        # A search's trial has a job for each fold. They keep in step, so that ASHA sees their mean.
        together = len(self.jobs) if self.prunable else config["together"]
        # A lone run would only wait for its helper.
        helped = config["gpu"] and len(self.jobs) > 1 and not (self.prunable or self.fatal)
        helpers = _helpers(config["threads"] - 1) if helped else None
        self.events = work(self.store, self.jobs, together, self.prunable, helpers)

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
        # Ray is about to kill this worker, which would leave their semaphores in /dev/shm.
        if _helpers.cache_info().currsize:
            _helpers(self.config["threads"] - 1).close()
            _helpers.cache_clear()


def _gpu_fault(jobs: list[Job]) -> str | None:
    """Ray counts a GPU that torch cannot use, and `auto` would then train on the CPU."""
    from casa.devices.gpu import gpu_fault

    if any(job.settings.get("train.device") != "cpu" for job in jobs) and (fault := gpu_fault()):
        return f"node {socket.gethostname()} was granted a GPU, but {fault}"
    return None


@cache
def _helpers(count: int) -> "Helpers":
    """They take seconds to start, so they serve every trial of this worker, and end with it."""
    from casa.devices.helpers import Helpers

    return Helpers(count)
