"""Score a model on held-out recordings. A metric is None where the labels for it are missing."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from statistics import fmean
from typing import Protocol

import numpy as np

from casa.config import Config
from casa.data import splits
from casa.data.dataset import Dataset, Recording
from casa.errors import Diverged, InputError
from casa.metrics import METRICS, crops, pairwise, probes
from casa.metrics.labels import events_of, measurable, phases_of
from casa.util.threads import serial_numpy

Scores = dict[str, float | None]


class Model(Protocol):
    @property
    def config(self) -> Config: ...

    def embed_all(
        self, recordings: Sequence[Recording], online: bool = False
    ) -> list[np.ndarray]: ...


def evaluate(
    model: Model,
    dataset: Dataset,
    config: Config | None = None,
    split: str = "test",
    metrics: Iterable[str] | None = None,
) -> Scores:
    """All metrics, or the named ones, on the `test` or `validation` recordings of `dataset`."""
    if split not in ("test", "validation"):
        raise InputError(f"unknown split {split!r}; use test or validation")
    config = config or model.config
    parts = splits.split(dataset, config.data)
    return score(model, parts.train, getattr(parts, split), config, metrics)


def score(
    model: Model,
    train: Sequence[Recording],
    held_out: Sequence[Recording],
    config: Config,
    metrics: Iterable[str] | None = None,
) -> Scores:
    """Score `held_out`, with probes fitted on `train`. Several actions give their mean."""
    return score_splits(model, train, [held_out], config, metrics)[0]


@serial_numpy()
def score_splits(
    model: Model,
    train: Sequence[Recording],
    held_out: Sequence[Sequence[Recording]],
    config: Config,
    metrics: Iterable[str] | None = None,
) -> list[Scores]:
    """`score` for several held-out sets, which share the embeddings of `train` and its probes."""
    names = list(METRICS if metrics is None else metrics)
    for name in names:
        if name not in METRICS:
            raise InputError(f"unknown metric {name!r}; choose from {', '.join(METRICS)}")
    values: list[dict[str, list[float]]] = [{name: [] for name in names} for _ in held_out]
    for action in dict.fromkeys(recording.action for part in held_out for recording in part):
        # Only probes read the training recordings, and they need labels.
        labelled = [r for r in train if r.action == action and r.labelled]
        fitted = _Embedded(model, labelled, config)
        for part, found in zip(held_out, values, strict=True):
            scored = _Embedded(model, [r for r in part if r.action == action], config)
            for name in names:
                if measurable(name, fitted.recordings, scored.recordings):
                    value = _measure(name, fitted, scored)
                    if value is not None:
                        found[name].append(value * (100 if METRICS[name].percent else 1))
    return [{name: fmean(own) if own else None for name, own in found.items()} for found in values]


class _Embedded:
    """Recordings, and what several metrics derive from them, each computed when first needed."""

    def __init__(self, model: Model, recordings: Sequence[Recording], config: Config):
        self.model, self.recordings, self.settings = model, recordings, config.eval
        self._classifiers: dict[int, probes.Classifier] = {}

    def embed(self, recordings: Sequence[Recording]) -> list[np.ndarray]:
        embeddings = self.model.embed_all(recordings, online=self.settings.online)
        for recording, embedding in zip(recordings, embeddings, strict=True):
            if not np.isfinite(embedding).all():
                raise Diverged(f"the embedding of {recording.name} is not finite")
        return embeddings

    @cached_property
    def embeddings(self) -> list[np.ndarray]:
        return self.embed(self.recordings)

    @cached_property
    def phased(self) -> probes.Phased:
        phases = [phases_of(recording) for recording in self.recordings]
        return probes.Phased.pool(self.embeddings, phases, int(self.settings.skip_background))

    @cached_property
    def precision_by_rank(self) -> np.ndarray | None:
        return probes.precision_by_rank(self.phased)

    def classifier(self, percent: int) -> probes.Classifier:
        count = max(1, percent * self.phased.recordings // 100)
        if count not in self._classifiers:
            self._classifiers[count] = probes.fit(self.phased, count, self.settings.classifier)
        return self._classifiers[count]

    def cycle_error(self) -> float:
        sources = crops.crop_sources([len(embedding) for embedding in self.embeddings])
        pieces = zip(self.recordings, sources, strict=True)
        embedded = iter(self.embed([crops.retime(r, crop) for r, own in pieces for crop in own]))
        grouped = [[next(embedded) for _ in own] for own in sources]
        return pairwise.cycle_error(self.embeddings, grouped, sources)


def _measure(name: str, train: _Embedded, held_out: _Embedded) -> float | None:
    if name == "cycle_error":
        return held_out.cycle_error()
    if name == "kendall_tau":
        return pairwise.kendall_tau(held_out.embeddings)
    if name == "progress":
        events = np.split(
            events_of([*train.recordings, *held_out.recordings]), [len(train.recordings)]
        )
        return probes.progress(train.embeddings, events[0], held_out.embeddings, events[1])
    if name.startswith("event_error"):
        method = "nearest" if name.endswith("nearest") else "dtw"
        return pairwise.event_error(held_out.embeddings, events_of(held_out.recordings), method)
    family, _, variant = name.partition("_")
    if family == "ap":
        precision = held_out.precision_by_rank
        return None if precision is None else float(precision[int(variant) - 1])
    if not train.phased.recordings or not held_out.phased.recordings:  # background only
        return None
    if variant == "nearest":
        return probes.classification_nearest(train.phased, held_out.phased)
    guesses = train.classifier(int(variant))(held_out.phased.points)
    return float(np.mean(guesses == held_out.phased.phases))
