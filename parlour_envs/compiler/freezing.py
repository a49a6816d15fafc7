"""Freezing: copy a function together with everything that it uses, and compute a digest of the copy.

The copy takes each global, closure variable and called rule as it stands in memory. Only such copies are compiled, and
the digest is the key of the cache. So cached machine code always matches its key, even if a file is edited or a
notebook defines a function again.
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
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import register_jitable, typeof_impl

from parlour_envs.compiler import intrinsics, tell_intrinsic  # noqa: F401  # importing `tell_intrinsic` registers it
from parlour_envs.compiler.shortcuts import RULE_OPTIONS
from parlour_envs.core.machine import SPLITMIX
from parlour_envs.errors import InputError

# Rules are compiled without Numba's runtime, so they pay for no reference counting and cannot allocate.
JIT_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

# These modules need no freezing, because the versions of Python, NumPy and Numba decide how they compile.
_LIBRARIES = {"builtins", "cmath", "math", "numba", "numpy", "operator", "_operator"}
_PLAIN_TYPES = (type(None), type(...), bool, int, float, complex, str, bytes)


class Frozen(NamedTuple):
    """A frozen copy of a value.

    Attributes:
        value: The copy.
        digest: A hash of everything that decides how the copy compiles.
        unknown: A description of something that the value uses and that cannot be hashed, or None. If there is such a
            thing, the digest is random, so it never matches another digest.
    """

    value: Any
    digest: str
    unknown: str | None = None


class _ConstantInt(int):
    """An integer that a rule reads from a module, as in `core.SLOTS`.

    Numba treats a global integer as a constant, but not a module's attribute. `scratch` and `spread` need constants.
    """


@typeof_impl.register(_ConstantInt)
def _type_as_constant(value: _ConstantInt, context: Any) -> Any:
    return numba.types.literal(int(value))


def digest_of(*parts: object) -> str:
    """Return a SHA-256 hash of the `repr` of the parts."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _combine(value: Any, label: object, parts: Iterable[Frozen]) -> Frozen:
    """Return `value` as a `Frozen` whose digest covers `label` and the frozen `parts` that it is made of."""
    parts = list(parts)
    unknown = next((part.unknown for part in parts if part.unknown), None)
    return Frozen(value, digest_of(label, [part.digest for part in parts]), unknown)


def _code_digest(code: Any) -> str:
    """Return a digest of what a code object does. Its file and its line numbers do not count."""
    if isinstance(code, tuple | frozenset):
        members = list(map(_code_digest, code))
        return digest_of(type(code), members if isinstance(code, tuple) else sorted(members))
    if not isinstance(code, types.CodeType):
        return repr(code)
    names = (code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars)
    arguments = (code.co_argcount, code.co_kwonlyargcount, code.co_flags & 0xFF)
    return digest_of(code.co_code, code.co_exceptiontable, names, arguments, _code_digest(code.co_consts))


def _codes_in(code: types.CodeType) -> list[types.CodeType]:
    """Return `code` and the code of every function that is nested inside it."""
    codes = [code]
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            codes += _codes_in(constant)
    return codes


@functools.cache
def _analyse(code: types.CodeType) -> tuple[str, dict[str, list[str]], list[str]]:
    """Return the digest of `code`, the globals that it loads, and all the names in it.

    Each global comes with the attributes that the code might look up in it.
    """
    loaded: dict[str, set[str]] = {}
    names = {name for each in _codes_in(code) for name in each.co_names}
    for each in _codes_in(code):
        steps = [step for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG"]
        for place, step in enumerate(steps):
            if step.opname == "LOAD_GLOBAL":
                following = (steps[later] for later in range(place + 1, len(steps)))
                chain = itertools.takewhile(lambda later: later.opname in ("LOAD_ATTR", "LOAD_METHOD"), following)
                # If no attribute follows, the global may be passed on, and any name might be looked up in it.
                attributes = {later.argval for later in chain} or names
                loaded.setdefault(step.argval, set()).update(attributes)
    return _code_digest(code), {name: sorted(loaded[name]) for name in sorted(loaded)}, sorted(names)


def _without_keyword_only(function: Any) -> tuple[types.CodeType, tuple[Any, ...] | None]:
    """Return a function's code and defaults, with its keyword-only arguments made ordinary for Numba's sake."""
    code = function.__code__
    if not code.co_kwonlyargcount:
        return code, function.__defaults__
    total = code.co_argcount + code.co_kwonlyargcount
    given = function.__kwdefaults__ or {}
    # Only the last arguments of a function can have defaults, so an argument that has none is given None.
    added = [given.get(name) for name in code.co_varnames[code.co_argcount : total]]
    return code.replace(co_argcount=total, co_kwonlyargcount=0), (*(function.__defaults__ or ()), *added)


@functools.cache
def _instructions_digest(modules: tuple[Any, ...]) -> str:
    return digest_of(_code_digest(modules), SPLITMIX)


def _library_name(value: Any) -> str | None:
    """Return the full name of `value` if it belongs to one of the `_LIBRARIES`, and otherwise None."""
    name = getattr(value, "__name__", "")
    module = "numpy" if isinstance(value, np.ufunc) else str(getattr(value, "__module__", None))
    found = module.partition(".")[0] in _LIBRARIES and getattr(sys.modules.get(module), name, None) is value
    return f"{module}.{name}" if found else None


# Equal rules share one copy, so that Numba compiles it only once. The key is the digest and `checked`.
_COPIES: dict[tuple[str, bool], Frozen] = {}
# These are the same entries, keyed by the copy itself, so that a copy is never frozen again.
_IS_COPY: dict[tuple[Any, bool], Frozen] = {}


class _Freezer:
    """Makes the frozen copies for one call of `freeze`."""

    def __init__(self, checked: bool, swaps: Mapping[Any, Any], enters_copies: bool) -> None:
        self.checked = checked
        self.enters_copies = enters_copies  # Whether to look inside a function that is already a frozen copy.
        # The key is the digest of the code, so that a frozen copy is swapped just as its original would be.
        self.swaps = {_code_digest(old.__code__): new for old, new in swaps.items()}
        self.seen: dict[Any, Frozen] = {}

    def function(self, original: Any) -> Frozen:
        """Freeze a function, with its globals, its closure and its default arguments."""
        if self.swaps:
            original = self.swaps.get(_analyse(original.__code__)[0], original)
        if original in self.seen:
            return self.seen[original]
        if not self.enters_copies and (original, self.checked) in _IS_COPY:
            return _IS_COPY[original, self.checked]

        code, loaded, attributes = _analyse(original.__code__)
        # Numba imports a function's module when it loads cached code, so the copy claims to be from this module.
        names = {"__name__": __name__, "__builtins__": builtins}
        cells = original.__closure__ or ()
        plain_code, plain_defaults = _without_keyword_only(original)
        copy: Any = types.FunctionType(plain_code, names, closure=tuple(types.CellType() for _ in cells))
        # This entry is replaced below. Until then, only a recursive call can find it.
        self.seen[original] = Frozen(copy, uuid.uuid4().hex, f"{original.__name__}, which calls itself")

        frozen_globals = {
            name: self.value(original.__globals__[name], name, looked_up)
            for name, looked_up in loaded.items()
            if name in original.__globals__
        }
        frozen_cells = [
            self.value(cell.cell_contents, name, attributes)
            for name, cell in zip(original.__code__.co_freevars, cells, strict=True)
        ]
        defaults = self.value(plain_defaults, f"a default of {original.__name__}", attributes)
        names |= {name: each.value for name, each in frozen_globals.items()}
        for cell, each in zip(copy.__closure__ or (), frozen_cells, strict=True):
            cell.cell_contents = each.value

        frozen = _combine(copy, (code, list(frozen_globals)), [*frozen_globals.values(), *frozen_cells, defaults])
        if (frozen.digest, self.checked) not in _COPIES:
            # Numba names its symbols after `__qualname__`, and symbols that different processes cached must not clash.
            copy.__qualname__ = f"{original.__name__}_{frozen.digest[:16]}"
            copy.__defaults__ = defaults.value
            copy.is_rule = True
            register_jitable(forceinline=True, boundscheck=self.checked, **JIT_OPTIONS, **RULE_OPTIONS)(copy)
            _COPIES[frozen.digest, self.checked] = _IS_COPY[copy, self.checked] = frozen
        self.seen[original] = _COPIES[frozen.digest, self.checked]
        return self.seen[original]

    def value(self, value: Any, name: str, attributes: list[str]) -> Frozen:
        """Freeze any value. `name` is for messages, and `attributes` are the names that may be looked up in it."""
        if type(value) in _PLAIN_TYPES or isinstance(value, np.dtype | _ConstantInt):
            return Frozen(value, digest_of(value))
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            content = hashlib.sha256(value.tobytes()).hexdigest()
            return Frozen(value.copy(), digest_of(type(value), value.dtype, value.shape, content))
        if isinstance(value, tuple):
            members = [self.value(each, name, attributes) for each in value]
            make_tuple = getattr(value, "_make", tuple)  # A named tuple keeps its class.
            copy = make_tuple(each.value for each in members)
            return _combine(copy, getattr(value, "_fields", None), members)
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
        if value is InputError:  # The referee raises it from compiled code.
            return Frozen(value, digest_of("InputError"))
        library_name = _library_name(value)
        if library_name:
            return Frozen(value, digest_of(library_name))
        return Frozen(value, uuid.uuid4().hex, f"{name}, which is neither a @rule nor a plain constant")

    def module(self, module: types.ModuleType, attributes: list[str]) -> Frozen:
        """Freeze a module, as a new module that holds only the `attributes` that the calling code might use."""
        if module.__name__.partition(".")[0] in _LIBRARIES:
            return Frozen(module, digest_of(module.__name__))
        copy = types.ModuleType(module.__name__)
        wanted = [name for name in attributes if name in vars(module)]
        parts = {}
        for name in wanted:
            found = vars(module)[name]
            rest = [each for each in attributes if each != name]  # This stops a cycle of imports.
            parts[name] = self.value(found, name, rest if isinstance(found, types.ModuleType) else attributes)
            setattr(copy, name, _ConstantInt(found) if type(found) is int else parts[name].value)
        return _combine(copy, wanted, parts.values())


def _freeze_all(freezer: _Freezer, functions: Iterable[Callable[..., Any] | None]) -> Frozen:
    parts = [
        freezer.function(each) if isinstance(each, types.FunctionType) else freezer.value(each, repr(each), [])
        for each in functions
    ]
    return _combine([part.value for part in parts], "functions", parts)


def freeze(
    functions: Iterable[Callable[..., Any] | None], checked: bool = False, swaps: Mapping[Any, Any] | None = None
) -> Frozen:
    """Make frozen copies of some functions.

    Args:
        functions: The functions to copy. None stays None.
        checked: Whether the copies compile with bounds checks.
        swaps: Rules to replace. Wherever a function calls a key of this mapping, its copy calls the value.

    Returns:
        A `Frozen` whose value is the list of the copies.
    """
    return _freeze_all(_Freezer(checked, swaps or {}, enters_copies=bool(swaps)), functions)


def codes_reached(functions: Iterable[Callable[..., Any]]) -> list[types.CodeType]:
    """Return the code of `functions`, and of every rule that they reach."""
    freezer = _Freezer(False, {}, enters_copies=True)
    _freeze_all(freezer, functions)
    return [code for function in freezer.seen for code in _codes_in(function.__code__)]
