"""The one way in which pickles are read: nothing that a file names is ever imported or called.

Each allowed name becomes an inert record of its arguments and state, and arrays are then rebuilt
from their bytes. That also reads the chumpy and old scipy.sparse objects in official body models,
without those packages.
"""

from __future__ import annotations

import math
import pickle
from collections import OrderedDict
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from casa.errors import InputError

_MOST_DENSE_ELEMENTS = 100_000_000  # of a sparse matrix; SMPL-X's has 576,125


class _Record:
    """A call that the pickle asked for."""

    name = ""
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        full = f"{module}.{name}"
        if full == "collections.OrderedDict":
            return OrderedDict
        if full in ("copy_reg._reconstructor", "copyreg._reconstructor"):
            return lambda kind, *_: kind()
        short = f"{module.partition('.')[0]}.{name}".replace("__builtin__", "builtins")
        if short not in _BUILDERS:
            raise pickle.UnpicklingError(
                f"it would run {full}; only arrays and plain values are read"
            )
        return type(name, (_Record,), {"name": short})


def read_pickle(file: IO[bytes]) -> Any:
    """The pickle at the file's position, as dicts, lists, numbers, text and numpy arrays."""
    try:
        return _build(_Reader(file, encoding="latin1").load(), {})
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(f"{getattr(file, 'name', 'a pickle')} cannot be read: {error}") from error


def _build(value: Any, built: dict[int, Any]) -> Any:
    """Replace records with arrays. A value that is referred to many times is built once."""
    if not isinstance(value, dict | list | tuple | _Record):
        return value
    if id(value) not in built:
        if isinstance(value, _Record):
            result = _BUILDERS[value.name](
                _build(value.arguments, built), _build(value.state, built)
            )
        elif isinstance(value, dict):
            result = {_build(key, built): _build(item, built) for key, item in value.items()}
        else:
            result = type(value)(_build(item, built) for item in value)
        built[id(value)] = result
    return built[id(value)]


def _raw(data: str | bytes) -> bytes:
    return data.encode("latin1") if isinstance(data, str) else data


def _array(_: Any, state: tuple[Any, ...]) -> np.ndarray:
    shape, dtype, fortran, data = state[-4:]
    flat = np.fromiter(data, object) if dtype.hasobject else np.frombuffer(_raw(data), dtype)
    return flat.reshape(shape, order="F" if fortran else "C")


def _buffer(arguments: tuple[Any, ...], _: Any) -> np.ndarray:
    data, dtype, shape, order = arguments
    return np.frombuffer(data, dtype).reshape(shape, order=order)


def _selection(_: Any, state: dict[str, Any]) -> np.ndarray:
    return state["a"].ravel()[state["idxs"]].reshape(state.get("preferred_shape") or -1)


def _sparse(state: dict[str, Any], by_column: bool) -> np.ndarray:
    shape = state.get("_shape") or state["shape"]
    if math.prod(shape) > _MOST_DENSE_ELEMENTS:
        raise ValueError(f"its sparse matrix of shape {shape} is too large")
    outer = np.searchsorted(state["indptr"], np.arange(len(state["data"])), "right") - 1
    dense = np.zeros(shape)
    np.add.at(dense.T if by_column else dense, (outer, state["indices"]), state["data"])
    return dense


_BUILDERS: dict[str, Callable[[Any, Any], Any]] = {
    "numpy._reconstruct": _array,
    "numpy._frombuffer": _buffer,
    "numpy.ndarray": lambda *_: None,
    "numpy.dtype": lambda arguments, state: np.dtype(str(arguments[0])).newbyteorder(state[1]),
    "numpy.scalar": lambda arguments, _: np.frombuffer(_raw(arguments[1]), arguments[0])[0].item(),
    "chumpy.Ch": lambda _, state: state["x"],
    "chumpy.Select": _selection,
    "scipy.csc_matrix": lambda _, state: _sparse(state, by_column=True),
    "scipy.csr_matrix": lambda _, state: _sparse(state, by_column=False),
    "_codecs.encode": lambda arguments, _: _raw(arguments[0]),
    "builtins.bytes": lambda *_: b"",
    "builtins.set": lambda arguments, _: set(*arguments),
    "builtins.object": lambda *_: None,
}
