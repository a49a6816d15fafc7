"""Kernels: the compiled functions that Python calls."""

import contextlib
import gc
import re
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np

from parlour_envs.compiler import cache
from parlour_envs.compiler.freezing import digest_of, freeze
from parlour_envs.compiler.shortcuts import Effort
from parlour_envs.core.jit import JIT_OPTIONS
from parlour_envs.errors import InputError

Kernel = Callable[..., Any]
CONFIG: Any = numba.config
INT = numba.int64
FLAG = numba.boolean

NOTICES = FIRST_USE, NOT_KEPT = "first use", "not kept"
said: set[str] = set()  # notices that this process has given, or is not to give
_LOADED: dict[str, tuple[Kernel, Any]] = {}  # an entry point is valid only while its owner lives
_LOCK = threading.RLock()


class CompileError(InputError):
    """A rule uses something that Numba cannot compile."""


def array_of(dtype: Any, dimensions: int = 1) -> Any:
    """The type of a C-contiguous array, for a kernel's signature."""
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C")


def tuple_of(*members: Any, named: type | None = None) -> Any:
    """The type of a tuple, for a kernel's signature.

    Args:
        *members: The type of each member of the tuple, such as `INT` or a result of `array_of`.
        named: The `NamedTuple` class, if the tuple is an instance of such a class.
    """
    return numba.types.BaseTuple.from_types(members, named)


def _say_once(topic: str, notice: str) -> None:
    if topic not in said and sys.stderr:
        said.add(topic)
        print(notice, file=sys.stderr, flush=True)


def _innermost(error: Exception) -> str:
    """Numba wraps the cause in a report on each caller. This is the cause, and the line at fault."""
    report = re.sub(r"\x1b\[\d+m", "", str(error))
    cause = re.split(r"Failed in nopython mode pipeline \(step: [^)]*\)", report)[-1].strip()
    place = re.search(r'File "[^"\n]*", line \d+', cause)
    words = " ".join(re.split(r"\n\s*\n *(?:There are|During|File)|\n *During", cause)[0].split())
    return re.sub(r"Record\(.*?;\d+;True\)", "a record", words) + (f" ({place[0]})" if place else "")


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """A compile makes millions of objects, and searching them for garbage would take a tenth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def kernel(
    function: Kernel,
    signature: tuple[Any, ...],
    subject: str = "its engine",
    checked: bool = False,
    hot: bool = False,
    **options: Any,
) -> Kernel:
    """Compile `function`, or load it from disk. `subject` names it to the user, and `checked` checks its indices.

    A `hot` kernel is one that does much work in each call, and so repays a slower compile.
    The result releases the GIL and skips Numba's dispatch, so callers must pass exactly the types in `signature`.
    """
    if CONFIG.DISABLE_JIT:
        return function
    with _LOCK, _without_collection():
        (copy,), digest, unknown = freeze([function], checked)
        options |= {"nogil": True, "boundscheck": checked, **JIT_OPTIONS}
        key, name = digest_of(digest, signature, hot, sorted(options.items())), function.__name__.strip("_<>")
        if key in _LOADED:
            return _LOADED[key][0]
        if not unknown and (stored := cache.load(name, key)):
            _LOADED[key] = stored.entry_point, stored
            return _LOADED[key][0]
        _say_once(FIRST_USE, f"Parlour is compiling {subject} to machine code. This is done once for new rules.")
        copy.__qualname__ = f"{name}_{key[:16]}"
        dispatcher, Effort.thorough = numba.njit(**options)(copy), hot
        try:
            _LOADED[key] = dispatcher.compile(signature), dispatcher
        except (numba.NumbaError, numba.core.errors.UnsupportedBytecodeError) as error:
            hint = f" It uses {unknown}." if unknown else ""
            raise CompileError(f"Cannot compile {subject}: {_innermost(error)}.{hint}") from error
        if obstacle := f"it uses {unknown}" if unknown else cache.save(name, key, dispatcher.overloads[signature]):
            _say_once(NOT_KEPT, f"The code for {subject} cannot be kept, so every run will compile it: {obstacle}.")
        return _LOADED[key][0]
