"""What carries out a step, and how a CPU does: in shards, on threads."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from casa.batches.batch import Batch, Shape, pack
from casa.batches.views import Views
from casa.config import TrainConfig
from casa.losses.total import Loss
from casa.training.optimizer import Optimizer
from casa.training.sampler import Sampler
from casa.training.shapes import shards


class Awaited(Protocol):
    """Something that a device or a helper is working on."""

    def done(self) -> bool: ...

    def result(self) -> Any:
        """Waits, if it is not done."""


class Known(NamedTuple):
    value: Any

    def done(self) -> bool:
        return True

    def result(self) -> Any:
        return self.value


def choose_dtype(config: TrainConfig, device: torch.device) -> torch.dtype:
    if config.precision != "auto":
        return getattr(torch, config.precision)
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


class Engine:
    path = "eager"

    def __init__(self, loss: Loss, optimizer: Optimizer, sampler: Sampler) -> None:
        self.loss, self.optimizer, self.sampler = loss, optimizer, sampler
        self.device = optimizer.weights.device
        self.dtype = choose_dtype(optimizer.config, self.device)

    def step(self, views: Views, rates: Tensor) -> None:
        raise NotImplementedError

    def backlog(self) -> Awaited | None:
        """The earlier step that should have ended before another is queued."""
        return None

    def read(self, tensor: Tensor) -> Awaited:
        """One of the optimizer's tensors as an array, as the steps so far leave it."""
        return Known(tensor.numpy().copy())

    def close(self) -> None:
        """Give the device's memory back. Another step takes it again."""

    def scope(self) -> contextlib.AbstractContextManager[Any]:
        """Inside it, work on the optimizer's tensors is ordered with the steps."""
        return contextlib.nullcontext()

    def _gradient(self, weights: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        with torch.enable_grad():
            weights = weights.detach().requires_grad_()
            loss = self.loss(weights, batch)
            return loss.detach(), torch.autograd.grad(loss, weights)[0].float()


class CpuEngine(Engine):
    """Shards depend on the batch alone and add up in order, whatever the number of threads."""

    def step(self, views: Views, rates: Tensor) -> None:
        weights = self.optimizer.weights.to(self.dtype)
        pool = _workers(torch.get_num_threads())

        def shard(first: int, shape: Shape) -> tuple[Tensor, Tensor]:
            return self._gradient(weights, Batch.over(pack(views, shape, first), shape))

        def update() -> None:
            losses, gradients = zip(*results, strict=True)
            self.optimizer.update(
                sum(losses[1:], losses[0]), sum(gradients[1:], gradients[0]), rates
            )

        # oneDNN plans each bfloat16 product once per shape.
        pieces = shards(views, self.sampler, multiple=64 if self.dtype == torch.bfloat16 else 1)
        results = list(pool.map(shard, *zip(*pieces, strict=True)))
        pool.submit(update).result()


@cache
def _workers(count: int) -> ThreadPoolExecutor:
    """Threads in which torch itself uses one thread: whole shards scale better than operations."""

    def single_threaded() -> None:
        torch.get_num_threads()  # a thread's first call would undo the next line
        torch.set_num_threads(1)

    return ThreadPoolExecutor(count, "casa-shard", single_threaded)
