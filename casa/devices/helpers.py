"""Processes that do a run's work on the CPU, so that the thread which feeds a GPU never does.

They are processes because that work is mostly small NumPy calls, which would hold Python's lock.
"""

import io
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch

from casa.data.dataset import Dataset

T = TypeVar("T")


class Helpers:
    """`count` processes that see no GPU. With none, a call is made at once, by the caller."""

    def __init__(self, count: int = 0) -> None:
        self.count = count
        self._sources: WeakKeyDictionary[Dataset, Callable[[], Dataset]] = WeakKeyDictionary()
        if count:
            # Unlike multiprocessing, loky does not run the user's script again in each process.
            from joblib.externals.loky import ProcessPoolExecutor

            threads = str(torch.get_num_threads())  # the same, so that the sums are the same
            environment = {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": threads}
            self._pool = ProcessPoolExecutor(
                count, initializer=_begin, initargs=(os.getpid(), int(threads)), env=environment
            )
            self._pool.submit(int)  # starts them all now

    def refer(self, dataset: Dataset, load: Callable[[], Dataset]) -> None:
        """Send `load` in the place of `dataset`. It should cache what it returns."""
        self._sources[dataset] = load

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        if self.count:
            call = io.BytesIO()
            _Pickler(call, self._sources).dump((function, arguments))
            return self._pool.submit(_call, call.getvalue())
        future: Future[T] = Future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def close(self) -> None:
        if self.count:
            self._pool.shutdown(kill_workers=True)


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, sources: WeakKeyDictionary[Dataset, Any]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._sources = sources

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Dataset) and value in self._sources:
            return self._sources[value], ()
        return NotImplemented


def _call(call: bytes) -> Any:
    function, arguments = pickle.loads(call)
    return function(*arguments)


def _begin(parent: int, threads: int) -> None:
    torch.set_num_threads(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on

    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
