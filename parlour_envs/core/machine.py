"""The few operations that are written twice: in Python, and as the processor's own instructions.

The Python body is the definition. It runs with the JIT off, and a test holds the two together.
"""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable
from numba.np.arrayobj import populate_array

from parlour_envs.core.cache import CONFIG
from parlour_envs.core.jit import F

_I32, _I64, _F32 = ir.IntType(32), ir.IntType(64), ir.FloatType()
_MULTIPLIERS = (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)  # SplitMix64's
_ALL_BITS = (1 << 64) - 1
_CACHE_LINE = 64


def _native(returns: Any, emit: Callable[..., Any], constant_last: bool = False) -> Callable[[F], F]:
    """Compile calls of the decorated function to `emit`'s instructions. Integers reach `emit` as int64."""

    def register(function: F) -> F:
        def typer(*arguments: Any) -> Any:
            if constant_last and not isinstance(arguments[-1], types.IntegerLiteral):
                return None
            return returns

        typer.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
        type_callable(function)(lambda context: typer)

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            arguments = []
            for kind, value in zip(signature.args, values, strict=True):
                if isinstance(kind, types.Array):
                    arguments.append(context.make_array(kind)(context, builder, value))
                else:
                    wide = types.float32 if isinstance(kind, types.Float) else types.int64
                    arguments.append(context.cast(builder, value, kind, wide))
            if constant_last:
                arguments[-1] = signature.args[-1].literal_value
            result = emit(context, builder, *arguments)
            return context.get_dummy_value() if result is None else result

        lower_builtin(function, types.VarArg(types.Any))(lower)
        return function

    return register


def _vector_at(context: Any, builder: Any, array: Any, start: Any, width: int) -> Any:
    """A pointer to `width` items of a contiguous array."""
    if CONFIG.BOUNDSCHECK:
        for index in (start, builder.add(start, _I64(width - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    vector = ir.VectorType(array.data.type.pointee, width)
    return builder.bitcast(builder.gep(array.data, [start]), vector.as_pointer())


@_native(types.int64, lambda context, builder, bits: builder.ctpop(bits))
def count(bits: int) -> int:
    """How many members a set has."""
    return int(bits).bit_count()


@_native(types.int64, lambda context, builder, bits: builder.cttz(bits, cgutils.true_bit))
def lowest(bits: int) -> int:
    """The lowest member of a set that is not empty."""
    return (int(bits) & -int(bits)).bit_length() - 1


@_native(types.int64, lambda context, builder, bits: builder.sub(_I64(63), builder.ctlz(bits, cgutils.false_bit)))
def highest(bits: int) -> int:
    """The highest member of a set, or -1 if it is empty."""
    return int(bits).bit_length() - 1


def _emit_scramble(context: Any, builder: Any, number: Any) -> Any:
    number = builder.add(number, _I64(1))
    for multiplier, shift in zip(_MULTIPLIERS, (30, 27, 31), strict=True):
        number = builder.mul(number, _I64(multiplier))
        number = builder.xor(number, builder.lshr(number, _I64(shift)))
    return builder.lshr(number, _I64(2))


@_native(types.int64, _emit_scramble)
def scramble(number: int) -> int:
    """62 random-looking bits: the output of SplitMix64 at this position in its stream."""
    number = int(number) + 1
    for multiplier, shift in zip(_MULTIPLIERS, (30, 27, 31), strict=True):
        number = number * multiplier & _ALL_BITS
        number ^= number >> shift
    return number >> 2


def _registers(width: int, most: int) -> tuple[int, list[int]]:
    """The lanes in a register, and where each starts. The last overlaps its neighbour: a ragged end is slower."""
    lanes = min(most, 1 << width.bit_length() - 1)
    return lanes, sorted({*range(0, width - lanes, lanes), width - lanes})


def _in_every_lane(builder: Any, value: Any, lanes: int) -> Any:
    vector = ir.VectorType(value.type, lanes)
    first = builder.insert_element(vector(ir.Undefined), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, lanes)(None))


def _lanes(kind: Any, values: Iterable[Any]) -> Any:
    constants = [kind(value) for value in values]
    return ir.VectorType(kind, len(constants))(constants)


def _emit_spread(context: Any, builder: Any, out: Any, start: Any, bits: Any, width: int) -> None:
    item = out.data.type.pointee
    lanes, offsets = _registers(width, 8 if item == _F32 else 32)
    for offset in offsets:
        if item == _F32:  # several registers test their own bits of one copy
            word = _in_every_lane(builder, builder.trunc(builder.lshr(bits, _I64(offset // 24 * 24)), _I32), lanes)
            own = _lanes(_I32, (1 << offset % 24 + lane for lane in range(lanes)))
            flags = builder.icmp_unsigned("==", builder.and_(word, own), own)
        else:
            part = builder.trunc(builder.lshr(bits, _I64(offset)), ir.IntType(lanes))
            flags = builder.bitcast(part, ir.VectorType(ir.IntType(1), lanes))
        values = builder.select(flags, _lanes(item, [1] * lanes), _lanes(item, [0] * lanes))
        builder.store(values, _vector_at(context, builder, out, builder.add(start, _I64(offset)), lanes), align=1)


@_native(types.none, _emit_spread, constant_last=True)
def spread(out: Any, start: int, bits: int, width: int) -> None:
    """Write a set as `width` zeros and ones, from `out[start]` on. `width` must be a constant."""
    out[start : start + width] = (int(bits) >> np.arange(width)) & 1


def _emit_count_suits(context: Any, builder: Any, out: Any, cards: Any, width: int) -> None:
    lanes, offsets = _registers(width, 8)
    halves = [
        _in_every_lane(builder, builder.trunc(half, _I32), lanes)
        for half in (cards, builder.lshr(cards, _I64(2 * width)))
    ]
    for offset in offsets:
        ranks, two_suits = _lanes(_I32, range(offset, offset + lanes)), _lanes(_I32, [1 | 1 << width] * lanes)
        pairs = builder.add(*(builder.and_(builder.lshr(half, ranks), two_suits) for half in halves))
        cards = builder.and_(
            builder.add(pairs, builder.lshr(pairs, _lanes(_I32, [width] * lanes))), _lanes(_I32, [7] * lanes)
        )
        quarters = builder.fmul(builder.sitofp(cards, ir.VectorType(_F32, lanes)), _lanes(_F32, [0.25] * lanes))
        builder.store(quarters, _vector_at(context, builder, out, _I64(offset), lanes), align=1)


@_native(types.none, _emit_count_suits, constant_last=True)
def count_suits(out: Any, cards: int, width: int) -> None:
    """For each rank of a pack with `width` ranks, write how many of its cards are in the set, over four."""
    out[:width] = ((int(cards) >> np.arange(4 * width)) & 1).reshape(4, width).sum(axis=0) / 4


def _emit_scale(context: Any, builder: Any, out: Any, numbers: Any, factor: Any, width: int) -> None:
    lanes, offsets = _registers(width, 8)
    vector, factors = ir.VectorType(_F32, lanes), _in_every_lane(builder, factor, lanes)
    for offset in offsets:
        part = builder.load(_vector_at(context, builder, numbers, _I64(offset), lanes), align=1)
        if part.type != vector:
            part = builder.sitofp(part, vector)
        builder.store(builder.fmul(part, factors), _vector_at(context, builder, out, _I64(offset), lanes), align=1)


@_native(types.none, _emit_scale, constant_last=True)
def scale(out: Any, numbers: Any, factor: float, width: int) -> None:
    """Write the first `width` of `numbers`, times `factor`, as float32. `width` must be a constant."""
    out[:width] = numbers[:width].astype(np.float32) * np.float32(factor)


def _emit_wipe(context: Any, builder: Any, array: Any) -> None:
    cgutils.memset(builder, array.data, builder.mul(array.nitems, array.itemsize), 0)


@_native(types.none, _emit_wipe)
def wipe(array: Any) -> None:
    """Fill a contiguous array with zeros."""
    array[...] = 0


def _emit_fetch_ahead(context: Any, builder: Any, array: Any, index: Any) -> None:
    bytes_at = ir.IntType(8).as_pointer()
    hint = builder.module.declare_intrinsic(
        "llvm.prefetch", [bytes_at], ir.FunctionType(ir.VoidType(), [bytes_at, _I32, _I32, _I32])
    )
    length = builder.extract_value(array.strides, 0)
    start = builder.gep(builder.bitcast(array.data, bytes_at), [builder.mul(index, length)])
    with cgutils.for_range_slice(builder, _I64(0), length, _I64(_CACHE_LINE)) as (offset, _):
        builder.call(hint, [builder.gep(start, [offset]), _I32(1), _I32(2), _I32(1)])


@_native(types.none, _emit_fetch_ahead)
def fetch_ahead(array: Any, index: int) -> None:
    """Hint that `array[index]` will soon be wanted in the processor's cache. The index may be past the end."""


def _scratch_space(dtype: Any) -> Callable[[int], Any]:
    kind = types.Array(numba.from_dtype(np.dtype(dtype)), 1, "C")
    itemsize = np.dtype(dtype).itemsize

    def emit(context: Any, builder: Any, length: int) -> Any:
        data = cgutils.alloca_once(builder, context.get_data_type(kind.dtype), size=length)
        cgutils.memset(builder, data, _I64(length * itemsize), 0)
        array = context.make_array(kind)(context, builder)
        populate_array(array, data, [_I64(length)], [_I64(itemsize)], _I64(itemsize), meminfo=None)
        return array._getvalue()

    @_native(kind, emit, constant_last=True)
    def zeros(length: int) -> Any:
        return np.zeros(length, dtype)

    return zeros


# Zeroed arrays of a constant length, on the caller's stack. Never return one.
scratch = _scratch_space(np.int64)
scratch_floats = _scratch_space(np.float64)


def record_reader(dtype: np.dtype[Any]) -> Callable[[Any], Any]:
    """A function that views a flat vector as one record of `dtype`, without copying it."""
    kind = numba.from_dtype(dtype)

    @_native(kind, lambda context, builder, vector: builder.bitcast(vector.data, context.get_value_type(kind)))
    def as_record(vector: Any) -> Any:
        return vector.view(dtype)[0]

    return as_record
