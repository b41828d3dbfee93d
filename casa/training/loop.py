"""Step runs to their end."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from casa.aligner.trained import TrainedModel
from casa.config import resolve
from casa.config.plugins import PluginFile
from casa.data import load_dataset
from casa.data.dataset import Dataset
from casa.training.rehearsal import rehearse_training
from casa.training.run import Run

_QUIET_SECONDS = 1.0


def drive(runs: Sequence[Run]) -> Iterator[tuple[Run, Exception | None]]:
    """Step `runs` in turn, which on a GPU overlaps their streams.

    Yields (run, None) when a run has a new history entry or is done, and about once a second
    between. Yields (run, error) once for a run that failed; the others go on.
    """
    last_heard = dict.fromkeys(runs, time.monotonic())
    while last_heard:
        for run in list(last_heard):
            entries, error = len(run.history), None
            if not (run.done or run.stopped):
                try:
                    run.step()
                except Exception as raised:
                    error = raised
            due = time.monotonic() - last_heard[run] > _QUIET_SECONDS
            if not run.stopped and (error or due or run.done or len(run.history) > entries):
                yield run, error
                last_heard[run] = time.monotonic()
            if error or run.done or run.stopped:
                del last_heard[run]


def train(
    data: Dataset | str | Path,
    settings: Mapping[str, Any] | None = None,
    objective: str | None = None,
    plugins: PluginFile | Iterable[PluginFile] = (),
) -> TrainedModel:
    """Train on a dataset, its path or "demo", and return the best model by validation."""
    config = resolve(settings, plugins)
    dataset = data if isinstance(data, Dataset) else load_dataset(data, config.body.models)
    rehearse_training(config, dataset)
    run = Run(dataset, config, objective)
    while not run.done:
        run.step()
    return run.best()
