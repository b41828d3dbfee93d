"""Carry out a step on a GPU: on the run's own stream, and as a CUDA graph where it can be one."""

import gc
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from casa.batches.batch import Batch, Shape, pack
from casa.batches.views import Views
from casa.errors import InputError
from casa.losses.total import Loss
from casa.training.engine import Awaited, Engine
from casa.training.optimizer import RATES, Optimizer
from casa.training.sampler import Sampler
from casa.training.shapes import Ladder

STREAMS = 32  # that torch has for a GPU; it hands them out in turn
STEPS_AHEAD = 4  # of the GPU: enough to keep it busy, and a bound on pinned memory

# No two runs may share a stream. cuBLAS has one workspace for each, whose address the graphs hold,
# and torch frees it as soon as any graph of that stream is dropped.
_owners: weakref.WeakValueDictionary[torch.cuda.Stream, Engine] = weakref.WeakValueDictionary()


class CudaEngine(Engine):
    """A step is one copy to the device and one graph. The host waits for neither."""

    def __init__(self, loss: Loss, optimizer: Optimizer, sampler: Sampler) -> None:
        super().__init__(loss, optimizer, sampler)
        self.replays = loss.config.train.gpu_kernels and loss.capturable
        self.path = "graph" if self.replays else "eager"
        self.ladder = Ladder(sampler, tight=not self.replays)
        self._graphs: dict[Shape, tuple[torch.cuda.CUDAGraph, Tensor]] = {}
        self._launched: deque[_Arrival] = deque(maxlen=STEPS_AHEAD)
        self.stream = torch.cuda.current_stream(self.device)  # on which the weights were made
        self._take_stream()

    def step(self, views: Views, rates: Tensor) -> None:
        if _owners.get(self.stream) is not self:  # it was closed
            self._take_stream()
        shape = self.ladder.shape(views)
        inputs = torch.cat([pack(views, shape), rates.view(torch.int32)]).pin_memory()
        with self.scope():
            if self.replays:
                if shape not in self._graphs:
                    self._capture(inputs.to(self.device, copy=True), shape)
                graph, buffer = self._graphs[shape]
                buffer.copy_(inputs, non_blocking=True)
                graph.replay()
            else:
                self._advance(inputs.to(self.device, non_blocking=True), shape)
        self._launched.append(_Arrival(self.stream.record_event()))

    def backlog(self) -> Awaited | None:
        return self._launched[0] if len(self._launched) == STEPS_AHEAD else None

    def read(self, tensor: Tensor) -> Awaited:
        with self.scope():
            pinned = tensor.to("cpu", non_blocking=True, copy=True)
        return _Arrival(self.stream.record_event(), pinned)

    @contextmanager
    def scope(self) -> Iterator[None]:
        with torch.cuda.device(self.device), torch.cuda.stream(self.stream):
            yield

    def close(self) -> None:
        if _owners.get(self.stream) is not self:
            return
        self._drain()
        while self._graphs:
            self._graphs.popitem()[1][0].reset()
        del _owners[self.stream]
        torch.cuda.empty_cache()  # nothing else gives a graph's pool back

    def _take_stream(self) -> None:
        for attempt in range(2 * STREAMS):
            if (stream := torch.cuda.Stream(self.device)) not in _owners:
                break
            if attempt == STREAMS - 1:
                gc.collect()  # of runs that were dropped unfinished
        else:
            raise InputError(f"one process can train at most {STREAMS} runs at a time on a GPU")
        stream.wait_stream(self.stream)
        # If the run is dropped, its tensors must not be reused while steps are still queued.
        self._drain = weakref.finalize(self, stream.synchronize)
        self._drain.atexit = False
        self.stream, self._pool, _owners[stream] = stream, torch.cuda.graph_pool_handle(), self

    def _advance(self, buffer: Tensor, shape: Shape) -> None:
        batch, rates = Batch.over(buffer[:-RATES], shape), buffer[-RATES:].view(torch.float32)
        # Backward on this thread too, so that it has the same device and the same cuBLAS handle.
        with torch.autograd.set_multithreading_enabled(False):
            loss, gradient = self._gradient(self.optimizer.weights.to(self.dtype), batch)
        self.optimizer.update(loss, gradient, rates)

    def _capture(self, buffer: Tensor, shape: Shape) -> None:
        """A run's graphs share one pool: none leaves a tensor in it, so any order is safe."""
        self._warm_up(buffer, shape)
        free, total = torch.cuda.mem_get_info(self.device)
        if free < total / 2:  # during a capture, torch cannot free its cache to make room
            torch.cuda.empty_cache()
        graph = torch.cuda.CUDAGraph()
        self._graphs[shape] = graph, buffer
        try:
            # torch.cuda.graph would first wait for every other run.
            with _no_collection():
                graph.capture_begin(self._pool, capture_error_mode="thread_local")
                try:
                    self._advance(buffer, shape)
                finally:
                    graph.capture_end()
        except BaseException:
            self.close()  # half a step must never be replayed
            raise

    def _warm_up(self, buffer: Tensor, shape: Shape) -> None:
        """Compile the kernels and fill the caches, by a step that is then undone."""
        before = [(tensor, tensor.clone()) for tensor in self.optimizer.tensors().values()]
        try:
            self._advance(buffer, shape)
        finally:
            for tensor, kept in before:
                tensor.copy_(kept)


class _Arrival:
    """A point in a stream, and the copy to the host that was queued before it."""

    def __init__(self, event: torch.cuda.Event, pinned: Tensor | None = None) -> None:
        self._event, self._pinned = event, pinned

    def done(self) -> bool:
        return self._event.query()

    def result(self) -> np.ndarray | None:
        self._event.synchronize()
        # A copy: freeing pinned memory on another thread could disturb a capture.
        return None if self._pinned is None else self._pinned.numpy().copy()


@contextmanager
def _no_collection() -> Iterator[None]:
    """A capture fails if the garbage collector destroys another graph during it."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
