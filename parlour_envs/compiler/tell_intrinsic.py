"""The machine code for `core.tell`.

If the table's record has a buffer for events, `tell` writes one row to the buffer. The records of ordinary play have no
buffer, and for them `tell` compiles to nothing.
"""

import inspect
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin

from parlour_envs.compiler.intrinsics import NATIVE
from parlour_envs.core import events

_I64 = ir.IntType(64)


@infer_global(events.tell)
class _Typing(AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        """Accept a table and then one or more numbers, all given by position."""
        if keywords or len(arguments) < 2 or not isinstance(arguments[0], types.Record):
            return None
        if not all(isinstance(each, types.Integer | types.Float | types.Boolean) for each in arguments[1:]):
            return None
        return signature(types.none, *arguments)


def _emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
    record = call.args[0]
    if "told_rows" not in record.fields:
        return context.get_dummy_value()

    def field(name: str) -> Any:
        start = builder.bitcast(values[0], ir.IntType(8).as_pointer())
        return builder.bitcast(builder.gep(start, [_I64(record.offset(name))]), _I64.as_pointer())

    capacity, width = record.typeof("told_rows").shape
    count = builder.load(field("told_count"))

    # The code records how many details were really passed, so that a wrong number can be reported later.
    kind = context.cast(builder, values[1], call.args[1], types.int64)
    detail_count = len(values) - 2
    without_count = builder.and_(kind, _I64(~(255 << events.COUNT_AT)))
    code = builder.or_(without_count, _I64(detail_count << events.COUNT_AT))

    row = [builder.load(field("told_game")), builder.load(field("told_step")), code]
    for place, (given, value) in enumerate(zip(call.args[2:], values[2:], strict=True)):
        is_amount = builder.trunc(builder.lshr(kind, _I64(events.AMOUNTS_AT + place)), ir.IntType(1))
        amount = builder.bitcast(context.cast(builder, value, given, types.float64), _I64)
        row.append(builder.select(is_amount, amount, context.cast(builder, value, given, types.int64)))

    # A full buffer overwrites its last row. The count still grows, so that the overflow can be reported.
    fits = builder.icmp_signed("<", count, _I64(capacity))
    row_number = builder.select(fits, count, _I64(capacity - 1))
    start = builder.mul(row_number, _I64(width))
    for place, value in enumerate(row[:width]):
        builder.store(value, builder.gep(field("told_rows"), [builder.add(start, _I64(place))]))
    builder.store(builder.add(count, _I64(1)), field("told_count"))
    return context.get_dummy_value()


lower_builtin(events.tell, types.VarArg(types.Any))(_emit)
_CONSTANTS = (events.AMOUNTS_AT, events.COUNT_AT)
NATIVE[events.tell] = inspect.currentframe().f_code, _CONSTANTS  # type: ignore[union-attr]
