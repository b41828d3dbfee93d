"""Keep NumPy or torch on one thread for a while."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from casa.util.lazy import torch


@contextmanager
def one_torch_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def serial_numpy() -> Iterator[None]:
    """OpenBLAS's idle threads spin, and take the cores from torch's.

    casa's matrix products in NumPy are too small to gain from threads anyway.
    """
    with _openblas().limit(limits=1):
        yield


@cache
def _openblas() -> ThreadpoolController:
    return ThreadpoolController().select(internal_api="openblas")
