"""A vector of eight floats for numba, with the arithmetic operators.

LLVM vectorises loops over a few dozen columns badly, so the kernels say it themselves. LLVM
lowers the vector to whatever the processor has. Numba's cache does not notice a change to this
file: delete `__pycache__` here after one.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from casa.batches.spans import LANES

kernel: Callable[..., Any] = numba.njit(cache=True, nogil=True, error_model="numpy")
intrinsic: Callable[..., Any] = numba.extending.intrinsic  # whose callers omit the first argument

_FLOAT = ir.FloatType()
_FLOATS = ir.VectorType(_FLOAT, LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_HALVES = ir.VectorType(ir.IntType(16), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


_VECTOR = _VectorType()
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def array(tensor: torch.Tensor) -> np.ndarray:
    """The tensor's memory for a kernel; bfloat16 travels as int16."""
    tensor = tensor.detach()
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _ints(value: int) -> ir.Constant:
    return ir.Constant(_INTS, [value] * LANES)


def _spread(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.Constant(_FLOATS, None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _ints(0))


def _vectors(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The arguments as vectors: a scalar fills every lane."""
    return [
        arg
        if kind == _VECTOR
        else _spread(builder, context.cast(builder, arg, kind, types.float32))
        for arg, kind in zip(args, signature.args, strict=True)
    ]


def _llvm(builder: Any, name: str, *args: Any, returns: Any = _FLOATS, **flags: Any) -> Any:
    kind = ir.FunctionType(returns, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, args, **flags)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    index = [context.cast(builder, args[i], signature.args[i], types.intp) for i in (1, 2)]
    matrix = context.make_array(kind)(context, builder, args[0])
    return cgutils.get_item_pointer(context, builder, kind, matrix, index, wraparound=False)


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + LANES], unchecked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        if matrix.dtype == types.float32:
            return builder.load(builder.bitcast(address, _FLOATS.as_pointer()), align=4)
        halves = builder.load(builder.bitcast(address, _HALVES.as_pointer()), align=2)
        return builder.bitcast(builder.shl(builder.zext(halves, _INTS), _ints(16)), _FLOATS)

    return _VECTOR(matrix, row, column), emit


@intrinsic
def load_one(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column] of a float32 matrix, in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(builder, builder.load(_address(context, builder, signature, args)))

    return _VECTOR(matrix, row, column), emit


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = args[3]
        if matrix.dtype != types.float32:
            rounded = builder.add(builder.bitcast(data, _INTS), _ints(0x8000))
            data = builder.trunc(builder.lshr(rounded, _ints(16)), _HALVES)
        address = _address(context, builder, signature, args)
        builder.store(data, builder.bitcast(address, data.type.as_pointer()), align=2)

    return types.none(matrix, row, column, value), emit


def _unary(build: Callable[..., Any], returns: Any = _VECTOR) -> Any:
    def typed(_: Any, a: Any) -> Any:
        return returns(a), lambda *call: build(call[1], *_vectors(*call))

    return intrinsic(typed)


def _binary(build: Callable[..., Any]) -> Any:
    def typed(_: Any, a: Any, b: Any) -> Any:
        return _VECTOR(a, b), lambda *call: build(call[1], *_vectors(*call))

    return intrinsic(typed)


def _define(symbols: tuple[Any, ...], instruction: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    for symbol in symbols:
        overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if _VECTOR in (a, b) else None)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
_define((operator.truediv,), "fdiv")


def _exp(builder: Any, x: Any) -> Any:
    """eˣ = 2ⁿ eʳ with |r| ≤ ln 2 / 2, for x ≤ 0. The floor at −40 keeps denormals away."""

    def constant(value: float) -> Any:
        return _spread(builder, _FLOAT(value))

    x = builder.select(builder.fcmp_ordered("<", x, constant(-40)), constant(-40), x)
    n = _llvm(
        builder, "floor", _llvm(builder, "fmuladd", x, constant(1 / math.log(2)), constant(0.5))
    )
    r = _llvm(builder, "fmuladd", n, constant(-math.log(2)), x)
    series = constant(1 / 720)
    for power in range(5, -1, -1):
        series = _llvm(builder, "fmuladd", series, r, constant(1 / math.factorial(power)))
    exponent = builder.shl(builder.add(builder.fptosi(n, _INTS), _ints(127)), _ints(23))
    return builder.fmul(series, builder.bitcast(exponent, _FLOATS))


def _sum(builder: Any, a: Any) -> Any:
    return _llvm(builder, "vector.reduce.fadd", _FLOAT(0), a, returns=_FLOAT, fastmath=["reassoc"])


# A NaN in the first argument of `maximum` or `minimum` survives, so divergence stays visible.
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), b, a))
above = _binary(lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(">", a, b), _FLOATS))
fill = _unary(lambda _, a: a)
sqrt = _unary(lambda builder, a: _llvm(builder, "sqrt", a))
exp = _unary(_exp)
lane_sum = _unary(_sum, types.float32)
lane_max = _unary(lambda b, a: _llvm(b, "vector.reduce.fmax", a, returns=_FLOAT), types.float32)


@kernel
def real_columns(width: int, columns: int) -> np.ndarray:
    """[1, columns]: 1 for the first `width`, then 0."""
    mask = np.zeros((1, columns), np.float32)
    for c in range(width):
        mask[0, c] = 1
    return mask
