"""Stand-ins for CUDA's streams, events and graphs, so that a CPU can run the GPU's engine.

A graph records torch's operations and replays them on the same tensors, so a value that the host
baked into it stays baked. An event is done only after it was asked a few times.
"""

import gc
import itertools
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from casa.training import cuda_engine, placement

# Settings for a run on the stand-ins. A graph cannot record the numba kernels.
ON_FAKE_GPU = {"train.device": "cpu", "train.cpu_kernels": False}
_FROM_THE_HOST = ("_local_scalar_dense", "nonzero", "masked_select", "lift_fresh", "is_nonzero")


class Event:
    def __init__(self, stream):
        stream.recorded += 1
        self.stream, self.number, self.lag = stream, stream.recorded, stream.gpu.lag

    def query(self):
        assert not self.stream.gpu.capturing
        self.lag -= 1
        if self.lag < 0:
            self.stream.reached = max(self.stream.reached, self.number)
        return self.number <= self.stream.reached

    def synchronize(self):
        self.stream.gpu.waits += self.number > self.stream.reached
        self.stream.reached = max(self.stream.reached, self.number)


class Stream:
    def __init__(self, gpu):
        self.gpu, self.recorded, self.reached = gpu, 0, 0

    def wait_stream(self, _):
        pass

    def synchronize(self):
        assert not self.gpu.capturing

    def record_event(self):
        return Event(self)


class Graph(TorchDispatchMode):
    def __init__(self, gpu):
        super().__init__()
        self.gpu, self.calls, self.overwritten = gpu, [], []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation.overloadpacket.__name__ in _FROM_THE_HOST:
            raise RuntimeError(f"{operation} is not permitted during a capture")
        for argument, value in zip(operation._schema.arguments, args, strict=False):
            if argument.alias_info and argument.alias_info.is_write:
                self.overwritten.append((value.detach(), value.clone()))
        result = operation(*args, **(kwargs or {}))
        if not operation.is_view and torch.Tag.inplace_view not in operation.tags:
            self.calls.append((operation, args, kwargs or {}, result))
        return result

    def capture_begin(self, pool, capture_error_mode):
        gpu = self.gpu
        assert gpu.current is not gpu.default and not gpu.capturing and not gc.isenabled()
        assert pool not in gpu.released, "torch refuses a pool whose graphs are all gone"
        assert all(g.pool == pool for g in gpu.graphs if g.stream is gpu.current), "shared stream"
        self.pool, self.stream, gpu.capturing = pool, gpu.current, True
        gpu.graphs.append(self)
        gpu.captures += 1
        if gpu.computes:
            self.__enter__()

    def capture_end(self):
        if self.gpu.computes:
            self.__exit__(None, None, None)
        self.gpu.capturing = False
        while self.overwritten:  # a capture computes nothing
            tensor, before = self.overwritten.pop()
            tensor.copy_(before)

    @torch.no_grad()
    def replay(self):
        assert self in self.gpu.graphs and self.gpu.current is self.stream
        for operation, args, kwargs, result in self.calls:
            again = operation(*args, **kwargs)
            for old, new in zip(tree_leaves(result), tree_leaves(again), strict=True):
                if old is not None and old is not new:
                    old.copy_(new)

    def reset(self):
        assert not self.gpu.capturing
        self.gpu.graphs.remove(self)
        self.gpu.released.add(self.pool)


def install(patch, lag=2, computes=True):
    """Every run on the CPU now gets the GPU's engine. Without `computes`, a replay does nothing."""
    gpu = SimpleNamespace(lag=lag, computes=computes, capturing=False, graphs=[], released=set())
    gpu.captures = gpu.waits = gpu.emptied = 0
    gpu.current = gpu.default = Stream(gpu)
    streams = itertools.cycle([Stream(gpu) for _ in range(cuda_engine.STREAMS)])

    @contextmanager
    def stream(chosen):
        before, gpu.current = gpu.current, chosen
        try:
            yield
        finally:
            gpu.current = before

    def empty_cache():
        assert not gpu.capturing
        gpu.emptied += 1

    for name, fake in {
        "Stream": lambda device: next(streams),
        "current_stream": lambda device: gpu.current,
        "stream": stream,
        "device": lambda device: nullcontext(),
        "CUDAGraph": lambda: Graph(gpu),
        "graph_pool_handle": object,
        "mem_get_info": lambda device: (1, 1),
        "empty_cache": empty_cache,
    }.items():
        patch.setattr(torch.cuda, name, fake)
    patch.setattr(torch.Tensor, "pin_memory", torch.Tensor.clone)
    patch.setitem(placement.ENGINES, "cpu", cuda_engine.CudaEngine)
    return gpu
