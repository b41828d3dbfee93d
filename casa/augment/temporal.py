"""Which frames a view shows. That decides the shapes of a step, so it is drawn on the host."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from casa.config import Config
from casa.config.registry import augmentation

if TYPE_CHECKING:
    from casa.batches.corpus import Corpus

_SPEED_KNOTS, _SEGMENTS = 5, 16
_SPEED_BASIS = np.array(
    [
        np.interp(np.linspace(0, _SPEED_KNOTS - 1, _SEGMENTS), range(_SPEED_KNOTS), knot)
        for knot in np.eye(_SPEED_KNOTS)
    ]
)


@augmentation(host=True)
class Temporal:
    """With `augment.temporal` off, a view shows every frame that the network reads."""

    def __init__(self, corpus: Corpus, config: Config) -> None:
        self.corpus, self.settings, self.stride = corpus, config.augment, corpus.timebase.stride
        self.warps = self.settings.temporal and self.settings.timing == "warp"
        self.changed = np.repeat([self.settings.both_views, True], config.train.batch_size)
        slowest = 2**self.settings.speed if self.warps else 1
        longest = int((corpus.lengths.max() - 1) / self.stride * slowest) + 2
        self.longest = min(longest, config.data.window or longest)

    def __call__(
        self, recording: np.ndarray, anchor: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each row, its view and its fractional frame. A view holds its `anchor`."""
        return (self._warped if self.warps else self._thinned)(recording, anchor, random)

    def _thinned(
        self, recording: np.ndarray, anchor: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Every frame, less a random share of them where the view is augmented."""
        last = self.corpus.lengths[recording] - 1
        lengths = np.minimum(last // self.stride + 1, self.longest)
        span = (lengths - 1) * self.stride
        start = np.clip(np.round(anchor - span / 2), 0, last - span)
        view, index = _rows(lengths)
        if self.settings.temporal:
            dropped = random.uniform(0, self.settings.drop, len(lengths)) * self.changed
            # Sorting leaves each view's rows in their place, shuffled: `index` is then a rank.
            shuffled = np.argsort(view + random.random(len(view)))
            kept = np.sort(shuffled[index >= (dropped * lengths).astype(int)[view]])
            view, index = view[kept], index[kept]
        return view, start[view] + index * self.stride

    def _warped(
        self, recording: np.ndarray, anchor: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """A crop, played at another tempo that changes smoothly."""
        augment, changed, count = self.settings, self.changed, len(recording)
        cropped, place = random.random((2, count))
        octaves = random.uniform(-1, 1, (count, 1 + _SPEED_KNOTS)) * changed[:, None]
        last = self.corpus.lengths[recording] - 1
        step = self.stride * 2 ** (augment.speed * octaves[:, 0])
        span = np.minimum(last * (1 - augment.crop * cropped * changed), step * (self.longest - 1))
        earliest, latest = np.maximum(anchor - span, 0), np.minimum(anchor, last - span)
        start = earliest + place * (latest - earliest)
        lengths = np.round(span / step).astype(int) + 1

        travelled = np.cumsum(2 ** (augment.warp * octaves[:, 1:]) @ _SPEED_BASIS, 1)
        knots = np.column_stack(
            [start, start[:, None] + span[:, None] * travelled / travelled[:, -1:]]
        )
        view, index = _rows(lengths)
        along = view * (_SEGMENTS + 1) + index * (_SEGMENTS / np.maximum(lengths - 1, 1))[view]
        time = np.interp(along, np.arange(knots.size), knots.ravel())
        return view, np.clip(time, 0, last[view])


def _rows(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, its view and its number in that view."""
    view = np.repeat(np.arange(len(lengths)), lengths)
    return view, np.arange(len(view)) - (lengths.cumsum() - lengths)[view]
