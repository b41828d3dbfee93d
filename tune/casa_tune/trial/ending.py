"""The end of a job: scoring it, and storing its result. A helper process can do all of it."""

import copyreg
import time
import traceback
from dataclasses import dataclass, field
from typing import Any

import torch

from casa.aligner.baselines import baseline
from casa.config import flatten
from casa.data.dataset import Dataset
from casa.errors import Diverged, InputError
from casa.training.initial import Initial
from casa.training.key import file_digests
from casa.training.snapshot import Snapshot
from casa_tune.store import HISTORY, LOG, RESUME, Store, run_path
from casa_tune.store.inputs import config_of
from casa_tune.store.records import Job, Result
from casa_tune.tally import record
from casa_tune.trial.log import Log
from casa_tune.trial.outcome import assess, code_version
from casa_tune.trial.rescoring import rescored

copyreg.pickle(Store, lambda store: (Store, (store.uri,)))


@dataclass
class Ending:
    store: Store
    job: Job
    dataset: Dataset
    started: float = field(default_factory=time.time)
    source: tuple[Result, bytes | None] | None = None
    """The result that it only scores again."""
    kept: Snapshot | None = None
    """The weights that its run kept. The rest is of that run too."""
    history: list[dict[str, float]] = field(default_factory=list)
    log: str = ""

    def finish(self) -> Result:
        """A fault of the device is raised, since it says nothing about the job."""
        log = Log()
        try:
            with log.recording():
                fields, files = self._scored()
        except (torch.OutOfMemoryError, torch.AcceleratorError):
            raise
        except Exception as error:
            self.log += log.text
            return self.fail(error)
        self.log += log.text
        return self._record(None, fields, files)

    def fail(self, error: Exception) -> Result:
        fields: dict[str, Any] = {}
        if self.kept:
            hardware = {"hardware": self.kept.info["hardware"]}
            fields = {"config": flatten(self.kept.config), "info": hardware}
        return self._record(error, fields, {})

    def _scored(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        job, dataset = self.job, self.dataset
        if self.kept:
            return assess(self.store, job, self.kept.model(), dataset)
        config = config_of(self.store, job)
        if self.source:
            return rescored(self.store, job, config, dataset, *self.source)
        model = baseline(job.baseline or "", dataset, config)
        model.seen = Initial(config, dataset).seen if config.initial else None
        return assess(self.store, job, model, dataset)

    def _record(
        self, error: Exception | None, fields: dict[str, Any], files: dict[str, bytes]
    ) -> Result:
        store, job, kept = self.store, self.job, self.kept
        if kept and not (error and job.replaces):
            store.write_json(run_path(job.key, HISTORY), self.history)
        if self.log:
            store.write(run_path(job.key, LOG), self.log.encode(errors="replace"))
        seconds, steps = time.time() - self.started, kept.step if kept else 0
        fields = {"steps": steps, "seconds": seconds, "code": code_version()} | fields
        if kept:
            fields["inputs"] = file_digests(kept.config, self.dataset)
        result = Result.of(
            job,
            "diverged" if isinstance(error, Diverged) else "failed" if error else "finished",
            error=_describe(error) if error else None,
            traceback="".join(traceback.format_exception(error)) if error else None,
            **fields,
        )
        result = record(store, job, result, files)
        if result.state != "failed":
            store.delete(run_path(job.key, RESUME))
        return result


def _describe(error: Exception) -> str:
    expected = isinstance(error, Diverged | InputError)
    return str(error) if expected else f"{type(error).__name__}: {error}"
