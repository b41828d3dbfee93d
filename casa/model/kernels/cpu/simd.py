"""Vectors of floats for numba, with the arithmetic operators.

LLVM vectorises loops over a few dozen columns badly, so the kernels say it themselves. LLVM
lowers a vector to whatever the processor has. A vector has LANES floats, as the padding of rows
does; a wide one fills the processor's widest register. Numba's cache does not notice a change
to this file: delete `__pycache__` here after one.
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
from numba.core import cgutils, codegen
from numba.extending import models, overload, register_model

from casa.batches.spans import LANES

kernel: Callable[..., Any] = numba.njit(cache=True, nogil=True, error_model="numpy")
intrinsic: Callable[..., Any] = numba.extending.intrinsic  # whose callers omit the first argument

WIDE = 16 if "+avx512f" in codegen.get_host_cpu_features() else LANES

_FLOAT = ir.FloatType()


class _Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        super().__init__(name=f"Vector{lanes}")
        self.floats = ir.VectorType(_FLOAT, lanes)


register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.floats))


def array(tensor: torch.Tensor) -> np.ndarray:
    """The tensor's memory for a kernel; bfloat16 travels as int16."""
    tensor = tensor.detach()
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _integers(like: Any, bits: int = 32) -> ir.VectorType:
    return ir.VectorType(ir.IntType(bits), like.count)


def _ints(like: Any, value: int) -> ir.Constant:
    return ir.Constant(_integers(like), [value] * like.count)


def _spread(builder: Any, scalar: Any, floats: Any) -> Any:
    first = builder.insert_element(ir.Constant(floats, None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _ints(floats, 0))


def _vectors(vector: _Vector, context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The arguments as vectors: a scalar fills every lane."""
    return [
        arg
        if kind == vector
        else _spread(builder, context.cast(builder, arg, kind, types.float32), vector.floats)
        for arg, kind in zip(args, signature.args, strict=True)
    ]


def _llvm(builder: Any, name: str, *args: Any, returns: Any = None, **flags: Any) -> Any:
    floats = args[-1].type
    kind = ir.FunctionType(returns or floats, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(
        builder.module, kind, f"llvm.{name}.v{floats.count}f32"
    )
    return builder.call(function, args, **flags)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    index = [context.cast(builder, args[i], signature.args[i], types.intp) for i in (1, 2)]
    matrix = context.make_array(kind)(context, builder, args[0])
    return cgutils.get_item_pointer(context, builder, kind, matrix, index, wraparound=False)


def _loader(vector: _Vector) -> Any:
    """matrix[row, column : column + lanes], unchecked."""
    floats = vector.floats

    def typed(_: Any, matrix: Any, row: Any, column: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            address = _address(context, builder, signature, args)
            if matrix.dtype == types.float32:
                return builder.load(builder.bitcast(address, floats.as_pointer()), align=4)
            address = builder.bitcast(address, _integers(floats, 16).as_pointer())
            whole = builder.zext(builder.load(address, align=2), _integers(floats))
            return builder.bitcast(builder.shl(whole, _ints(floats, 16)), floats)

        return vector(matrix, row, column), emit

    return intrinsic(typed)


@intrinsic
def load_one(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column] of a float32 matrix, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args))

    return types.float32(matrix, row, column), emit


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data, floats = args[3], value.floats
        if matrix.dtype != types.float32:
            rounded = builder.add(builder.bitcast(data, _integers(floats)), _ints(floats, 0x8000))
            data = builder.trunc(builder.lshr(rounded, _ints(floats, 16)), _integers(floats, 16))
        address = _address(context, builder, signature, args)
        builder.store(data, builder.bitcast(address, data.type.as_pointer()), align=2)

    return types.none(matrix, row, column, value), emit


def _filler(vector: _Vector) -> Any:
    return intrinsic(lambda _, a: (vector(a), lambda *call: _vectors(vector, *call)[0]))


def _unary(build: Callable[..., Any], returns: Any = None) -> Any:
    def typed(_: Any, a: Any) -> Any:
        return (returns or a)(a), lambda *call: build(call[1], *call[3])

    return intrinsic(typed)


def _binary(build: Callable[..., Any]) -> Any:
    def typed(_: Any, a: Any, b: Any) -> Any:
        vector = a if isinstance(a, _Vector) else b
        return vector(a, b), lambda *call: build(call[1], *_vectors(vector, *call))

    return intrinsic(typed)


def _define(symbols: tuple[Any, ...], instruction: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))

    def for_vectors(a, b):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        return (lambda a, b: apply(a, b)) if _Vector in (type(a), type(b)) else None

    for symbol in symbols:
        overload(symbol)(for_vectors)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
_define((operator.truediv,), "fdiv")


def _exp(builder: Any, x: Any) -> Any:
    """eˣ = 2ⁿ eʳ with |r| ≤ ln 2 / 2, for x ≤ 0. The floor at −40 keeps denormals away."""
    floats = x.type

    def constant(value: float) -> Any:
        return _spread(builder, _FLOAT(value), floats)

    x = builder.select(builder.fcmp_ordered("<", x, constant(-40)), constant(-40), x)
    n = _llvm(
        builder, "floor", _llvm(builder, "fmuladd", x, constant(1 / math.log(2)), constant(0.5))
    )
    r = _llvm(builder, "fmuladd", n, constant(-math.log(2)), x)
    series = constant(1 / 720)
    for power in range(5, -1, -1):
        series = _llvm(builder, "fmuladd", series, r, constant(1 / math.factorial(power)))
    exponent = builder.add(builder.fptosi(n, _integers(floats)), _ints(floats, 127))
    return builder.fmul(series, builder.bitcast(builder.shl(exponent, _ints(floats, 23)), floats))


def _sum(builder: Any, a: Any) -> Any:
    return _llvm(builder, "vector.reduce.fadd", _FLOAT(0), a, returns=_FLOAT, fastmath=["reassoc"])


# A NaN in the first argument of `maximum` or `minimum` survives, so divergence stays visible.
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), b, a))
above = _binary(lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(">", a, b), a.type))
load, load_wide = _loader(_Vector(LANES)), _loader(_Vector(WIDE))
fill, fill_wide = _filler(_Vector(LANES)), _filler(_Vector(WIDE))
sqrt = _unary(lambda builder, a: _llvm(builder, "sqrt", a))
exp = _unary(_exp)
lane_sum = _unary(_sum, types.float32)


@kernel
def real_columns(width: int, columns: int) -> np.ndarray:
    """[1, columns]: 1 for the first `width`, then 0."""
    mask = np.zeros((1, columns), np.float32)
    for c in range(width):
        mask[0, c] = 1
    return mask
