"""Vector (SIMD) operations on sixteen floats, or *lanes*, which compiled code keeps in registers.

The compiled network builds its matrix products from these operations. Each Python function defines an operation, and
runs when the JIT is off. The matching `_emit_` function writes its LLVM instructions.
"""

import functools
import inspect
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from parlour_envs.compiler.intrinsics import in_every_lane, native, vector_at
from parlour_envs.core.records import Floats

LANES = 16


def load(matrix: Floats, row: int, column: int) -> Floats:
    """Return the sixteen floats that start at `matrix[row, column]`."""
    return matrix[row, column : column + LANES].copy()


def store(matrix: Floats, row: int, column: int, lanes: Floats) -> None:
    """Write sixteen floats to `matrix`, starting at `matrix[row, column]`."""
    matrix[row, column : column + LANES] = lanes


def repeat(number: Any) -> Floats:
    """Return `number` in every lane."""
    return np.full(LANES, number, np.float32)


def repeat_from(matrix: Floats, row: int, column: int) -> Floats:
    """Return `matrix[row, column]` in every lane."""
    return repeat(matrix[row, column])


def add(first: Floats, second: Floats) -> Floats:
    """Return the sum of two vectors."""
    return first + second


def multiply_add(first: Floats, second: Floats, total: Floats) -> Floats:
    """Return `first * second + total`, in one instruction if the processor has such an instruction."""
    return first * second + total


def where_positive(gate: Floats, lanes: Floats) -> Floats:
    """Return `lanes` where `gate` is above zero, and zero in the other lanes."""
    return np.where(gate <= 0, np.float32(0), lanes)


class LanesType(types.Type):
    """The Numba type of a vector of sixteen floats."""

    pass


_LANES, _VECTOR = LanesType("lanes"), ir.VectorType(ir.FloatType(), LANES)
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _flat_index(builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    return builder.add(builder.mul(row, builder.extract_value(matrix.shape, 1)), column)


def _emit_load(context: Any, builder: Any, matrix: Any, *at: Any) -> Any:
    return builder.load(vector_at(context, builder, matrix, _flat_index(builder, matrix, *at), LANES), align=1)


def _emit_store(context: Any, builder: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> None:
    builder.store(lanes, vector_at(context, builder, matrix, _flat_index(builder, matrix, row, column), LANES), align=1)


def _emit_repeat_from(context: Any, builder: Any, matrix: Any, *at: Any) -> Any:
    return in_every_lane(builder, builder.load(builder.gep(matrix.data, [_flat_index(builder, matrix, *at)])), LANES)


def _emit_multiply_add(context: Any, builder: Any, first: Any, second: Any, total: Any) -> Any:
    return builder.fadd(builder.fmul(first, second, flags=["contract"]), total, flags=["contract"])


def _emit_where_positive(context: Any, builder: Any, gate: Any, lanes: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<=", gate, _VECTOR(None)), _VECTOR(None), lanes)


_native = functools.partial(native, defined_in=inspect.currentframe().f_code)  # type: ignore[union-attr]
_native(load, _LANES, _emit_load)
_native(store, types.none, _emit_store)
_native(repeat, _LANES, lambda _, builder, number: in_every_lane(builder, number, LANES))
_native(repeat_from, _LANES, _emit_repeat_from)
_native(add, _LANES, lambda _, builder, first, second: builder.fadd(first, second))
_native(multiply_add, _LANES, _emit_multiply_add)
_native(where_positive, _LANES, _emit_where_positive)
