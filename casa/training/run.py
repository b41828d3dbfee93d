"""One training run: an object that takes a step, and whose state can be saved."""

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from casa.align.timeline import Timeline, Track, evenly
from casa.aligner import checkpoint
from casa.aligner.trained import TrainedModel
from casa.augment import Augmenter
from casa.batches.corpus import corpus_of
from casa.batches.links import Links, link_recordings
from casa.config import Config
from casa.data.dataset import Dataset
from casa.data.seen import Seen
from casa.errors import Diverged, InputError
from casa.losses.total import Loss
from casa.metrics import metrics_of
from casa.metrics.scoring import score
from casa.model.embedder import Embedder
from casa.training.engine import ENGINES, choose_device
from casa.training.fitting import choose_objective, fit_to_data, prepared
from casa.training.initial import Initial, with_initial
from casa.training.key import identity
from casa.training.optimizer import Optimizer, learning_rate
from casa.training.sampler import Sampler
from casa.util.random_streams import generator
from casa.util.threads import serial_numpy

LOG_ENTRIES = 100


class Run:
    def __init__(self, dataset: Dataset, config: Config, objective: str | None = None) -> None:
        self.dataset, self.config = dataset, fit_to_data(with_initial(config), dataset)
        config = self.config
        self.objective = choose_objective(config, dataset, objective)
        self.splits, normalizer = prepared(dataset, config.data)
        self.seen = Seen.of(dataset, self.splits, normalizer.joints)
        self.corpus = corpus_of(self.splits.train, normalizer, config.data.window)
        self.sampler = Sampler(self.corpus, config)

        device = choose_device(config.train)
        self.augmenter = Augmenter(dataset, self.corpus, config, self.sampler.longest, device)
        loss = Loss(config, self.augmenter)
        self.network, layout = loss.network, loss.network.layout
        first = layout.initial(config.seed)
        if config.initial:
            initial = Initial(config, dataset)
            first, self.seen = initial.weights(first), self.seen | initial.seen
        weights = layout.pack(first).to(device)
        self.optimizer = Optimizer(config.train, weights, layout.matrices(), layout.learned)
        self._best_weights = self.optimizer.weights.clone()
        self.engine = ENGINES[device.type](loss, self.optimizer, self.sampler)

        self.steps_done, self.best_step = 0, 0
        self.best_score: float | None = None
        self.history: list[dict[str, float]] = []
        self.stopped = False
        self._links: Links | None = None
        self._validate_at = self._spread(config.train.validations)
        self._log_at = self._spread(LOG_ENTRIES) | self._validate_at
        self._link_at = self._link_steps()
        self._durations: list[float] = []
        self._mark = time.perf_counter(), 0

    @property
    def done(self) -> bool:
        return self.steps_done >= self.config.train.steps

    @property
    def step_seconds(self) -> float | None:
        """The steady time of a step, without validation, since this process took up the run."""
        return statistics.median(self._durations) if self._durations else None

    def step(self) -> None:
        """One optimizer step, and the logging and validation that fall due after it."""
        step = self.steps_done
        if step in self._link_at:
            self._links = self._link(step)
        self.engine.step(self.sampler.draw(step, self._links), self.optimizer.rates(step))
        self.steps_done += 1
        if self.steps_done in self._log_at:
            with self.engine.scope():
                self._log()

    def stop(self) -> None:
        """Tell `drive` to leave this run unfinished."""
        self.stopped = True

    def best(self) -> TrainedModel:
        """The model that `train.keep` asks for, among those validated so far."""
        with self.engine.scope():
            weights = self._best_weights.cpu().clone()
        info = {
            "step": self.best_step,
            "objective": self.objective,
            "score": self.best_score,
            "data": self.dataset.digest,
            "pose_prior": self.augmenter.setup.prior_name,
        }
        model = self._model(weights.to(self.engine.device), info)
        model.seen = self.seen
        return model

    def state(self) -> bytes:
        """All that `restore` needs to go on exactly as this run would."""
        with self.engine.scope():
            arrays = {name: tensor.cpu().numpy() for name, tensor in self._tensors().items()}
        if self._links:
            arrays |= {f"links.{name}": array for name, array in asdict(self._links).items()}
        progress = {name: getattr(self, name) for name in _PROGRESS}
        return checkpoint.dump("training state", {"run": self._identity(), **progress}, arrays)

    def restore(self, state: bytes) -> None:
        header, arrays = checkpoint.load("training state", state, "the training state")
        if header["run"] != self._identity():
            raise InputError("the training state is of a run with other settings or data")
        with self.engine.scope():
            for name, tensor in self._tensors().items():
                tensor.copy_(torch.from_numpy(arrays.pop(name).copy()))
        links = {name.removeprefix("links."): array for name, array in arrays.items()}
        self._links = Links(**links) if links else None
        for name in _PROGRESS:
            setattr(self, name, header[name])
        self._mark = time.perf_counter(), self.steps_done

    def _tensors(self) -> dict[str, torch.Tensor]:
        return self.optimizer.tensors() | {"best": self._best_weights}

    def _identity(self) -> dict[str, Any]:
        return identity(self.config, self.dataset, self.objective)

    @serial_numpy()
    def _model(self, weights: torch.Tensor, info: dict[str, Any] | None = None) -> TrainedModel:
        corpus, timeline = self.corpus, None
        embedder = Embedder(self.network, weights, corpus.timebase.stride)
        if self.config.model.timeline:
            poses, activity = (evenly(corpus.thinned(v)) for v in (corpus.frames, corpus.activity))
            timeline = Timeline.fit(list(map(Track, self._embed(embedder, poses), activity)))
        return TrainedModel(
            self.config, corpus.normalizer, corpus.timebase, embedder, timeline, info
        )

    def _embed(self, embedder: Embedder, sequences: Sequence[np.ndarray]) -> list[np.ndarray]:
        embeddings = list(embedder.sequences(sequences))
        if not all(math.isfinite(embedding.sum()) for embedding in embeddings):
            raise Diverged(f"the embeddings are not finite by step {self.steps_done}")
        return embeddings

    def _log(self) -> None:
        """The only place where training waits for the device."""
        step, previous = self.steps_done, self.history[-1]["step"] if self.history else 0
        loss = self.optimizer.loss_sum.item() / (step - previous)
        self.optimizer.loss_sum.zero_()
        self._durations.append((time.perf_counter() - self._mark[0]) / (step - self._mark[1]))
        if not math.isfinite(loss):
            raise Diverged(f"the loss is not finite by step {step}")
        entry = {"step": step, "loss": loss, "lr": learning_rate(self.config.train, step - 1)}
        if step in self._validate_at and (value := self._validate()) is not None:
            entry[f"val/{self.objective}"] = value
        self.history.append(entry | {"time": time.time()})
        self._mark = time.perf_counter(), step

    def _validate(self) -> float | None:
        """Measure the objective, and keep the weights unless earlier ones are to be preferred."""
        weights, splits = self.optimizer.weights, self.splits
        scores = score(
            self._model(weights), splits.train, splits.validation, self.config, [self.objective]
        )
        value, worse = scores[self.objective], metrics_of(self.config)[self.objective].loss
        best = self.best_score if self.config.train.keep == "best" else None
        if value is None or best is None or worse(value) <= worse(best):
            self.best_score, self.best_step = value, self.steps_done
            self._best_weights.copy_(weights)
        return value

    @serial_numpy()
    def _link(self, step: int) -> Links:
        with self.engine.scope():
            embedder = Embedder(self.network, self.optimizer.weights)
            embeddings = self._embed(embedder, self.corpus.thinned(self.corpus.frames))
        return link_recordings(self.corpus, embeddings, generator(self.config.seed, "links", step))

    def _spread(self, count: int) -> set[int]:
        """`count` evenly spaced steps, the last one included."""
        return {math.ceil(self.config.train.steps * (n + 1) / count) for n in range(count)}

    def _link_steps(self) -> set[int]:
        loss, steps = self.config.loss, self.config.train.steps
        if not (self.config.uses_targets and loss.cross_share):
            return set()
        gap = (1 - loss.cross_start) / loss.cross_refreshes
        return {int(steps * (loss.cross_start + n * gap)) for n in range(loss.cross_refreshes)}


_PROGRESS = ("steps_done", "best_step", "best_score", "history")
