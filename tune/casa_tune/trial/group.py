"""Runs that share a device, from their checkpoints in the store to their results."""

import gc
import os
import socket
import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial

import torch

from casa.data.dataset import Dataset
from casa.devices.helpers import Helpers
from casa.errors import InputError
from casa.training.code import current_code
from casa.training.cuda_engine import STREAMS
from casa.training.key import training_key
from casa.training.loop import Turns
from casa.training.run import Run
from casa_tune.store import HISTORY, RESUME, Store, result_path, run_path
from casa_tune.store.inputs import config_of
from casa_tune.store.records import Job, Result
from casa_tune.tally import unfinished
from casa_tune.trial.ending import Ending
from casa_tune.trial.events import Tick
from casa_tune.trial.log import Log
from casa_tune.trial.rescoring import source_of

CHECKPOINT_SECONDS = 30.0
LOADED_CODE = current_code()
"""What this process runs, whatever is edited later."""
Events = Generator[Tick | Result, None, None]


def work(
    store: Store,
    jobs: Sequence[Job],
    together: int,
    prunable: bool = False,
    helpers: Helpers | None = None,
) -> Events:
    """`train_jobs` with its progress. Closing the generator checkpoints the runs in training.

    A `prunable` run is also checkpointed before each validation score that it reports.
    `helpers` validate, score and store the runs, which leaves this thread to their steps.
    """
    group = _Group(store, min(together, STREAMS), prunable, helpers or Helpers())
    yield from _logged(group.train(unfinished(store, list(jobs))), group.log)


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
    ending: Ending
    crowd: int = 1
    """The most runs that have shared the device with it, itself included."""
    saved: float = field(default_factory=time.monotonic)
    entries_seen: int = 0

    @property
    def job(self) -> Job:
        return self.ending.job


class _Group:
    """Runs that share the device. As soon as one has taken its last step, the next begins."""

    def __init__(self, store: Store, together: int, prunable: bool, helpers: Helpers) -> None:
        self.store, self.together, self.prunable, self.helpers = store, together, prunable, helpers
        self.interval = float(os.environ.get("CASA_CHECKPOINT_SECONDS", CHECKPOINT_SECONDS))
        self.waiting: deque[Job] = deque()
        self.turns = Turns()
        self.training: dict[Run, _Member] = {}
        self.scoring: dict[Future[Result], _Member] = {}
        self.log = Log()
        self.cramped = False

    def train(self, jobs: list[Job]) -> Events:
        self.waiting.extend(jobs)
        try:
            while self.waiting or self.training or self.scoring:
                while self._has_room():
                    yield from self._begin(self.waiting.popleft())
                yield from self._step()
                yield from self._collect()
        except GeneratorExit:
            for run in self.training:
                self._checkpoint(run)
            wait(self.scoring)
            raise
        finally:
            for run in self.training:
                with suppress(torch.AcceleratorError):
                    run.engine.close()

    def _has_room(self) -> bool:
        free = len(self.training) < self.together and len(self.scoring) <= self.helpers.count
        return free and bool(self.waiting)

    def _begin(self, job: Job) -> Events:
        earlier = self.store.result(job.key)
        if earlier and earlier.state in ("failed", "pruned"):  # That no longer holds.
            self.store.delete(result_path(job.key))
        elif earlier and not unfinished(self.store, [job]):  # Another machine was faster.
            yield earlier
            return
        self._make_room()
        load = partial(_dataset, self.store.uri, job.digest)
        self.helpers.refer(dataset := load(), load)
        member = _Member(Ending(self.store, job, dataset, source=source_of(self.store, job)))
        for each in (member, *self.training.values()):
            each.crowd = max(each.crowd, len(self.training) + 1)
        trains = not (job.baseline or member.ending.source)
        state = self.store.read(run_path(job.key, RESUME)) if trains else None
        try:
            _check_code(job)
            run = self._resumed(job, dataset, state) if trains else None
        except Exception as error:
            yield from self._fail(member, error)
            return
        if run is None:
            self.scoring[self.helpers.submit(member.ending.finish)] = member
            return
        self.training[run], member.entries_seen = member, len(run.history)
        self.turns.add(run)
        if not run.done:
            yield Tick(job.key, run.steps_done, run.config.train.steps)

    def _make_room(self) -> None:
        if not self.training:
            self.log.text = ""
        if self.cramped:
            self.cramped = False
            gc.collect()
            torch.cuda.empty_cache()

    def _resumed(self, job: Job, dataset: Dataset, state: bytes | None) -> Run:
        if job.reused:
            raise InputError(
                "the result that --reuse took is damaged: run without --reuse, or --retrain its arm"
            )
        config = config_of(self.store, job)
        if not job.key.startswith(training_key(config, dataset, job.objective, LOADED_CODE)):
            raise InputError(
                f"node {socket.gethostname()} would train something else than was planned: "
                "its version of casa or its body-model files differ"
            )
        run = Run(dataset, config, job.objective, self.helpers)
        if state is None:
            return run
        with suppress(InputError):
            run.restore(state)
            return run
        # A damaged checkpoint: starting over gives the same result.
        return Run(dataset, config, job.objective, self.helpers)

    def _step(self) -> Events:
        for run, error in self.turns.round():
            if not (error or run.done):
                yield self._tick(run)
                continue
            member = self.training.pop(run)
            ending, kept = member.ending, run.kept()
            ending.kept, ending.history, ending.log = kept, run.history, self.log.text
            if error:
                yield from self._fail(member, error)
            else:
                self.scoring[run.helpers.submit(ending.finish)] = member

    def _collect(self) -> Events:
        if self.scoring and not (self.training or self._has_room()):
            wait(self.scoring, return_when=FIRST_COMPLETED)
        for future in [future for future in self.scoring if future.done()]:
            member = self.scoring.pop(future)
            try:
                result = future.result()
            except torch.OutOfMemoryError as error:
                yield from self._fail(member, error)
            else:
                yield result

    def _fail(self, member: _Member, error: Exception) -> Events:
        if isinstance(error, torch.AcceleratorError | BrokenExecutor):
            raise error  # The device, or the helpers, are of no more use to this process.
        if isinstance(error, torch.OutOfMemoryError) and member.crowd > 1:
            self.together, self.cramped = min(self.together, member.crowd // 2), True
            self.waiting.appendleft(member.job)  # It may fit with fewer beside it.
        else:
            member.ending.log = member.ending.log or self.log.text
            yield member.ending.fail(error)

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


def _check_code(job: Job) -> None:
    if job.code != list(LOADED_CODE):
        raise InputError(
            f"node {socket.gethostname()} runs another version of casa's code than was planned. "
            "If you have edited it since this process began, start again"
        )
