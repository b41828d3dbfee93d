"""Keep NumPy's matrix products on one thread where they alternate with other work.

OpenBLAS's idle threads spin, and take the cores from torch's. These products are too small to
gain from threads anyway.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@contextmanager
def serial_numpy() -> Iterator[None]:
    with _openblas().limit(limits=1):
        yield


@cache
def _openblas() -> ThreadpoolController:
    return ThreadpoolController().select(internal_api="openblas")
