"""Runs that share a device, from their checkpoints in the store to their results."""

import gc
import os
import socket
import time
import traceback
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import torch

from casa.aligner.baselines import baseline
from casa.config import Config, flatten
from casa.data.dataset import Dataset
from casa.errors import Diverged, InputError
from casa.training.code import current_code
from casa.training.initial import Initial
from casa.training.key import file_digests, training_key
from casa.training.loop import drive
from casa.training.run import Run
from casa_tune.store import HISTORY, LOG, RESUME, Store, result_path, run_path
from casa_tune.store.inputs import config_of
from casa_tune.store.records import Job, Result
from casa_tune.tally import record, unfinished
from casa_tune.trial.events import Tick
from casa_tune.trial.log import Log
from casa_tune.trial.outcome import assess, code_version
from casa_tune.trial.rescoring import rescored, source_of

CHECKPOINT_SECONDS = 30.0
LOADED_CODE = current_code()
"""What this process runs, whatever is edited later."""
Events = Generator[Tick | Result, None, None]


def work(store: Store, jobs: Sequence[Job], together: int, prunable: bool = False) -> Events:
    """`train_jobs` with its progress. Closing the generator checkpoints the runs in training.

    A `prunable` run is also checkpointed before each validation score that it reports.
    """
    waiting = deque(unfinished(store, list(jobs)))
    while waiting:
        taken = [waiting.popleft() for _ in range(min(together, len(waiting)))]
        group = _Group(store, prunable, alone=len(taken) == 1)
        yield from _logged(group.train(taken), group.log)
        if starved := group.starved:
            waiting.extendleft(reversed(starved))
            together = len(taken) // 2
            del group
            gc.collect()
            torch.cuda.empty_cache()


def _logged(events: Events, log: Log) -> Events:
    """Record what the runs print, and not what the caller does between their events."""
    with closing(events):
        while True:
            with log.recording():
                event = next(events, None)
            if event is None:
                return
            yield event


@lru_cache(maxsize=4)
def _dataset(location: str, digest: str) -> Dataset:
    return Store(location).dataset(digest)


@dataclass
class _Member:
    job: Job
    dataset: Dataset
    run: Run | None = None
    source: tuple[Result, bytes | None] | None = None
    started: float = field(default_factory=time.time)
    saved: float = field(default_factory=time.monotonic)
    entries_seen: int = 0


class _Group:
    """Runs that share the device."""

    def __init__(self, store: Store, prunable: bool, alone: bool) -> None:
        self.store, self.prunable, self.alone = store, prunable, alone
        self.interval = float(os.environ.get("CASA_CHECKPOINT_SECONDS", CHECKPOINT_SECONDS))
        self.training: dict[Run, _Member] = {}
        self.log = Log()
        self.starved: list[Job] = []
        """The jobs that ran out of memory, and may fit with fewer beside them."""

    def train(self, jobs: list[Job]) -> Events:
        try:
            for job in jobs:
                yield from self._begin(_Member(job, _dataset(self.store.uri, job.digest)))
            for run, error in self._drive():
                if error or run.done:
                    yield from self._end(self.training.pop(run), error)
                else:
                    yield self._tick(run)
        except GeneratorExit:
            for run in self.training:
                self._checkpoint(run)
            raise

    def _drive(self) -> Iterator[tuple[Run, BaseException | None]]:
        try:
            yield from drive(list(self.training))
        except Exception as error:
            yield from [(run, error) for run in self.training]

    def _begin(self, member: _Member) -> Events:
        job = member.job
        earlier = self.store.result(job.key)
        if earlier and earlier.state in ("failed", "pruned"):  # That no longer holds.
            self.store.delete(result_path(job.key))
        elif earlier and not unfinished(self.store, [job]):  # Another machine was faster.
            yield earlier
            return
        member.source = source_of(self.store, job)
        if job.baseline or member.source:
            yield from self._end(member, None)
            return
        state = self.store.read(run_path(job.key, RESUME))
        try:
            run = member.run = _resumed(job, config_of(self.store, job), member.dataset, state)
        except Exception as error:
            yield from self._end(member, error)
            return
        if run.done:
            yield from self._end(member, None)
            return
        self.training[run], member.entries_seen = member, len(run.history)
        yield Tick(job.key, run.steps_done, run.config.train.steps)

    def _tick(self, run: Run) -> Tick:
        member = self.training[run]
        fresh, member.entries_seen = run.history[member.entries_seen :], len(run.history)
        validated = any(f"val/{member.job.objective}" in entry for entry in fresh)
        if (validated and self.prunable) or time.monotonic() - member.saved >= self.interval:
            self._checkpoint(run)
        score = run.best_score if validated else None
        return Tick(member.job.key, run.steps_done, run.config.train.steps, score)

    def _checkpoint(self, run: Run) -> None:
        member = self.training[run]
        self.store.write(run_path(member.job.key, RESUME), run.state())
        if not member.job.replaces:
            self.store.write_json(run_path(member.job.key, HISTORY), run.history)
        member.saved = time.monotonic()

    def _end(self, member: _Member, error: BaseException | None) -> Events:
        job, run = member.job, member.run
        fields: dict[str, Any] = {"config": flatten(run.config)} if run else {}
        files: dict[str, bytes] = {}
        if error is None:
            try:
                fields, files = self._scored(member)
            except Exception as raised:
                error = raised
        if isinstance(error, torch.OutOfMemoryError) and not self.alone:
            self.starved.append(job)
            return
        if isinstance(error, torch.AcceleratorError):
            raise error  # The device is of no more use to this process.
        if run and not (error and job.replaces):
            self.store.write_json(run_path(job.key, HISTORY), run.history)
        if self.log.text:
            self.store.write(run_path(job.key, LOG), self.log.text.encode(errors="replace"))
        seconds, steps = time.time() - member.started, run.steps_done if run else 0
        fields = {"steps": steps, "seconds": seconds, "code": code_version()} | fields
        if run:
            fields["inputs"] = file_digests(run.config, run.dataset)
        result = Result.of(
            job,
            "diverged" if isinstance(error, Diverged) else "failed" if error else "finished",
            error=_describe(error) if error else None,
            traceback="".join(traceback.format_exception(error)) if error else None,
            **fields,
        )
        result = record(self.store, job, result, files)
        if result.state != "failed":
            self.store.delete(run_path(job.key, RESUME))
        yield result

    def _scored(self, member: _Member) -> tuple[dict[str, Any], dict[str, bytes]]:
        job, dataset = member.job, member.dataset
        if member.run:
            return assess(job, member.run.best(), dataset)
        _check_code(job)
        config = config_of(self.store, job)
        if member.source:
            return rescored(self.store, job, config, dataset, *member.source)
        model = baseline(job.baseline or "", dataset, config)
        model.seen = Initial(config, dataset).seen if config.initial else None
        return assess(job, model, dataset)


def _resumed(job: Job, config: Config, dataset: Dataset, state: bytes | None) -> Run:
    if job.reused:
        raise InputError(
            "the result that --reuse took is damaged: run without --reuse, or --retrain its arm"
        )
    _check_code(job)
    if not job.key.startswith(training_key(config, dataset, job.objective, LOADED_CODE)):
        raise InputError(
            f"node {socket.gethostname()} would train something else than was planned: "
            "its version of casa or its body-model files differ"
        )
    run = Run(dataset, config, job.objective)
    if state is None:
        return run
    with suppress(InputError):
        run.restore(state)
        return run
    # A damaged checkpoint: starting over gives the same result.
    return Run(dataset, config, job.objective)


def _check_code(job: Job) -> None:
    if job.code != list(LOADED_CODE):
        raise InputError(
            f"node {socket.gethostname()} runs another version of casa's code than was planned. "
            "If you have edited it since this process began, start again"
        )


def _describe(error: BaseException) -> str:
    expected = isinstance(error, Diverged | InputError)
    return str(error) if expected else f"{type(error).__name__}: {error}"
