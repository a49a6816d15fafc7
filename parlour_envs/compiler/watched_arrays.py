"""Watched arrays: the int8 arrays of a record, compiled so that a *hook* is called before any use of their items.

A watched array has a Numba type of its own, which its slices, rows and aliases keep, in whichever rule they are passed
to. After Numba has inferred the types of a function, `_InsertHooks` looks at every statement that uses such an array.
Unless it knows the statement to be harmless, it calls the hook first. Code that has no watched arrays is not changed.

The hook is a rule, `hook(span, use)`. `span` is a plain array of the bytes that are about to be used, and `use` is one
of the constants below. With the JIT off, the classes in `watched_proxies.py` call the hook instead.
"""

import inspect
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils, ir
from numba.core.rewrites.registry import Rewrite, register_rewrite
from numba.core.typing.templates import signature
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable
from numba.np import arrayobj

from parlour_envs.compiler.freezing import digest_of, freeze
from parlour_envs.compiler.intrinsics import NATIVE
from parlour_envs.compiler.watched_proxies import (
    ESCAPE,
    OVERWRITE,
    READ,
    SHAPE_ATTRIBUTES,
    RecordProxy,
    is_watched,
    unwatched,
)
from parlour_envs.core.machine import wipe

_CONFIG: Any = numba.config
_TUPLE: Any = types.BaseTuple
_SPAN = types.Array(types.int8, 1, "C")
_HOOKS: dict[str, Callable[..., None]] = {}  # Numba pickles its types, so a type holds only the key of its hook.


class _Watched(types.Array):
    """The type of a view of a watched array."""

    def __init__(self, ndim: int, layout: Any, hook: str) -> None:
        self.hook = hook
        super().__init__(types.int8, ndim, layout, name=f"watched(int8, {ndim}d, {layout}, {hook})")

    @property
    def key(self) -> Any:
        return self.name

    def copy(self, dtype: Any = None, ndim: Any = None, layout: Any = None, readonly: Any = None) -> Any:
        """Numba calls this method to find the type of a slice or a row."""
        return self._kept(super().copy(dtype, ndim, layout, readonly))

    def unify(self, typingctx: Any, other: Any) -> Any:
        """A variable that may also hold a plain array is plain. Assigning a watched array to it is then an escape."""
        plain = super().unify(typingctx, other)
        return self._kept(plain) if plain and isinstance(other, _Watched) else plain

    def _kept(self, plain: Any) -> Any:
        return _Watched(plain.ndim, plain.layout, self.hook) if plain.dtype == types.int8 and plain.mutable else plain


class _WatchedField(_Watched, types.NestedArray):
    """The type of a watched array as a field of its record."""

    def __init__(self, shape: tuple[int, ...], hook: str) -> None:
        types.NestedArray.__init__(self, types.int8, shape)
        self.hook = hook
        self.name = f"watched(int8, {shape}, {hook})"


register_model(_Watched)(models.ArrayModel)
register_model(_WatchedField)(models.NestedArrayModel)


def array_of_watched(dtype: np.dtype[Any], hook: Callable[..., None]) -> Any:
    """Return the type of an array of records whose int8 arrays are watched by `hook`, for a kernel's signature."""
    (copy, _), digest, _ = freeze([hook, is_watched], checked=True)
    key = digest_of(digest)[:16]  # The key is part of the signature, so a change here or in the hook recompiles.
    _HOOKS[key] = copy
    plain = numba.from_dtype(dtype)
    fields: list[Any] = []
    for name, field in plain.fields.items():
        kind = field.type
        if isinstance(kind, types.NestedArray) and kind.dtype == types.int8:
            kind = _WatchedField(kind.shape, key)
        fields.append((name, {"type": kind, "offset": field.offset}))
    return types.Array(types.Record(fields, plain.size, plain.aligned), 1, "C")


def watched(records: Any, hook: Callable[..., None]) -> Any:
    """Return what to pass to a kernel for an argument whose type came from `array_of_watched`."""
    return [RecordProxy(records, hook)] if _CONFIG.DISABLE_JIT else records


def _members(kind: Any) -> tuple[Any, ...]:
    """Return the types of a tuple's members. Any other type is its own only member."""
    return tuple(kind) if isinstance(kind, _TUPLE) else (kind,)


def _holds_watched(kind: Any) -> bool:
    return any(map(_holds_watched, _members(kind))) if isinstance(kind, _TUPLE) else isinstance(kind, _Watched)


def _is_basic(index: Any) -> bool:
    """Return whether an index of this type has only integers and slices."""
    return all(isinstance(each, types.Integer | types.SliceType | types.EllipsisType) for each in _members(index))


def _emit_hook(context: Any, builder: Any, kind: Any, value: Any, use: Any, index: Any = ((), ())) -> None:
    """Call the hook for the bytes of `value[index]`. `index` is the types and the values of the index's members."""
    if isinstance(kind, _TUPLE):
        for member_kind, member in zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True):
            _emit_hook(context, builder, member_kind, member, use)
    if not isinstance(kind, _Watched):
        return
    array = context.make_array(kind)(context, builder, value)
    kinds, values = arrayobj.normalize_indices(context, builder, *index)
    first, shape, strides = arrayobj.basic_indexing(context, builder, kind, array, kinds, values, boundscheck=True)

    zero, one = cgutils.intp_t(0), cgutils.intp_t(1)
    items = length = one
    for extent, stride in zip(shape, strides, strict=True):
        reach = builder.mul(builder.sub(extent, one), stride)
        backwards = builder.icmp_signed("<", reach, zero)
        first = builder.gep(first, [builder.select(backwards, reach, zero)])
        length = builder.add(length, builder.select(backwards, builder.neg(reach), reach))
        items = builder.mul(items, extent)
    span = context.make_array(_SPAN)(context, builder)
    arrayobj.populate_array(span, first, [length], [one], one, meminfo=None)

    # A slice with a step leaves some bytes of its span as they were.
    has_gaps = builder.icmp_signed("!=", items, length)
    overwrites = builder.icmp_signed("==", use, cgutils.intp_t(OVERWRITE))
    use = builder.select(builder.and_(has_gaps, overwrites), cgutils.intp_t(READ), use)
    with builder.if_then(builder.icmp_signed(">", items, zero)):
        call = signature(types.none, _SPAN, types.intp)
        context.compile_internal(builder, _HOOKS[kind.hook], call, [span._getvalue(), use])


def _call_hook(array: Any, index: Any, use: int) -> None:
    """`_InsertHooks` inserts calls of this function, which exists only as compiled code."""


def _lower_call_hook(context: Any, builder: Any, call: Any, values: Any) -> Any:
    kind, index_kind, _ = call.args
    index: Any = (index_kind,), (values[1],)
    if isinstance(index_kind, _TUPLE):
        index = tuple(index_kind), cgutils.unpack_tuple(builder, values[1], len(index_kind))
    _emit_hook(context, builder, kind, values[0], values[2], index)
    return context.get_dummy_value()


def _lower_cast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    if not isinstance(target, _Watched):
        _emit_hook(context, builder, source, value, cgutils.intp_t(ESCAPE))
    return value


def _lower_cast_to_optional(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    _emit_hook(context, builder, source, value, cgutils.intp_t(ESCAPE))
    return context.make_optional_value(builder, target.type, value)


def _lower_unwatched(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return values[0]


def _lower_is_watched(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return cgutils.true_bit if isinstance(call.args[0], _Watched) else cgutils.false_bit


lower_builtin(_call_hook, types.Any, types.Any, types.intp)(_lower_call_hook)
lower_cast(_Watched, types.Array)(_lower_cast)
lower_cast(_Watched, types.Optional)(_lower_cast_to_optional)
lower_builtin(unwatched, types.Array)(_lower_unwatched)
lower_builtin(is_watched, types.Array)(_lower_is_watched)
type_callable(_call_hook)(lambda context: lambda array, index, use: types.none)
type_callable(unwatched)(lambda context: lambda array: types.Array.copy(array))
type_callable(is_watched)(lambda context: lambda array: types.boolean)
NATIVE[unwatched] = NATIVE[is_watched] = (inspect.currentframe().f_code,)  # type: ignore[union-attr]


@register_rewrite("after-inference")
class _InsertHooks(Rewrite):
    """Numba offers each block of each function that it compiles to `match`, and calls `apply` if that returns True."""

    def __init__(self, state: Any) -> None:
        self.typing = state.typingctx
        self.types = state.typemap
        self.signatures = state.calltypes
        records = (kind for kind in self.types.values() if isinstance(kind, types.Record))
        fields = (field.type for record in records for field in record.fields.values())
        self.is_needed = any(map(_holds_watched, [*self.types.values(), *fields]))
        self.done: set[int] = set()

    def match(self, function: Any, block: Any, *_: Any) -> bool:
        self.block = block
        return self.is_needed and id(block) not in self.done

    def apply(self) -> Any:
        statements = self.block.body
        self.block.body = []
        for statement in statements:
            self.place = statement.loc
            for array, index, use in self._uses(statement):
                self._add_call(array, index, use)
            self.block.body.append(statement)
        self.done.add(id(self.block))
        return self.block

    def _uses(self, statement: Any) -> Iterator[tuple[Any, Any, int]]:
        """Yield each watched variable for which the statement needs the hook, with its index or None, and the use."""
        node = statement.value if isinstance(statement, ir.Assign) else statement
        # A plain assignment or a return needs nothing here, since `_lower_cast` sees any change to a plain type.
        if isinstance(node, ir.Return | ir.Del) or not isinstance(node, ir.Inst):
            return
        owner, index, use = self._main_use(node, statement)
        others = list(node.list_vars())
        if owner is not None:
            others.remove(owner)
        if not self._only_passes_on(node):
            yield from ((each, None, ESCAPE) for each in others if _holds_watched(self.types[each.name]))
        if owner is not None and use is not None:
            if isinstance(self.types[owner.name], types.Record):
                owner, index = self._add_field(owner, index), None
            yield owner, index, use

    def _main_use(self, node: Any, statement: Any) -> tuple[Any, Any, int | None]:
        """If `node` indexes, wipes or replaces a watched array, return the variable, the index and the use."""
        operation = getattr(node, "op", None)
        if self._callee(node) is wipe and isinstance(self.types[node.args[0].name], _Watched):
            return node.args[0], None, OVERWRITE
        if isinstance(node, ir.SetAttr | ir.StaticSetItem):
            kind = self.types[node.target.name]
            name = node.attr if isinstance(node, ir.SetAttr) else node.index
            if isinstance(kind, types.Record):
                name = name if isinstance(name, str) else list(kind.fields)[name]
                return node.target, name, OVERWRITE if isinstance(kind.typeof(name), _Watched) else None

        use: int | None
        if isinstance(node, ir.SetItem | ir.StaticSetItem):
            array, use = node.target, OVERWRITE
        elif operation in ("getitem", "static_getitem"):
            array, use = node.value, None if _holds_watched(self.types[statement.target.name]) else READ
        else:
            return None, None, None
        kind = self.types[array.name]
        index = node.index_var if isinstance(node, ir.StaticSetItem) or operation == "static_getitem" else node.index
        if isinstance(kind, _TUPLE):
            return array, None, None
        if isinstance(kind, _Watched) and index is not None and _is_basic(self.types[index.name]):
            return array, index, use
        return None, None, None

    def _only_passes_on(self, node: Any) -> bool:
        """Return whether `node` uses no items of its arrays, and gives those arrays only to code that is watched."""
        operation = getattr(node, "op", None)
        callee = self._callee(node)
        if operation in ("getiter", "exhaust_iter") or callee in (enumerate, zip):
            kinds = (self.types[each.name] for each in node.list_vars())
            return not any(isinstance(kind, _Watched) and kind.ndim == 1 for kind in kinds)
        if operation == "getattr":
            return node.attr in SHAPE_ATTRIBUTES or isinstance(self.types[node.value.name], _TUPLE)
        if operation == "binop":
            return node.fn in (operator.is_, operator.is_not)
        is_rule = hasattr(callee, "is_rule")
        return is_rule or callee in (len, unwatched, is_watched) or operation in ("cast", "build_tuple")

    def _callee(self, node: Any) -> Any:
        is_call = getattr(node, "op", None) == "call"
        return getattr(self.types[node.func.name], "typing_key", None) if is_call else None

    def _add(self, value: Any, kind: Any) -> Any:
        """Add a statement that assigns `value` to a new variable of this type, and return the variable."""
        variable = self.block.scope.redefine(f"$watch{len(self.types)}", self.place)
        self.types[variable.name] = kind
        self.block.body.append(ir.Assign(value, variable, self.place))
        return variable

    def _add_field(self, record: Any, name: str) -> Any:
        return self._add(ir.Expr.getattr(record, name, self.place), self.types[record.name].typeof(name))

    def _add_call(self, array: Any, index: Any, use: int) -> None:
        function_type = self.typing.resolve_value_type(_call_hook)
        function = self._add(ir.Global("_call_hook", _call_hook, self.place), function_type)
        index = index or self._add(ir.Const((), self.place), types.Tuple(()))
        arguments = [array, index, self._add(ir.Const(use, self.place), types.intp)]
        call = ir.Expr.call(function, arguments, (), self.place)
        argument_types = [self.types[each.name] for each in arguments]
        self.signatures[call] = self.typing.resolve_function_type(function_type, argument_types, {})
        self._add(call, types.none)
