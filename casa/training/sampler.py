"""Which recordings the views of a step show, and which frames of a pair belong together."""

import numpy as np
import torch

from casa.augment.temporal import Temporal
from casa.batches.corpus import Corpus
from casa.batches.links import Links
from casa.batches.views import DRAWS, Views
from casa.config import Config
from casa.config.declared import training_plugins
from casa.losses.sampled import sample_frames
from casa.util.random_streams import generator


class Sampler:
    def __init__(self, corpus: Corpus, config: Config) -> None:
        self.corpus, self.config, self.pairs = corpus, config, config.train.batch_size
        self._timing = Temporal(corpus, config)
        self.matching = not config.samples_frames
        # No view has more frames than this.
        self.longest = self._timing.longest if self.matching else config.loss.frames
        plugins = training_plugins(config)
        # Shards would part a recording from its neighbour, and break a plugin's batch-wide sums.
        self.one_piece = bool(plugins) or not self.matching
        self._needs_pairs = bool(plugins) or config.crosses_views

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

        # Both views of a pair hold its anchor, so that they overlap.
        if self.config.loss.favour_motion:
            anchor = self.corpus.active_frame(first, anchor).astype(float)
        else:
            anchor = anchor * (self.corpus.lengths[first] - 1)
        link = np.full(pairs, -1)
        if links is not None:
            link = np.where(crossing < self.config.loss.cross_share, links.pick(first, partner), -1)
            link[np.isnan(links.carry(link, anchor))] = -1  # the partner lacks this moment
        recording = np.append(first, links.partner(first, link) if links else first)
        anchor = np.append(anchor, links.carry(link, anchor) if links else anchor)
        view, time = self._timing(recording, anchor, timing)

        moment = links.carry(np.append(link, links.reverse(link))[view], time) if links else time
        lengths, other = np.bincount(view, minlength=2 * pairs), (view + pairs) % (2 * pairs)
        target, inside = _locate(moment, other, time, view, lengths)
        if self.config.loss.sigma:
            blur = generator(seed, "targets", step).normal(0, self.config.loss.sigma, len(target))
            target = np.clip(target + blur, 0, lengths[other] - 1)
        weight = inside & self._timing.changed[view]
        if self.config.loss.favour_motion:
            frame = self.corpus.starts[recording][view] + time.astype(int)
            weight = weight * self.corpus.activity[frame]
        return Views(recording, lengths, draws, time, target, weight / max(weight.sum(), 1e-9))

    def _sampled(self, first: np.ndarray, draws: np.ndarray, random: np.random.Generator) -> Views:
        """A few frames from each recording, for the losses that ask for that."""
        count, traits = self.config.loss.frames, self.config.loss_traits
        uniform = torch.from_numpy(random.random((2, self.pairs, count)))
        sides = [sample_frames(uniform[0], torch.from_numpy(self.corpus.lengths[first]))]
        if "second_view" in traits:
            sides.append(traits["second_view"](sides[0], uniform[1]))
        elif self._needs_pairs:
            sides.append(sides[0])  # each recording is its own pair, as when it is embedded
        lengths = np.repeat([count, count * (len(sides) - 1)], self.pairs)
        time = torch.cat(sides).flatten().numpy()
        return Views(np.tile(first, 2), lengths, draws, time, *np.zeros((2, len(time))))


def _locate(
    moment: np.ndarray, other: np.ndarray, time: np.ndarray, view: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The fractional row at which each view `other` shows `moment`, and whether it shows it."""
    gap = time.max() + 1  # sets the views end to end on one rising axis
    stops = lengths.cumsum()
    starts = stops - lengths
    inside = (moment >= time[starts][other]) & (moment <= time[stops - 1][other])
    row = np.interp(moment + other * gap, time + view * gap, np.arange(len(time)))
    return np.where(inside, row - starts[other], 0), inside
