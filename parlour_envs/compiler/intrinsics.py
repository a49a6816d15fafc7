"""The operations of `core.machine` as the processor's own instructions. A test holds the two together."""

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

from parlour_envs.core import machine

_I32, _I64, _F32 = ir.IntType(32), ir.IntType(64), ir.FloatType()
_CACHE_LINE = 64
_MOST_UNROLLED = 2048  # floats that are cleared sooner in place than by a call of memset

NATIVE: dict[Callable[..., Any], tuple[Any, ...]] = {}  # each with the code of the modules that define it
_DEFINITION = inspect.currentframe().f_code  # type: ignore[union-attr]  # this module as it was loaded, for the cache


def fetch_ahead(array: Any, index: int) -> None:
    """Hint that `array[index]` will soon be wanted in the processor's cache. The index may be past the end."""


def copy_items(target: Any, at: int, source: Any, start: int, count: int) -> None:
    """Between two contiguous vectors of one type, which do not overlap."""
    target[at : at + count] = source[start : start + count]


def as_record(vector: Any, dtype: Any) -> Any:
    """View a flat vector as one record of `dtype`, without copying it."""
    return vector.view(dtype)[0]


def as_blank_record(vector: Any, dtype: Any) -> Any:
    """As `as_record`, with every field set to zero."""
    vector[:] = 0
    return as_record(vector, dtype)


def native(
    function: Callable[..., Any],
    returns: Any,
    emit: Callable[..., Any],
    constant_last: bool = False,
    defined_in: Any = None,
) -> None:
    """Compile calls of `function` to `emit`'s instructions. Integers reach `emit` as int64.

    With no `returns`, the last argument is a dtype, and the result is of that type.
    """

    def typer(*arguments: Any) -> Any:
        if constant_last and not isinstance(arguments[-1], types.IntegerLiteral):
            return None
        return arguments[-1].dtype if returns is None else returns

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = []
        for kind, value in zip(signature.args, values, strict=True):
            if isinstance(kind, types.Array):
                arguments.append(context.make_array(kind)(context, builder, value))
            elif isinstance(kind, types.DType):
                arguments.append(context.get_value_type(kind.dtype))
            elif isinstance(kind, types.Number | types.Boolean):
                wide = types.float32 if isinstance(kind, types.Float) else types.int64
                arguments.append(context.cast(builder, value, kind, wide))
            else:
                arguments.append(value)
        if constant_last:
            arguments[-1] = signature.args[-1].literal_value
        result = emit(context, builder, *arguments)
        return context.get_dummy_value() if result is None else result

    typer.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    type_callable(function)(lambda context: typer)
    lower_builtin(function, types.VarArg(types.Any))(lower)
    NATIVE[function] = _DEFINITION, defined_in


def vector_at(context: Any, builder: Any, array: Any, start: Any, width: int) -> Any:
    """A pointer to `width` items of a contiguous array."""
    if context.enable_boundscheck:
        for index in (start, builder.add(start, _I64(width - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    vector = ir.VectorType(array.data.type.pointee, width)
    return builder.bitcast(builder.gep(array.data, [start]), vector.as_pointer())


def _emit_scramble(context: Any, builder: Any, number: Any) -> Any:
    number = builder.add(number, _I64(1))
    for multiplier, shift in machine.SPLITMIX:
        number = builder.mul(number, _I64(multiplier))
        number = builder.xor(number, builder.lshr(number, _I64(shift)))
    return builder.lshr(number, _I64(2))


def _registers(width: int, most: int) -> tuple[int, list[int]]:
    """The lanes in a register, and where each starts. The last overlaps its neighbour: a ragged end is slower."""
    lanes = min(most, 1 << width.bit_length() - 1)
    return lanes, sorted({*range(0, width - lanes, lanes), width - lanes})


def in_every_lane(builder: Any, value: Any, lanes: int) -> Any:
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
            word = in_every_lane(builder, builder.trunc(builder.lshr(bits, _I64(offset // 24 * 24)), _I32), lanes)
            own = _lanes(_I32, (1 << offset % 24 + lane for lane in range(lanes)))
            flags = builder.icmp_unsigned("==", builder.and_(word, own), own)
        else:
            part = builder.trunc(builder.lshr(bits, _I64(offset)), ir.IntType(lanes))
            flags = builder.bitcast(part, ir.VectorType(ir.IntType(1), lanes))
        values = builder.select(flags, _lanes(item, [1] * lanes), _lanes(item, [0] * lanes))
        builder.store(values, vector_at(context, builder, out, builder.add(start, _I64(offset)), lanes), align=1)


def _emit_count_suits(context: Any, builder: Any, out: Any, cards: Any, width: int) -> None:
    lanes, offsets = _registers(width, 8)
    halves = [
        in_every_lane(builder, builder.trunc(half, _I32), lanes)
        for half in (cards, builder.lshr(cards, _I64(2 * width)))
    ]
    for offset in offsets:
        ranks, two_suits = _lanes(_I32, range(offset, offset + lanes)), _lanes(_I32, [1 | 1 << width] * lanes)
        pairs = builder.add(*(builder.and_(builder.lshr(half, ranks), two_suits) for half in halves))
        cards = builder.and_(
            builder.add(pairs, builder.lshr(pairs, _lanes(_I32, [width] * lanes))), _lanes(_I32, [7] * lanes)
        )
        quarters = builder.fmul(builder.sitofp(cards, ir.VectorType(_F32, lanes)), _lanes(_F32, [0.25] * lanes))
        builder.store(quarters, vector_at(context, builder, out, _I64(offset), lanes), align=1)


def _emit_scale(context: Any, builder: Any, out: Any, numbers: Any, factor: Any, width: int) -> None:
    lanes, offsets = _registers(width, 8)
    vector, factors = ir.VectorType(_F32, lanes), in_every_lane(builder, factor, lanes)
    for offset in offsets:
        part = builder.load(vector_at(context, builder, numbers, _I64(offset), lanes), align=1)
        if part.type != vector:
            part = builder.sitofp(part, vector)
        builder.store(builder.fmul(part, factors), vector_at(context, builder, out, _I64(offset), lanes), align=1)


def _in_place(change: Callable[..., Any]) -> Callable[..., None]:
    """Emit `change` on an array's first items as one register, and on numbers that fill one each."""

    def emit(context: Any, builder: Any, array: Any, *numbers: Any) -> None:
        item, width = array.data.type.pointee, numbers[-1]
        place = vector_at(context, builder, array, _I64(0), width)
        filled = (in_every_lane(builder, builder.trunc(each, item), width) for each in numbers[:-1])
        builder.store(change(builder, builder.load(place, align=1), *filled), place, align=1)

    return emit


def _close_gap(builder: Any, numbers: Any, floor: Any, gap: Any) -> Any:
    excess, zeros = builder.sub(numbers, floor), numbers.type(None)
    excess = builder.select(builder.icmp_signed(">", excess, zeros), excess, zeros)
    return builder.sub(numbers, builder.select(builder.icmp_signed("<", excess, gap), excess, gap))


def _emit_wipe(context: Any, builder: Any, array: Any) -> None:
    cgutils.memset(builder, array.data, builder.mul(array.nitems, array.itemsize), 0)


def _emit_copy_items(context: Any, builder: Any, target: Any, at: Any, source: Any, start: Any, count: Any) -> None:
    places = builder.gep(target.data, [at]), builder.gep(source.data, [start])
    cgutils.raw_memcpy(builder, *places, count, context.get_abi_sizeof(source.data.type.pointee))


def _emit_blank_record(context: Any, builder: Any, vector: Any, record: Any) -> Any:
    if (width := context.get_abi_sizeof(record.pointee) // 4) > _MOST_UNROLLED:
        _emit_wipe(context, builder, vector)
    else:
        lanes, offsets = _registers(width, 8)
        for offset in offsets:
            builder.store(_lanes(_F32, [0] * lanes), vector_at(context, builder, vector, _I64(offset), lanes), align=1)
    return builder.bitcast(vector.data, record)


def _emit_fetch_ahead(context: Any, builder: Any, array: Any, index: Any) -> None:
    bytes_at = ir.IntType(8).as_pointer()
    hint = builder.module.declare_intrinsic(
        "llvm.prefetch", [bytes_at], ir.FunctionType(ir.VoidType(), [bytes_at, _I32, _I32, _I32])
    )
    length = builder.extract_value(array.strides, 0)
    start = builder.gep(builder.bitcast(array.data, bytes_at), [builder.mul(index, length)])
    with cgutils.for_range_slice(builder, _I64(0), length, _I64(_CACHE_LINE)) as (offset, _):
        builder.call(hint, [builder.gep(start, [offset]), _I32(1), _I32(2), _I32(1)])


def _native_scratch(function: Callable[[int], Any]) -> None:
    dtype: np.dtype[Any] = function(0).dtype
    kind = types.Array(numba.from_dtype(dtype), 1, "C")

    def emit(context: Any, builder: Any, length: int) -> Any:
        data = cgutils.alloca_once(builder, context.get_data_type(kind.dtype), size=length)
        cgutils.memset(builder, data, _I64(length * dtype.itemsize), 0)
        array = context.make_array(kind)(context, builder)
        populate_array(array, data, [_I64(length)], [_I64(dtype.itemsize)], _I64(dtype.itemsize), meminfo=None)
        return array._getvalue()

    native(function, kind, emit, constant_last=True)


native(machine.count, types.int64, lambda _, builder, bits: builder.ctpop(bits))
native(machine.lowest, types.int64, lambda _, builder, bits: builder.cttz(bits, cgutils.true_bit))
native(
    machine.highest, types.int64, lambda _, builder, bits: builder.sub(_I64(63), builder.ctlz(bits, cgutils.false_bit))
)
native(machine.scramble, types.int64, _emit_scramble)
native(machine.spread, types.none, _emit_spread, constant_last=True)
native(machine.count_suits, types.none, _emit_count_suits, constant_last=True)
native(machine.scale, types.none, _emit_scale, constant_last=True)
native(machine.add_to_each, types.none, _in_place(ir.IRBuilder.add), constant_last=True)
native(machine.close_gap, types.none, _in_place(_close_gap), constant_last=True)
native(machine.wipe, types.none, _emit_wipe)
native(copy_items, types.none, _emit_copy_items)
native(fetch_ahead, types.none, _emit_fetch_ahead)
native(as_record, None, lambda _, builder, vector, record: builder.bitcast(vector.data, record))
native(as_blank_record, None, _emit_blank_record)
_native_scratch(machine.scratch)
_native_scratch(machine.scratch_floats)
