"""Which frames each view of a batch shows, and which frames of a pair belong together.

This is the temporal augmentation. It decides the shapes of a step, so it runs on the host.
"""

import numpy as np
import torch

from casa.batches.corpus import Corpus
from casa.batches.links import Links
from casa.batches.views import DRAWS, Views
from casa.config import Config
from casa.config.schema import MATCHING_LOSSES
from casa.losses import pair_losses
from casa.util.random_streams import generator

_SPEED_KNOTS, _SEGMENTS = 5, 16
_SPEED_BASIS = np.array(
    [
        np.interp(np.linspace(0, _SPEED_KNOTS - 1, _SEGMENTS), range(_SPEED_KNOTS), knot)
        for knot in np.eye(_SPEED_KNOTS)
    ]
)


class Sampler:
    def __init__(self, corpus: Corpus, config: Config) -> None:
        self.corpus, self.config = corpus, config
        self.matching = config.loss.kind in MATCHING_LOSSES
        self.stride, self.pairs = corpus.timebase.stride, config.train.batch_size
        self.warps = config.augment.temporal and config.augment.timing == "warp"
        # No view has more frames than this.
        self.longest = config.loss.frames
        if self.matching:
            slowest = 2**config.augment.speed if self.warps else 1
            self.longest = int((corpus.lengths.max() - 1) / self.stride * slowest) + 2
            self.longest = min(self.longest, config.data.window or self.longest)
        self._changed = np.repeat([config.augment.both_views, True], self.pairs)

    def draw(self, step: int, links: Links | None = None) -> Views:
        """The views of a step. With `links`, some pairs are of two different recordings."""
        seed, pairs = self.config.seed, self.pairs
        random = generator(seed, "batch", step)
        first = np.resize(random.permutation(len(self.corpus.lengths)), pairs)
        anchor, crossing, partner = random.random((3, pairs))
        draws = random.random((2 * pairs, DRAWS), np.float32)
        timing = generator(seed, "temporal", step)
        if not self.matching:
            return self._sampled(first, draws, timing)

        link = np.full(pairs, -1)
        if links is not None:
            link = np.where(crossing < self.config.loss.cross_share, links.pick(first, partner), -1)
        recording = np.append(first, links.partner(first, link) if links else first)
        # Both views of a pair hold its anchor, so that they overlap.
        if self.config.loss.favour_motion:
            anchor = self.corpus.active_frame(first, anchor).astype(float)
        else:
            anchor = anchor * (self.corpus.lengths[first] - 1)
        anchor = np.append(anchor, links.carry(link, anchor) if links else anchor)
        view, time = (self._warped if self.warps else self._thinned)(recording, anchor, timing)

        moment = links.carry(np.append(link, links.reverse(link))[view], time) if links else time
        lengths, other = np.bincount(view, minlength=2 * pairs), (view + pairs) % (2 * pairs)
        target, inside = _locate(moment, other, time, view, lengths)
        if self.config.loss.sigma:
            blur = generator(seed, "targets", step).normal(0, self.config.loss.sigma, len(target))
            target = np.clip(target + blur, 0, lengths[other] - 1)
        weight = inside & self._changed[view]
        if self.config.loss.favour_motion:
            frame = self.corpus.starts[recording][view] + time.astype(int)
            weight = weight * self.corpus.activity[frame]
        return Views(recording, lengths, draws, time, target, weight / max(weight.sum(), 1e-9))

    def _thinned(
        self, recording: np.ndarray, anchor: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Every frame, less a random share of them where the view is augmented."""
        last = self.corpus.lengths[recording] - 1
        lengths = np.minimum(last // self.stride + 1, self.longest)
        span = (lengths - 1) * self.stride
        start = np.clip(np.round(anchor - span / 2), 0, last - span)
        view, index = _rows(lengths)
        if self.config.augment.temporal:
            dropped = random.uniform(0, self.config.augment.drop, len(lengths)) * self._changed
            # Sorting leaves each view's rows in their place, shuffled: `index` is then a rank.
            shuffled = np.argsort(view + random.random(len(view)))
            kept = np.sort(shuffled[index >= (dropped * lengths).astype(int)[view]])
            view, index = view[kept], index[kept]
        return view, start[view] + index * self.stride

    def _warped(
        self, recording: np.ndarray, anchor: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """A crop, played at another tempo that changes smoothly."""
        augment, changed, count = self.config.augment, self._changed, len(recording)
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

    def _sampled(self, first: np.ndarray, draws: np.ndarray, random: np.random.Generator) -> Views:
        """A few frames from each recording, for the losses of the other methods."""
        count = self.config.loss.frames
        uniform = torch.from_numpy(random.random((2, self.pairs, count)))
        frames = pair_losses.sample_frames(uniform[0], torch.from_numpy(self.corpus.lengths[first]))
        lengths = np.repeat([count, 0], self.pairs)
        if self.config.loss.kind == "tcn":
            frames = torch.cat([frames, pair_losses.nearby_frames(frames, uniform[1])])
            lengths[:] = count
        time = frames.flatten().numpy()
        return Views(np.tile(first, 2), lengths, draws, time, *np.zeros((2, len(time))))


def _rows(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, its view and its number in that view."""
    view = np.repeat(np.arange(len(lengths)), lengths)
    return view, np.arange(len(view)) - (lengths.cumsum() - lengths)[view]


def _locate(
    moment: np.ndarray, other: np.ndarray, time: np.ndarray, view: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The fractional row at which each view `other` shows `moment`, and whether it shows it."""
    gap = time.max() + 1  # sets the views end to end on one rising axis
    stops = lengths.cumsum()
    starts = stops - lengths
    inside = (moment >= time[starts][other]) & (moment <= time[stops - 1][other])
    row = np.interp(moment + other * gap, time + view * gap, np.arange(len(time)))
    return (row - starts[other]) * inside, inside
