"""How many default runs this machine trains and scores in a minute, on the demo data."""

import time
from contextlib import closing
from functools import cache

from casa.config import resolve
from casa.data.dataset import Dataset
from casa.data.demo import demo_dataset
from casa.devices.helpers import Helpers
from casa.doctor.compare import Settings
from casa.metrics.scoring import evaluate
from casa.training.loop import drive
from casa.training.run import Run
from casa.training.snapshot import Snapshot
from casa.util.threads import one_torch_thread

_BRIEF = {"train.steps": 4, "train.validations": 1, "loss.cross_refreshes": 1}


def runs_per_minute(device: str, cores: int, runs: int, settings: Settings) -> float:
    """As a sweep does it: on a CPU each core takes whole runs, and beside a GPU they help."""
    each = [{**settings, "train.device": device, "seed": seed} for seed in range(runs)]
    with one_torch_thread(), closing(Helpers(cores if device == "cpu" else cores - 1)) as helpers:
        helpers.refer(_demo(), _demo)
        train = _one_to_a_core if device == "cpu" else _together
        train([own | _BRIEF for own in each], helpers)  # starts the helpers, and compiles
        started = time.perf_counter()
        train(each, helpers)
        return 60 * runs / (time.perf_counter() - started)


def _one_to_a_core(each: list[dict[str, object]], helpers: Helpers) -> None:
    for future in [helpers.submit(_together, [settings]) for settings in each]:
        future.result()


def _together(each: list[dict[str, object]], helpers: Helpers | None = None) -> None:
    helpers, scores = helpers or Helpers(), []
    for run, error in drive([Run(_demo(), resolve(own), helpers=helpers) for own in each]):
        if error:
            raise error
        if run.done:
            scores.append(helpers.submit(_score, run.kept()))
    for future in scores:
        future.result()


def _score(kept: Snapshot) -> None:
    model = kept.model()
    for split in ("validation", "test"):
        evaluate(model, kept.dataset, split=split)


@cache
def _demo() -> Dataset:
    return demo_dataset()
