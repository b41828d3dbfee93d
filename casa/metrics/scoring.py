"""Score a model on held-out recordings. A metric is None where the labels for it are missing."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from casa.config import Config
from casa.data import splits
from casa.data.dataset import Dataset, Recording
from casa.data.seen import scorable
from casa.errors import InputError
from casa.metrics import metrics_of
from casa.metrics.embedded import Embedded, Model
from casa.metrics.groups import Groups, groups_of
from casa.metrics.terms import Measurement, ratio
from casa.util.threads import serial_numpy

Scores = dict[str, float | None]


class Scored:
    """The metrics of one held-out set: as a whole, without each group, and by recording.

    The last two call a plugin's metric many times, so they wait until they are asked for.
    """

    def __init__(self, recordings: Sequence[Recording], names: Sequence[str]) -> None:
        self.recordings = recordings
        self._actions: dict[str, list[tuple[np.ndarray, Measurement, float]]] = {
            name: [] for name in names
        }

    def add(self, name: str, places: np.ndarray, measurement: Measurement) -> None:
        """Take the measurement of one action, whose recordings stand at `places`."""
        value = measurement.over(np.ones((1, len(places)), bool)).item()
        if np.isfinite(value):
            self._actions[name].append((places, measurement, value))

    @property
    def scores(self) -> Scores:
        return {
            name: float(np.mean([value for *_, value in actions])) if actions else None
            for name, actions in self._actions.items()
        }

    @cached_property
    def groups(self) -> Groups:
        return groups_of(self.recordings)

    @cached_property
    @serial_numpy()
    def left_out(self) -> dict[str, np.ndarray]:
        """Each score [groups] without each group.

        NaN for a group that the metric does not read, or without which it has no value.
        """
        kept = self.groups.index != np.arange(len(self.groups.names))[:, None]
        found = {}
        for name, actions in self._measured():
            values = np.array([each.over(kept[:, places]) for places, each, _ in actions])
            wholes = np.array([[value] for *_, value in actions])
            read = np.any([~kept[:, places] @ each.reads() for places, each, _ in actions], axis=0)
            known = np.isfinite(values)
            # An action that needs this group keeps its value: the mean stays over the same actions.
            means = np.where(known, values, wholes).sum(axis=0)
            found[name] = ratio(means, len(actions) * (read & known.any(axis=0)))
        return found

    @cached_property
    @serial_numpy()
    def by_recording(self) -> dict[str, np.ndarray]:
        """Each metric's value [recordings], NaN for a recording that it does not read."""
        found = {}
        for name, actions in self._measured():
            found[name] = np.full(len(self.recordings), np.nan)
            for places, measurement, _ in actions:
                found[name][places] = measurement.by_recording()
        return found

    @cached_property
    def by_event(self) -> dict[str, np.ndarray]:
        """The values [recordings, events] of the metrics that are a mean over events."""
        found = {}
        for name, actions in self._measured():
            parts = [(places, own) for places, m, _ in actions if (own := m.by_event()) is not None]
            if parts:
                events = max(own.shape[1] for _, own in parts)
                found[name] = np.full((len(self.recordings), events), np.nan)
                for places, own in parts:
                    found[name][places, : own.shape[1]] = own
        return found

    def _measured(self) -> Iterator[tuple[str, list[tuple[np.ndarray, Measurement, float]]]]:
        return ((name, actions) for name, actions in self._actions.items() if actions)


def evaluate(
    model: Model,
    dataset: Dataset,
    config: Config | None = None,
    split: str = "test",
    metrics: Iterable[str] | None = None,
) -> Scores:
    """All metrics, or the named ones, on the `test` or `validation` recordings of `dataset`.

    What the model has seen is left out (see `casa.data.seen`), and that is logged.
    """
    return scored_split(model, dataset, config, split, metrics).scores


def scored_split(
    model: Model,
    dataset: Dataset,
    config: Config | None = None,
    split: str = "test",
    metrics: Iterable[str] | None = None,
) -> Scored:
    """As `evaluate`, with the values by recording."""
    if split not in ("test", "validation"):
        raise InputError(f"unknown split {split!r}; use test or validation")
    config = config or model.config
    parts = splits.split(dataset, config.data)
    held_out, notes = scorable(model, dataset, parts, split)
    for note in notes:
        logging.getLogger(__name__).warning("Note: %s", note)
    return score_splits(model, parts.train, [held_out], config, metrics)[0]


def score(
    model: Model,
    train: Sequence[Recording],
    held_out: Sequence[Recording],
    config: Config,
    metrics: Iterable[str] | None = None,
) -> Scores:
    """Score `held_out`, with probes fitted on `train`. Several actions give their mean."""
    return score_splits(model, train, [held_out], config, metrics)[0].scores


@serial_numpy()
def score_splits(
    model: Model,
    train: Sequence[Recording],
    held_out: Sequence[Sequence[Recording]],
    config: Config,
    metrics: Iterable[str] | None = None,
) -> list[Scored]:
    """Score several held-out sets, which share the embeddings of `train` and its probes."""
    known = metrics_of(config)
    names = list(known if metrics is None else metrics)
    for name in names:
        if name not in known:
            raise InputError(f"unknown metric {name!r}; choose from {', '.join(known)}")
    found = [Scored(part, names) for part in held_out]
    for action in dict.fromkeys(recording.action for part in held_out for recording in part):
        fitted = Embedded(model, [r for r in train if r.action == action], config)
        for scored in found:
            places = np.flatnonzero([r.action == action for r in scored.recordings])
            own = Embedded(model, [scored.recordings[place] for place in places.tolist()], config)
            for name in names:
                if known[name].needs(fitted.recordings, own.recordings):
                    measurement = known[name].measure(fitted, own)
                    if measurement is not None:
                        scored.add(name, places, measurement)
    return found
