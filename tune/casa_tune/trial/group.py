"""Runs that share a device, from their checkpoints in the store to their results."""

import gc
import os
import socket
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import torch

from casa.aligner.baselines import baseline
from casa.config import flatten, resolve
from casa.data.dataset import Dataset
from casa.errors import Diverged, InputError
from casa.training.key import identity
from casa.training.loop import drive
from casa.training.run import Run
from casa_tune.store import HISTORY, RESUME, Store, result_path, run_path
from casa_tune.store.records import Job, Result, content_key
from casa_tune.tally import record, unfinished
from casa_tune.trial.events import Tick
from casa_tune.trial.outcome import assess, code_version

CHECKPOINT_SECONDS = 30.0
Events = Generator[Tick | Result, None, None]


def work(store: Store, jobs: Sequence[Job], together: int, prunable: bool = False) -> Events:
    """`train_jobs` with its progress. Closing the generator checkpoints the runs in training.

    A `prunable` run is also checkpointed before each validation score that it reports.
    """
    waiting = deque(unfinished(store, list(jobs)))
    while waiting:
        taken = [waiting.popleft() for _ in range(min(together, len(waiting)))]
        group = _Group(store, prunable, alone=len(taken) == 1)
        yield from group.train(taken)
        if starved := group.starved:
            waiting.extendleft(reversed(starved))
            together = len(taken) // 2
            del group
            gc.collect()
            torch.cuda.empty_cache()


@lru_cache(maxsize=4)
def _dataset(location: str, digest: str) -> Dataset:
    return Store(location).dataset(digest)


@dataclass
class _Member:
    job: Job
    dataset: Dataset
    run: Run | None = None
    started: float = field(default_factory=time.time)
    saved: float = field(default_factory=time.monotonic)
    entries_seen: int = 0


class _Group:
    """Runs that share the device."""

    def __init__(self, store: Store, prunable: bool, alone: bool) -> None:
        self.store, self.prunable, self.alone = store, prunable, alone
        self.interval = float(os.environ.get("CASA_CHECKPOINT_SECONDS", CHECKPOINT_SECONDS))
        self.training: dict[Run, _Member] = {}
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
        if job.baseline:
            yield from self._end(member, None)
            return
        state = self.store.read(run_path(job.key, RESUME))
        try:
            run = member.run = _resumed(job, member.dataset, state)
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
        self.store.write_json(run_path(member.job.key, HISTORY), run.history)
        member.saved = time.monotonic()

    def _end(self, member: _Member, error: BaseException | None) -> Events:
        job, run, dataset = member.job, member.run, member.dataset
        fields: dict[str, Any] = {"config": flatten(run.config)} if run else {}
        files: dict[str, bytes] = {}
        if error is None:
            try:
                config = resolve(job.settings)
                model = run.best() if run else baseline(job.baseline or "", dataset, config)
                fields, files = assess(job, model, dataset)
            except Exception as raised:
                error = raised
        if isinstance(error, torch.OutOfMemoryError) and not self.alone:
            self.starved.append(job)
            return
        if isinstance(error, torch.AcceleratorError):
            raise error  # The device is of no more use to this process.
        if run:
            self.store.write_json(run_path(job.key, HISTORY), run.history)
        result = Result.of(
            job,
            "diverged" if isinstance(error, Diverged) else "failed" if error else "finished",
            error=_describe(error) if error else None,
            steps=run.steps_done if run else 0,
            seconds=time.time() - member.started,
            code=code_version(),
            **fields,
        )
        result = record(self.store, job, result, files)
        if result.state != "failed":
            self.store.delete(run_path(job.key, RESUME))
        yield result


def _resumed(job: Job, dataset: Dataset, state: bytes | None) -> Run:
    run = Run(dataset, resolve(job.settings), job.objective)
    if content_key(identity(run.config, dataset, job.objective)) != job.key:
        raise InputError(
            f"node {socket.gethostname()} would train something else than was planned: "
            "its version of casa or its body-model files differ"
        )
    if state is None:
        return run
    with suppress(InputError):
        run.restore(state)
        return run
    # A damaged checkpoint: starting over gives the same result.
    return Run(dataset, resolve(job.settings), job.objective)


def _describe(error: BaseException) -> str:
    expected = isinstance(error, Diverged | InputError)
    return str(error) if expected else f"{type(error).__name__}: {error}"
