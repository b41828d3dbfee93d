"""Step runs to their end."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from casa.aligner.trained import TrainedModel
from casa.config import resolve
from casa.config.plugins import PluginFile
from casa.data import load_dataset
from casa.data.dataset import Dataset
from casa.training.engine import Awaited
from casa.training.rehearsal import rehearse_training
from casa.training.run import Run

_QUIET_SECONDS = 1.0
_NAP_SECONDS = 0.0005  # less than a GPU needs for the steps that it has queued


@dataclass
class _Turn:
    entries: int
    heard: float = field(default_factory=time.monotonic)
    step: Iterator[Awaited] | None = None
    awaited: Awaited | None = None


class Turns:
    """Runs that step in turn, which on a GPU overlaps their streams. One that waits is skipped."""

    def __init__(self, runs: Iterable[Run] = ()) -> None:
        self._turns: dict[Run, _Turn] = {}
        for run in runs:
            self.add(run)

    def __len__(self) -> int:
        return len(self._turns)

    def add(self, run: Run) -> None:
        self._turns[run] = _Turn(len(run.history))

    def round(self) -> Iterator[tuple[Run, Exception | None]]:
        """Give each run a turn, or wait a moment if none can use it. Yields as `drive` does."""
        idle = True
        for run, turn in list(self._turns.items()):
            error = None
            if not (run.done or run.stopped):
                try:
                    if turn.awaited and not turn.awaited.done():
                        continue
                    idle, turn.step = False, turn.step or run.stepping()
                    turn.awaited = next(turn.step, None)
                except Exception as raised:
                    error, turn.awaited = raised, None
                if turn.awaited:
                    continue
                turn.step = None
            due = time.monotonic() - turn.heard > _QUIET_SECONDS
            if not run.stopped and (error or due or run.done or len(run.history) > turn.entries):
                yield run, error
                turn.heard, turn.entries = time.monotonic(), len(run.history)
            if error or run.done or run.stopped:
                del self._turns[run]
                run.engine.close()
        if idle and self._turns:
            self._rest()

    def _rest(self) -> None:
        awaited = [turn.awaited for turn in self._turns.values()]
        futures = [each for each in awaited if isinstance(each, Future)]
        if len(futures) == len(awaited):
            wait(futures, _QUIET_SECONDS / 10, FIRST_COMPLETED)
        else:
            time.sleep(_NAP_SECONDS)


def drive(runs: Sequence[Run]) -> Iterator[tuple[Run, Exception | None]]:
    """Step `runs` to their end, in turn.

    Yields (run, None) when a run has a new history entry or is done, and about once a second
    between. Yields (run, error) once for a run that failed; the others go on.
    """
    turns = Turns(runs)
    while turns:
        yield from turns.round()


def train(
    data: Dataset | str | Path,
    settings: Mapping[str, Any] | None = None,
    objective: str | None = None,
    plugins: PluginFile | Iterable[PluginFile] = (),
) -> TrainedModel:
    """Train on a dataset, its path or "demo", and return the model that is kept."""
    config = resolve(settings, plugins)
    dataset = data if isinstance(data, Dataset) else load_dataset(data, config.body.models)
    rehearse_training(config, dataset)
    run = Run(dataset, config, objective)
    while not run.done:
        run.step()
    return run.best()
