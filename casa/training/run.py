"""One training run: an object that takes a step, and whose state can be saved."""

import math
import statistics
import time
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from casa.aligner import checkpoint
from casa.aligner.trained import TrainedModel
from casa.augment import Augmenter
from casa.batches.corpus import corpus_of
from casa.batches.links import Links
from casa.config import Config
from casa.data.dataset import Dataset
from casa.data.seen import Seen
from casa.devices.gpu import choose_device
from casa.devices.helpers import Helpers
from casa.errors import Diverged, InputError
from casa.losses.total import Loss
from casa.metrics import metrics_of
from casa.training.engine import Awaited, Known
from casa.training.fitting import choose_objective, fit_to_data, prepared
from casa.training.initial import Initial, with_initial
from casa.training.key import identity
from casa.training.optimizer import Optimizer, learning_rate
from casa.training.placement import ENGINES, describe, embedding_device, with_safe_kernels
from casa.training.sampler import Sampler
from casa.training.snapshot import Snapshot

LOG_ENTRIES = 100


class Run:
    def __init__(
        self,
        dataset: Dataset,
        config: Config,
        objective: str | None = None,
        helpers: Helpers | None = None,
    ) -> None:
        """`helpers` validate and link recordings for it, which changes no result."""
        self.dataset, self.config = dataset, fit_to_data(with_initial(config), dataset)
        config = self.config
        self.objective = choose_objective(config, dataset, objective)
        self.splits, normalizer = prepared(dataset, config.data)
        self.seen = Seen.of(dataset, self.splits, normalizer.joints)
        self.corpus = corpus_of(
            self.splits.train, normalizer, config.data.window, config.data.detail
        )
        self.sampler = Sampler(self.corpus, config)

        device = choose_device(config.train.device)
        config, fault = with_safe_kernels(config, self.sampler, device)
        self.augmenter = Augmenter(dataset, self.corpus, config, self.sampler.longest, device)
        loss = Loss(config, self.augmenter)
        self.network, layout = loss.network, loss.network.layout
        first = layout.initial(config.seed)
        if config.initial:
            initial = Initial(config, dataset)
            first, self.seen = initial.weights(first), self.seen | initial.seen
            self.splits = initial.held_out(self.splits)
        weights = layout.pack(first)
        self._best_weights, weights = weights.numpy().copy(), weights.to(device)
        self.optimizer = Optimizer(config.train, weights, layout.matrices(), layout.learned)
        self.engine = ENGINES[device.type](loss, self.optimizer, self.sampler)
        self._embeds_on = embedding_device(config, weights)
        self.helpers = helpers if helpers and self._embeds_on.type == "cpu" else Helpers()
        self._here = describe(self.engine, fault)

        self.steps_done, self.best_step = 0, 0
        self.best_score: float | None = None
        self.history: list[dict[str, float]] = []
        self.hardware: list[dict[str, str]] = []
        """What has taken its steps: more than one, if it went on elsewhere."""
        self.stopped = False
        self._validation_due = False
        self._losses: deque[tuple[int, Awaited]] = deque()  # by step, on their way to the history
        self._links: Links | None = None
        self._validate_at = self._spread(config.train.validations)
        self._log_at = self._spread(LOG_ENTRIES) | self._validate_at
        self._link_at = self._link_steps()
        self._durations: list[float] = []
        self._mark = time.perf_counter(), 0

    @property
    def done(self) -> bool:
        return self.steps_done >= self.config.train.steps and not self._validation_due

    @property
    def step_seconds(self) -> float | None:
        """The steady time of a step, without validation, since this process took up the run."""
        return statistics.median(self._durations) if self._durations else None

    def step(self) -> None:
        """One optimizer step, and the logging and validation that fall due after it."""
        for awaited in self.stepping():
            awaited.result()

    def stepping(self) -> Iterator[Awaited]:
        """`step`, which yields whatever it must wait for, so that other runs can go on meanwhile.

        The state can be saved at each of those points.
        """
        if not self._validation_due:
            if self.steps_done in self._link_at:
                snapshot = yield from self._now()
                self._links = yield from _awaiting(self.helpers.submit(snapshot.link))
            if backlog := self.engine.backlog():
                yield from _awaiting(backlog)
            self._optimize()
        if self._validation_due:
            yield from self._validate()
        while self._losses and self._losses[0][1].done():  # from a GPU, a few steps late
            self._log(self._entry())
        if self.done:
            self.engine.close()

    def stop(self) -> None:
        """Tell `drive` to leave this run unfinished."""
        self.stopped = True

    def best(self) -> TrainedModel:
        """The model that `train.keep` asks for, among those validated so far."""
        return self.kept().model()

    def kept(self) -> Snapshot:
        """What `best` makes its model of, for another process to do so."""
        info = {
            "step": self.best_step,
            "objective": self.objective,
            "score": self.best_score,
            "data": self.dataset.digest,
            "pose_prior": self.augmenter.setup.prior_name,
            "hardware": list(self.hardware),
        }
        return replace(self._snapshot(self._best_weights), info=info, seen=self.seen)

    def state(self) -> bytes:
        """All that `restore` needs to go on exactly as this run would."""
        tensors = self.optimizer.tensors()
        arrays = {name: self.engine.read(tensor).result() for name, tensor in tensors.items()}
        arrays["best"] = self._best_weights
        if self._links:
            arrays |= {f"links.{name}": array for name, array in asdict(self._links).items()}
        progress = {name: getattr(self, name) for name in _PROGRESS}
        progress["losses"] = [(step, total.result().item()) for step, total in self._losses]
        return checkpoint.dump("training state", {"run": self._identity(), **progress}, arrays)

    def restore(self, state: bytes) -> None:
        header, arrays = checkpoint.load("training state", state, "the training state")
        if header["run"] != self._identity():
            raise InputError("the training state is of a run with other settings or data")
        with self.engine.scope():
            for name, tensor in self.optimizer.tensors().items():
                tensor.copy_(torch.tensor(arrays.pop(name)))
        self._best_weights = arrays.pop("best")
        links = {name.removeprefix("links."): array for name, array in arrays.items()}
        self._links = Links(**links) if links else None
        for name in _PROGRESS:
            setattr(self, name, header[name])
        self._losses = deque((step, Known(np.array(total))) for step, total in header["losses"])
        self._mark = time.perf_counter(), self.steps_done

    def _identity(self) -> dict[str, Any]:
        return identity(self.config, self.dataset, self.objective)

    def _optimize(self) -> None:
        if self._here not in self.hardware:
            self.hardware.append(self._here)
        views = self.sampler.draw(self.steps_done, self._links)
        self.engine.step(views, self.optimizer.rates(self.steps_done))
        step = self.steps_done = self.steps_done + 1
        self._validation_due = step in self._validate_at
        if step in self._log_at:
            self._losses.append((step, self.engine.read(self.optimizer.loss_sum)))
            with self.engine.scope():
                self.optimizer.loss_sum.zero_()
            self._durations.append((time.perf_counter() - self._mark[0]) / (step - self._mark[1]))
            self._mark = time.perf_counter(), step

    def _entry(self) -> dict[str, float]:
        """For the history, from the oldest loss that is not yet in it."""
        (step, total), previous = self._losses[0], self.history[-1]["step"] if self.history else 0
        loss = total.result().item() / (step - previous)
        if not math.isfinite(loss):
            raise Diverged(f"the loss is not finite by step {step}")
        return {"step": step, "loss": loss, "lr": learning_rate(self.config.train, step - 1)}

    def _log(self, entry: dict[str, float]) -> None:
        self.history.append(entry | {"time": time.time()})
        self._losses.popleft()

    def _validate(self) -> Iterator[Awaited]:
        """Measure the objective, and keep the weights unless earlier ones are to be preferred."""
        snapshot = yield from self._now()
        while len(self._losses) > 1:
            self._log(self._entry())
        entry = self._entry()
        value = yield from _awaiting(self.helpers.submit(snapshot.validate, self.objective))
        worse = metrics_of(self.config)[self.objective].loss
        best = self.best_score if self.config.train.keep == "best" else None
        if value is None or best is None or worse(value) <= worse(best):
            self.best_score, self.best_step = value, self.steps_done
            self._best_weights = snapshot.weights
        self._log(entry if value is None else entry | {f"val/{self.objective}": value})
        self._validation_due, self._mark = False, (time.perf_counter(), self.steps_done)

    def _now(self) -> Generator[Awaited, None, Snapshot]:
        return self._snapshot((yield from _awaiting(self.engine.read(self.optimizer.weights))))

    def _snapshot(self, weights: np.ndarray) -> Snapshot:
        return Snapshot(
            self.dataset, self.config, self.network, weights, self.steps_done, self._embeds_on
        )

    def _spread(self, count: int) -> set[int]:
        """`count` evenly spaced steps, the last one included."""
        return {math.ceil(self.config.train.steps * (n + 1) / count) for n in range(count)}

    def _link_steps(self) -> set[int]:
        loss, steps = self.config.loss, self.config.train.steps
        if not (self.config.uses_targets and loss.cross_share):
            return set()
        gap = (1 - loss.cross_start) / loss.cross_refreshes
        return {int(steps * (loss.cross_start + n * gap)) for n in range(loss.cross_refreshes)}


def _awaiting(awaited: Awaited) -> Generator[Awaited, None, Any]:
    if not awaited.done():
        yield awaited
    return awaited.result()


_PROGRESS = ("steps_done", "best_step", "best_score", "history", "hardware", "_validation_due")
