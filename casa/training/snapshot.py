"""A run's weights at one step, and all that is worked out from them beside training."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from casa.align.timeline import Timeline, evenly
from casa.aligner.trained import TrainedModel
from casa.batches.corpus import Corpus, corpus_of
from casa.batches.links import Links, link_recordings
from casa.config import Config
from casa.data.dataset import Dataset
from casa.data.seen import Seen
from casa.errors import Diverged
from casa.metrics.scoring import score
from casa.model.embedder import Embedder
from casa.model.network import Network
from casa.training.fitting import prepared
from casa.util.random_streams import generator
from casa.util.threads import serial_numpy


@dataclass(frozen=True)
class Snapshot:
    """It can be pickled, and gives the same in any process."""

    dataset: Dataset
    config: Config
    network: Network
    weights: np.ndarray
    step: int
    device: torch.device
    """Where it embeds."""
    info: dict[str, Any] = field(default_factory=dict)
    seen: Seen | None = None

    @serial_numpy()
    def model(self) -> TrainedModel:
        config, corpus, timeline, found = self.config, self._corpus(), None, {}
        embedder = self._embedder(corpus.timebase.stride)
        if config.model.timeline:
            embeddings = self._embed(embedder, evenly(corpus.thinned(corpus.frames)))
            tracks = corpus.tracks(embeddings, evenly(range(len(corpus.lengths))))
            if config.data.check_order:
                found["one_order"] = corpus.has_one_order(tracks)
            if found.get("one_order", True):
                timeline = Timeline.fit(tracks)
        if config.augment.flip and config.augment.check_sides:
            found["sides_alternate"] = corpus.sides_alternate
        info = self.info | {"found": found}
        model = TrainedModel(config, corpus.normalizer, corpus.timebase, embedder, timeline, info)
        model.seen = self.seen
        return model

    def validate(self, objective: str) -> float | None:
        splits, _ = prepared(self.dataset, self.config.data)
        scores = score(self.model(), splits.train, splits.validation, self.config, [objective])
        return scores[objective]

    @serial_numpy()
    def link(self) -> Links:
        corpus = self._corpus()
        embeddings = self._embed(self._embedder(), corpus.thinned(corpus.frames))
        random = generator(self.config.seed, "links", self.step)
        return link_recordings(corpus, embeddings, random, self.config.data.check_order)

    def _corpus(self) -> Corpus:
        settings = self.config.data
        splits, normalizer = prepared(self.dataset, settings)
        return corpus_of(splits.train, normalizer, settings.window, settings.detail)

    def _embedder(self, stride: int = 1) -> Embedder:
        return Embedder(self.network, torch.tensor(self.weights, device=self.device), stride)

    def _embed(self, embedder: Embedder, sequences: Sequence[np.ndarray]) -> list[np.ndarray]:
        embeddings = list(embedder.sequences(sequences))
        if not all(math.isfinite(embedding.sum()) for embedding in embeddings):
            raise Diverged(f"the embeddings are not finite by step {self.step}")
        return embeddings
