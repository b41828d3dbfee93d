"""Trying a run's plugins once, so that a mistake is reported before anything starts."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from casa.aligner.baselines import baseline
from casa.config import Config
from casa.config.declared import in_use, training_plugins
from casa.config.parsing import override
from casa.data.dataset import Dataset
from casa.metrics.scoring import score
from casa.training.fitting import prepared

_RECORDINGS = 6
_SMALL = {
    "train.device": "cpu",
    "train.init": None,
    "augment.vposer": False,
    "model.timeline": False,
}


def rehearse_training(config: Config, dataset: Dataset) -> None:
    """Take one small step, and embed a recording."""
    if not training_plugins(config):
        return
    from casa.training.run import Run

    small = _SMALL | {"train.batch_size": min(config.train.batch_size, 3)}
    with _blamed(config):
        run = Run(dataset, override(replace(config, initial=None), small))
        run.engine.step(run.sampler.draw(0), run.optimizer.rates(0))
        run.best().embed(min(run.splits.train, key=len))


def rehearse_metrics(config: Config, dataset: Dataset) -> None:
    """Score the poses themselves, on a few recordings."""
    if names := [each.name for each in in_use(config, "metric") if each.plugin]:
        splits, _ = prepared(dataset, config.data)
        train, validation = (
            sorted(part, key=lambda each: not each.labelled)[:_RECORDINGS]
            for part in (splits.train, splits.validation)
        )
        score(baseline("pose", dataset, config), train, validation, config, names)


@contextmanager
def _blamed(config: Config) -> Iterator[None]:
    """On the plugin whose code raised, or else on the first that takes part."""
    try:
        yield
    except Exception as error:
        files = {frame.filename for frame in traceback.extract_tb(error.__traceback__)}
        used = training_plugins(config)
        named = (
            each
            for each in used
            if each.plugin and (each.plugin.path in files or each.plugin.path in str(error))
        )
        with next(named, used[0]).blamed():
            raise
