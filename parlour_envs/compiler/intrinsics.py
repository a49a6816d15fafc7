"""Intrinsics: functions whose calls compile to hand-written LLVM instructions.

Each intrinsic is defined by a Python function, here or in `core.machine`, which runs when the JIT is off. The matching
`_emit_` function writes the instructions. A test checks that the two agree. A *lane* is one number in a vector (SIMD)
register.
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

from parlour_envs.core import machine

_I32, _I64, _F32 = ir.IntType(32), ir.IntType(64), ir.FloatType()
_CACHE_LINE = 64  # bytes
BLOCK_BYTES = 1 << 20  # The size and the alignment of the blocks in which `record_at_block_start` works.
_MOST_UNROLLED_FLOATS = 2048  # Up to this many floats are cleared faster by inline stores than by calling memset.

# Each intrinsic, with the code of the modules that define its instructions. That code is part of the cache's key.
NATIVE: dict[Callable[..., Any], tuple[Any, ...]] = {}
_THIS_MODULE = inspect.currentframe().f_code  # type: ignore[union-attr]


def fetch_ahead(array: Any, index: int) -> None:
    """Ask the processor to load `array[index]` into its cache. The index may be past the end of the array."""


def copy_items(target: Any, at: int, source: Any, start: int, count: int) -> None:
    """Copy `count` items from `source[start:]` to `target[at:]`.

    Both arrays must be contiguous vectors of the same type, and must not overlap.
    """
    target[at : at + count] = source[start : start + count]


def as_record(vector: Any, dtype: Any) -> Any:
    """View a flat vector as one record of `dtype`, without copying it."""
    return vector.view(dtype)[0]


def as_blank_record(vector: Any, dtype: Any) -> Any:
    """Set a flat vector to zero, and view it as one record of `dtype`."""
    vector[:] = 0
    return as_record(vector, dtype)


def record_at_block_start(array: Any, dtype: Any) -> Any:
    """Return the record of `dtype` at the start of the block of memory in which `array` lies.

    The caller must have put the record at an address that is a multiple of `BLOCK_BYTES`, with `array` less than
    `BLOCK_BYTES` after it. A function that is given only the array can then find the record.
    """
    while array.base is not None:
        array = array.base
    start = -array.ctypes.data % BLOCK_BYTES
    return array[start : start + dtype.itemsize].view(dtype)[0]


def native(
    function: Callable[..., Any],
    returns: Any,
    emit: Callable[..., Any],
    constant_last: bool = False,
    defined_in: Any = None,
) -> None:
    """Make compiled calls of `function` use the instructions that `emit` writes.

    Args:
        function: The Python definition of the operation.
        returns: The Numba type of the result. None means that the last argument is a dtype, and that the result is a
            record of that dtype.
        emit: It is called with Numba's context, an LLVM builder and the arguments. Integers arrive as int64, and floats
            as float32.
        constant_last: Whether the last argument must be a constant, which `emit` then gets as a Python int.
        defined_in: The code object of the module that defines `emit`, if that is another module. Editing that module
            then invalidates the cached machine code.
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
    NATIVE[function] = _THIS_MODULE, defined_in


def vector_at(context: Any, builder: Any, array: Any, start: Any, width: int) -> Any:
    """Return a pointer to `width` items of a contiguous array, from the index `start` on."""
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


def _split_into_registers(width: int, most: int) -> tuple[int, list[int]]:
    """Cover `width` items with registers of up to `most` lanes. Return the lanes, and where each register starts.

    The last register overlaps the one before it, because a partly filled register is slower.
    """
    power_of_two = 1 << (width.bit_length() - 1)
    lanes = min(most, power_of_two)
    last_start = width - lanes
    return lanes, [*range(0, last_start, lanes), last_start]


def in_every_lane(builder: Any, value: Any, lanes: int) -> Any:
    """Return a vector that holds `value` in each of its lanes."""
    vector = ir.VectorType(value.type, lanes)
    first = builder.insert_element(vector(ir.Undefined), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, lanes)(None))


def _constant_vector(kind: Any, values: Iterable[Any]) -> Any:
    constants = [kind(value) for value in values]
    return ir.VectorType(kind, len(constants))(constants)


def _emit_spread(context: Any, builder: Any, out: Any, start: Any, bits: Any, width: int) -> None:
    item = out.data.type.pointee
    lanes, offsets = _split_into_registers(width, 8 if item == _F32 else 32)
    for offset in offsets:
        if item == _F32:
            # Three registers in a row share one broadcast word, and each lane tests its own bit of that word.
            word = builder.trunc(builder.lshr(bits, _I64(offset // 24 * 24)), _I32)
            words = in_every_lane(builder, word, lanes)
            own_bits = _constant_vector(_I32, (1 << (offset % 24 + lane) for lane in range(lanes)))
            flags = builder.icmp_unsigned("==", builder.and_(words, own_bits), own_bits)
        else:
            part = builder.trunc(builder.lshr(bits, _I64(offset)), ir.IntType(lanes))
            flags = builder.bitcast(part, ir.VectorType(ir.IntType(1), lanes))
        values = builder.select(flags, _constant_vector(item, [1] * lanes), _constant_vector(item, [0] * lanes))
        builder.store(values, vector_at(context, builder, out, builder.add(start, _I64(offset)), lanes), align=1)


def _emit_count_suits(context: Any, builder: Any, out: Any, cards: Any, width: int) -> None:
    lanes, offsets = _split_into_registers(width, 8)
    # Each half of the pack holds two suits, and fits in 32 bits.
    halves = [
        in_every_lane(builder, builder.trunc(half, _I32), lanes)
        for half in (cards, builder.lshr(cards, _I64(2 * width)))
    ]
    for offset in offsets:
        ranks = _constant_vector(_I32, range(offset, offset + lanes))
        two_suits = _constant_vector(_I32, [1 | 1 << width] * lanes)
        pairs = builder.add(*(builder.and_(builder.lshr(half, ranks), two_suits) for half in halves))
        upper_suits = builder.lshr(pairs, _constant_vector(_I32, [width] * lanes))
        counts = builder.and_(builder.add(pairs, upper_suits), _constant_vector(_I32, [7] * lanes))
        as_floats = builder.sitofp(counts, ir.VectorType(_F32, lanes))
        quarters = builder.fmul(as_floats, _constant_vector(_F32, [0.25] * lanes))
        builder.store(quarters, vector_at(context, builder, out, _I64(offset), lanes), align=1)


def _emit_scale(context: Any, builder: Any, out: Any, numbers: Any, factor: Any, width: int) -> None:
    lanes, offsets = _split_into_registers(width, 8)
    vector = ir.VectorType(_F32, lanes)
    factors = in_every_lane(builder, factor, lanes)
    for offset in offsets:
        part = builder.load(vector_at(context, builder, numbers, _I64(offset), lanes), align=1)
        if part.type != vector:
            part = builder.sitofp(part, vector)
        builder.store(builder.fmul(part, factors), vector_at(context, builder, out, _I64(offset), lanes), align=1)


def _in_place(change: Callable[..., Any]) -> Callable[..., None]:
    """Return an `emit` function that loads an array's first items as one vector, and stores `change` of it.

    `change` gets the builder, that vector, and each number argument repeated in every lane.
    """

    def emit(context: Any, builder: Any, array: Any, *numbers: Any) -> None:
        item = array.data.type.pointee
        width = numbers[-1]
        place = vector_at(context, builder, array, _I64(0), width)
        filled = (in_every_lane(builder, builder.trunc(each, item), width) for each in numbers[:-1])
        builder.store(change(builder, builder.load(place, align=1), *filled), place, align=1)

    return emit


def _close_gap(builder: Any, numbers: Any, floor: Any, gap: Any) -> Any:
    zeros = numbers.type(None)
    excess = builder.sub(numbers, floor)
    excess = builder.select(builder.icmp_signed(">", excess, zeros), excess, zeros)
    return builder.sub(numbers, builder.select(builder.icmp_signed("<", excess, gap), excess, gap))


def _emit_wipe(context: Any, builder: Any, array: Any) -> None:
    cgutils.memset(builder, array.data, builder.mul(array.nitems, array.itemsize), 0)


def _emit_copy_items(context: Any, builder: Any, target: Any, at: Any, source: Any, start: Any, count: Any) -> None:
    places = builder.gep(target.data, [at]), builder.gep(source.data, [start])
    cgutils.raw_memcpy(builder, *places, count, context.get_abi_sizeof(source.data.type.pointee))


def _emit_blank_record(context: Any, builder: Any, vector: Any, record: Any) -> Any:
    width = context.get_abi_sizeof(record.pointee) // 4
    if width > _MOST_UNROLLED_FLOATS:
        _emit_wipe(context, builder, vector)
    else:
        lanes, offsets = _split_into_registers(width, 8)
        for offset in offsets:
            builder.store(
                _constant_vector(_F32, [0] * lanes), vector_at(context, builder, vector, _I64(offset), lanes), align=1
            )
    return builder.bitcast(vector.data, record)


def _emit_record_at_block_start(context: Any, builder: Any, array: Any, record: Any) -> Any:
    address = builder.ptrtoint(array.data, _I64)
    return builder.inttoptr(builder.and_(address, _I64(-BLOCK_BYTES)), record)


def _emit_highest(context: Any, builder: Any, bits: Any) -> Any:
    return builder.sub(_I64(63), builder.ctlz(bits, cgutils.false_bit))


def _emit_fetch_ahead(context: Any, builder: Any, array: Any, index: Any) -> None:
    byte_pointer = ir.IntType(8).as_pointer()
    hint = builder.module.declare_intrinsic(
        "llvm.prefetch", [byte_pointer], ir.FunctionType(ir.VoidType(), [byte_pointer, _I32, _I32, _I32])
    )
    length = builder.extract_value(array.strides, 0)
    start = builder.gep(builder.bitcast(array.data, byte_pointer), [builder.mul(index, length)])
    with cgutils.for_range_slice(builder, _I64(0), length, _I64(_CACHE_LINE)) as (offset, _):
        builder.call(hint, [builder.gep(start, [offset]), _I32(1), _I32(2), _I32(1)])


def _native_scratch(function: Callable[[int], Any]) -> None:
    """Compile calls of `scratch` or `scratch_floats` to a zeroed array on the call stack."""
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
native(machine.highest, types.int64, _emit_highest)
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
native(record_at_block_start, None, _emit_record_at_block_start)
_native_scratch(machine.scratch)
_native_scratch(machine.scratch_floats)
