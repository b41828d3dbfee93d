"""A run's weights at one step, and all that is worked out from them beside training."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from casa.align.timeline import Timeline, Track, evenly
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
        corpus, timeline = self._corpus(), None
        embedder = self._embedder(corpus.timebase.stride)
        if self.config.model.timeline:
            poses, activity = (evenly(corpus.thinned(v)) for v in (corpus.frames, corpus.activity))
            timeline = Timeline.fit(list(map(Track, self._embed(embedder, poses), activity)))
        model = TrainedModel(
            self.config, corpus.normalizer, corpus.timebase, embedder, timeline, self.info
        )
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
        return link_recordings(corpus, embeddings, generator(self.config.seed, "links", self.step))

    def _corpus(self) -> Corpus:
        splits, normalizer = prepared(self.dataset, self.config.data)
        return corpus_of(splits.train, normalizer, self.config.data.window)

    def _embedder(self, stride: int = 1) -> Embedder:
        return Embedder(self.network, torch.tensor(self.weights, device=self.device), stride)

    def _embed(self, embedder: Embedder, sequences: Sequence[np.ndarray]) -> list[np.ndarray]:
        embeddings = list(embedder.sequences(sequences))
        if not all(math.isfinite(embedding.sum()) for embedding in embeddings):
            raise Diverged(f"the embeddings are not finite by step {self.step}")
        return embeddings
