"""Carry out a step: in shards on CPU threads, or as a CUDA graph on the run's own stream."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch
from torch import Tensor

from casa.batches.batch import Batch, Shape, pack
from casa.batches.views import Views
from casa.config import TrainConfig
from casa.errors import SettingError
from casa.losses.total import Loss
from casa.training.optimizer import RATES, Optimizer
from casa.training.sampler import Sampler
from casa.training.shapes import Ladder, shards


def choose_device(config: TrainConfig) -> torch.device:
    if config.device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(config.device)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise SettingError(
            "train.device",
            f"train.device is {device}, but torch sees {torch.cuda.device_count()} GPUs",
        )
    return device


def choose_dtype(config: TrainConfig, device: torch.device) -> torch.dtype:
    if config.precision != "auto":
        return getattr(torch, config.precision)
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


class Engine:
    def __init__(self, loss: Loss, optimizer: Optimizer, sampler: Sampler) -> None:
        self.loss, self.optimizer, self.sampler = loss, optimizer, sampler
        self.device = optimizer.weights.device
        self.dtype = choose_dtype(optimizer.config, self.device)

    def step(self, views: Views, rates: Tensor) -> None:
        raise NotImplementedError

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


class CudaEngine(Engine):
    """A step is one copy to the device and, with `gpu_kernels`, one graph. Nothing comes back."""

    def __init__(self, loss: Loss, optimizer: Optimizer, sampler: Sampler) -> None:
        super().__init__(loss, optimizer, sampler)
        self.stream = torch.cuda.Stream(self.device)
        self.stream.wait_stream(torch.cuda.current_stream(self.device))
        self._pool = torch.cuda.graph_pool_handle()
        self._graphs: dict[Shape, tuple[torch.cuda.CUDAGraph, Tensor]] = {}
        self._ladder = Ladder(sampler, tight=not optimizer.config.gpu_kernels)

    def scope(self) -> contextlib.AbstractContextManager[Any]:
        return torch.cuda.stream(self.stream)

    def step(self, views: Views, rates: Tensor) -> None:
        shape = self._ladder.shape(views)
        inputs = torch.cat([pack(views, shape), rates.view(torch.int32)]).pin_memory()
        with self.scope():
            if not self.optimizer.config.gpu_kernels:
                self._advance(inputs.to(self.device, non_blocking=True), shape)
                return
            if shape not in self._graphs:
                self._graphs[shape] = self._capture(inputs.to(self.device), shape)
            graph, buffer = self._graphs[shape]
            buffer.copy_(inputs, non_blocking=True)
            graph.replay()

    def _advance(self, buffer: Tensor, shape: Shape, update: bool = True) -> None:
        batch, rates = Batch.over(buffer[:-RATES], shape), buffer[-RATES:].view(torch.float32)
        loss, gradient = self._gradient(self.optimizer.weights.to(self.dtype), batch)
        if update:
            self.optimizer.update(loss, gradient, rates)

    def _capture(self, buffer: Tensor, shape: Shape) -> tuple[torch.cuda.CUDAGraph, Tensor]:
        if not self._graphs:
            self._advance(buffer, shape, update=False)  # compiles the kernels and fills caches
        graph = torch.cuda.CUDAGraph()
        # torch.cuda.graph would first wait for every other run and empty the allocator's cache.
        graph.capture_begin(self._pool, capture_error_mode="thread_local")
        try:
            self._advance(buffer, shape)
        finally:
            graph.capture_end()
        return graph, buffer


ENGINES: dict[str, type[Engine]] = {"cpu": CpuEngine, "cuda": CudaEngine}
