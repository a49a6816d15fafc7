"""Copy a function with all that it reaches, as that stands in memory, and name the copy by a digest of it.

Only such copies are compiled. So machine code is always what its digest says, whatever is edited or defined again.
"""

import builtins
import dis
import enum
import functools
import hashlib
import itertools
import sys
import types
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from parlour_envs.compiler import intrinsics, tell_intrinsic  # noqa: F401  # importing `tell_intrinsic` registers it
from parlour_envs.compiler.shortcuts import RULE_OPTIONS
from parlour_envs.core.jit import JIT_OPTIONS
from parlour_envs.core.machine import SPLITMIX

# What Numba does with these is settled by the versions of Python, NumPy and Numba.
_LIBRARIES = {"builtins", "cmath", "math", "numba", "numpy", "operator", "_operator"}
_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes)


class Frozen(NamedTuple):
    """`unknown` names something reached whose meaning cannot be read off. The digest is then one of a kind."""

    value: Any
    digest: str
    unknown: str | None = None


def digest_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _joined(value: Any, label: object, parts: Iterable[Frozen]) -> Frozen:
    parts = list(parts)
    unknown = next((part.unknown for part in parts if part.unknown), None)
    return Frozen(value, digest_of(label, [part.digest for part in parts]), unknown)


def _code_digest(code: Any) -> str:
    """Of what the code does, and not of where it was written."""
    if isinstance(code, tuple | frozenset):
        members = list(map(_code_digest, code))
        return digest_of(type(code), members if isinstance(code, tuple) else sorted(members))
    if not isinstance(code, types.CodeType):
        return repr(code)
    names = (code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars)
    arguments = (code.co_argcount, code.co_kwonlyargcount, code.co_flags & 0xFF)
    return digest_of(code.co_code, code.co_exceptiontable, names, arguments, _code_digest(code.co_consts))


def _codes_in(code: types.CodeType) -> list[types.CodeType]:
    return [code, *(inner for each in code.co_consts if isinstance(each, types.CodeType) for inner in _codes_in(each))]


@functools.cache
def _read(code: types.CodeType) -> tuple[str, dict[str, list[str]], list[str]]:
    """Its digest; each global that it loads, with the attributes that it may look up in that; and all of its names."""
    loaded: dict[str, set[str]] = {}
    names = {name for each in _codes_in(code) for name in each.co_names}
    for each in _codes_in(code):
        steps = [step for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG"]
        for place, step in enumerate(steps):
            if step.opname == "LOAD_GLOBAL":
                following = (steps[later] for later in range(place + 1, len(steps)))
                chain = itertools.takewhile(lambda later: later.opname in ("LOAD_ATTR", "LOAD_METHOD"), following)
                loaded.setdefault(step.argval, set()).update({later.argval for later in chain} or names)
    return _code_digest(code), {name: sorted(loaded[name]) for name in sorted(loaded)}, sorted(names)


@functools.cache
def _instructions_digest(modules: tuple[Any, ...]) -> str:
    return digest_of(_code_digest(modules), SPLITMIX)


def _from_library(value: Any) -> str | None:
    module, name = getattr(value, "__module__", None), getattr(value, "__name__", "")
    module = "numpy" if isinstance(value, np.ufunc) else str(module)
    found = module.partition(".")[0] in _LIBRARIES and getattr(sys.modules.get(module), name, None) is value
    return f"{module}.{name}" if found else None


_COPIES: dict[tuple[str, bool], Frozen] = {}  # equal rules share one copy, so Numba compiles it once
_IS_COPY: dict[tuple[Any, bool], Frozen] = {}


class _Freezer:
    def __init__(self, checked: bool, swaps: Mapping[Any, Any]) -> None:
        # By their code, so that a frozen copy is swapped as its original would be.
        self.checked, self.swaps = checked, {_read(old.__code__)[0]: new for old, new in swaps.items()}
        self.seen: dict[Any, Frozen] = {}

    def function(self, original: Any) -> Frozen:
        if self.swaps:
            original = self.swaps.get(_read(original.__code__)[0], original)
        if known := self.seen.get(original) or (not self.swaps and _IS_COPY.get((original, self.checked))):
            return known
        code, loaded, attributes = _read(original.__code__)
        # Numba imports a function's module when it loads cached code, so the copy claims this one.
        names, cells = {"__name__": __name__, "__builtins__": builtins}, original.__closure__ or ()
        copy: Any = types.FunctionType(original.__code__, names, closure=tuple(types.CellType() for _ in cells))
        self.seen[original] = Frozen(copy, uuid.uuid4().hex, f"{original.__name__}, which calls itself")
        read = {
            name: self.value(original.__globals__[name], name, looked_up)
            for name, looked_up in loaded.items()
            if name in original.__globals__
        }
        closed = [
            self.value(cell.cell_contents, name, attributes)
            for name, cell in zip(original.__code__.co_freevars, cells, strict=True)
        ]
        defaults = self.value(original.__defaults__, f"a default of {original.__name__}", attributes)
        names |= {name: each.value for name, each in read.items()}
        for cell, each in zip(copy.__closure__ or (), closed, strict=True):
            cell.cell_contents = each.value
        frozen = _joined(copy, (code, list(read)), [*read.values(), *closed, defaults])
        if (frozen.digest, self.checked) not in _COPIES:
            # Symbols are named after this, and those that different processes cached must not clash.
            copy.__qualname__ = f"{original.__name__}_{frozen.digest[:16]}"
            copy.__defaults__, copy.is_rule = defaults.value, True
            register_jitable(forceinline=True, boundscheck=self.checked, **JIT_OPTIONS, **RULE_OPTIONS)(copy)
            _COPIES[frozen.digest, self.checked] = _IS_COPY[copy, self.checked] = frozen
        self.seen[original] = _COPIES[frozen.digest, self.checked]
        return self.seen[original]

    def value(self, value: Any, name: str, attributes: list[str]) -> Frozen:
        if type(value) in _PLAIN or isinstance(value, np.dtype):
            return Frozen(value, digest_of(value))
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            content = hashlib.sha256(value.tobytes()).hexdigest()
            return Frozen(value.copy(), digest_of(type(value), value.dtype, value.shape, content))
        if isinstance(value, tuple):
            members, fields = [self.value(each, name, attributes) for each in value], getattr(value, "_fields", None)
            return _joined(getattr(value, "_make", tuple)(each.value for each in members), fields, members)
        if isinstance(value, enum.IntEnum):
            return Frozen(value, digest_of(value.name, value.value))
        if isinstance(value, type) and issubclass(value, enum.IntEnum):
            return Frozen(value, digest_of([(key, each.value) for key, each in value.__members__.items()]))
        if isinstance(value, types.ModuleType):
            return self.module(value, attributes)
        if isinstance(value, types.FunctionType) and value in intrinsics.NATIVE:
            return Frozen(value, digest_of(value.__name__, _instructions_digest(intrinsics.NATIVE[value])))
        if isinstance(value, types.FunctionType) and hasattr(value, "is_rule"):
            return self.function(value)
        if known_as := _from_library(value):
            return Frozen(value, digest_of(known_as))
        return Frozen(value, uuid.uuid4().hex, f"{name}, which is neither a @rule nor a plain constant")

    def module(self, module: types.ModuleType, attributes: list[str]) -> Frozen:
        """For anyone's own module, a stand-in that holds whatever the calling code might look up in it."""
        if module.__name__.partition(".")[0] in _LIBRARIES:
            return Frozen(module, digest_of(module.__name__))
        copy, wanted = types.ModuleType(module.__name__), [name for name in attributes if name in vars(module)]
        parts = {}
        for name in wanted:
            found = vars(module)[name]
            rest = [each for each in attributes if each != name]  # modules may import one another
            parts[name] = self.value(found, name, rest if isinstance(found, types.ModuleType) else attributes)
            setattr(copy, name, parts[name].value)
        return _joined(copy, wanted, parts.values())


def _freeze_all(freezer: _Freezer, functions: Iterable[Callable[..., Any] | None]) -> Frozen:
    parts = [
        freezer.function(each) if isinstance(each, types.FunctionType) else freezer.value(each, repr(each), [])
        for each in functions
    ]
    return _joined([part.value for part in parts], "functions", parts)


def freeze(
    functions: Iterable[Callable[..., Any] | None], checked: bool = False, swaps: Mapping[Any, Any] | None = None
) -> Frozen:
    """Frozen copies of these functions, as a list. With `checked`, they compile with bounds checks.

    Wherever they reach a rule that is a key of `swaps`, they get its value instead.
    """
    return _freeze_all(_Freezer(checked, swaps or {}), functions)


def names_used(
    functions: Iterable[Callable[..., Any]], skipped: Iterable[Callable[..., Any]]
) -> Iterator[tuple[types.CodeType, set[str]]]:
    """Each rule that these reach, other than through those `skipped`, with the attributes and strings in it."""
    freezer = _Freezer(False, dict.fromkeys(skipped, lambda: None))
    _freeze_all(freezer, functions)
    for function in freezer.seen:
        steps = [step for code in _codes_in(function.__code__) for step in dis.get_instructions(code)]
        named = (step.argval for step in steps if step.opname.endswith(("_ATTR", "_METHOD", "_CONST")))
        yield function.__code__, {name for name in named if isinstance(name, str)}
