"""A plugin's metric: a function from the recordings of a split to one number."""

from __future__ import annotations

import hashlib
import inspect
from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from casa.config.declared import keywords
from casa.config.registry import Component
from casa.data.dataset import Recording
from casa.errors import InputError
from casa.metrics.registry import Metric
from casa.metrics.terms import Measurement
from casa.util.seeding import seeded

if TYPE_CHECKING:
    from casa.metrics.embedded import Embedded

BLOCK = 12


def custom_metric(component: Component) -> Metric:
    lower = component.traits["better"] == "lower"
    return Metric(
        summary=component.summary.rstrip("."),
        lower_is_better=lower,
        unit=str(component.traits.get("unit", "")),
        perfect=_perfect(component, 0 if lower else None),
        measure=partial(Calls, component),
        needs=lambda train, held_out: bool(held_out),
        needs_labels=False,
    )


class Calls(Measurement):
    """Nothing is known of the function, so it is called again for each subset."""

    def __init__(self, component: Component, train: Embedded, held_out: Embedded) -> None:
        self._component, self._train, self._held_out = component, train, held_out
        self._embedded: dict[tuple[Any, ...], np.ndarray] = {}

    def over(self, kept: np.ndarray) -> np.ndarray:
        return np.array([self._on(np.flatnonzero(row)) for row in kept])

    def reads(self) -> np.ndarray:
        return np.ones(len(self._held_out), bool)

    def by_recording(self) -> np.ndarray:
        """Pseudo-values: for a mean over recordings, each one's own value.

        They are taken within blocks, which keeps the cost linear.
        """
        count = len(self._held_out)
        values = np.empty(count)
        for block in np.array_split(np.arange(count), -(-count // BLOCK)):
            without = np.array([self._on(block[block != index]) for index in block])
            values[block] = len(block) * self._on(block) - (len(block) - 1) * np.nan_to_num(
                without, nan=0 if len(block) == 1 else np.nan
            )
        return values

    def _on(self, chosen: np.ndarray) -> float:
        if len(chosen) == len(self._held_out):
            return self._whole
        try:
            return self._call(chosen.tolist()) if len(chosen) else np.nan
        except InputError:  # It was written for a whole split, and this part lacks something.
            return np.nan

    @cached_property
    def _whole(self) -> float:
        return self._call(range(len(self._held_out)))

    def _call(self, chosen: Sequence[int]) -> float:
        """It gets copies, so that a change in place spoils no other call."""
        component, train, held_out = self._component, self._train, self._held_out
        assert component.plugin is not None
        asked = inspect.signature(component.target).parameters
        options = keywords(component, held_out.config)
        if "train" in asked:
            options["train"] = [each.copy() for each in train.embeddings], list(train.recordings)
        if "embed" in asked:
            options["embed"] = self._embed
        embeddings = [held_out.embeddings[index].copy() for index in chosen]
        recordings = [held_out.recordings[index] for index in chosen]
        with component.plugin.blamed(component.place), seeded(0, component.name):
            value = component.target(embeddings, recordings, **options)
        try:
            number = np.nan if value is None else float(value)
        except (TypeError, ValueError, RuntimeError):
            got = f"shape {tuple(value.shape)}" if hasattr(value, "shape") else type(value).__name__
            raise component.error(f"{component.name} must return one number, not {got}") from None
        return number if np.isfinite(number) else np.nan

    def _embed(self, recordings: Sequence[Recording]) -> list[np.ndarray]:
        """Most calls ask for the same recordings again."""
        if isinstance(recordings, Recording | np.ndarray):
            raise InputError("embed takes a list of recordings, and returns a list")
        keys = [_content(recording) for recording in recordings]
        new = {k: r for k, r in zip(keys, recordings, strict=True) if k not in self._embedded}
        self._embedded.update(zip(new, self._held_out.embed([*new.values()]), strict=True))
        return [self._embedded[key].copy() for key in keys]


def _content(recording: Recording | np.ndarray) -> tuple[Any, ...]:
    if not isinstance(recording, Recording):
        return recording.shape, hashlib.sha256(recording.tobytes()).digest()
    return *_content(recording.positions), recording.joints, recording.fps


def _perfect(component: Component, default: float | None) -> float | None:
    value = component.traits.get("perfect", default)
    if value is not None and not (isinstance(value, int | float) and np.isfinite(value)):
        raise component.error(f"perfect must be the best possible value, a number, not {value!r}")
    return value
