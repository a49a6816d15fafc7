"""Kernels, which are the compiled functions that Python calls, and the types for their signatures."""

import contextlib
import gc
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np

from parlour_envs.compiler import cache
from parlour_envs.compiler.compile_errors import explain
from parlour_envs.compiler.freezing import JIT_OPTIONS, digest_of, freeze
from parlour_envs.compiler.shortcuts import Optimization
from parlour_envs.errors import InputError

Kernel = Callable[..., Any]
_CONFIG: Any = numba.config

# These are the types of an integer and a boolean, for a kernel's signature.
INT = numba.int64
FLAG = numba.boolean

FIRST_USE = "first use"
NOT_CACHED = "not cached"
NOTICES = (FIRST_USE, NOT_CACHED)
notices_given: set[str] = set()  # The notices that this process has already printed, or must not print.
seconds_compiling = 0.0  # The CPU time that this process has spent compiling kernels.
# Each kernel is kept with the Numba object that owns its machine code, since the code is freed with that object.
_LOADED: dict[str, tuple[Kernel, Any]] = {}
_LOCK = threading.RLock()
_BEFORE_COMPILING: list[Callable[[], None]] = []


class CompileError(InputError):
    """A rule uses something that Numba cannot compile."""


def array_of(dtype: Any, dimensions: int = 1) -> Any:
    """Return the type of a C-contiguous array with this `dtype` and number of `dimensions`, for a signature."""
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C")


def tuple_of(*members: Any, named: type | None = None) -> Any:
    """The type of a tuple, for a kernel's signature.

    Args:
        *members: The type of each member of the tuple, such as `INT` or a result of `array_of`.
        named: The `NamedTuple` class, if the tuple is an instance of such a class.
    """
    return numba.types.BaseTuple.from_types(members, named)


def bounds_checks_are_disabled() -> bool:
    """Return whether `NUMBA_BOUNDSCHECK=0` has turned off the bounds checks of every kernel."""
    return _CONFIG.BOUNDSCHECK == 0 and not _CONFIG.DISABLE_JIT


def _say_once(topic: str, notice: str) -> None:
    if topic not in notices_given and sys.stderr:
        notices_given.add(topic)
        print(notice, file=sys.stderr, flush=True)


@contextlib.contextmanager
def calling_before_compiling(function: Callable[[], None]) -> Iterator[None]:
    """While this is open, call `function` whenever a kernel has to be compiled because the cache lacks it."""
    _BEFORE_COMPILING.append(function)
    try:
        yield
    finally:
        _BEFORE_COMPILING.remove(function)


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Pause the garbage collector, which would take a tenth of the time of a compile."""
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
    """Compile `function` to machine code, or load its machine code from the cache.

    Args:
        function: The function to compile. It may call rules.
        signature: The type of each argument: `INT`, `FLAG`, or a result of `array_of` or `tuple_of`.
        subject: What to call the code in messages, as in "Parlour is compiling ...".
        checked: Whether an index that is out of bounds raises `IndexError`.
        hot: Whether the kernel does so much work in each call that a slower, more thorough compile is worthwhile.
        **options: Further options for `numba.njit`.

    Returns:
        The compiled function. It releases the GIL. It also skips Numba's check of the arguments, so callers must pass
            exactly the types in `signature`. With `NUMBA_DISABLE_JIT=1`, the result is `function` itself.

    Raises:
        CompileError: If Numba cannot compile the function or one of its rules.
    """
    global seconds_compiling
    if _CONFIG.DISABLE_JIT:
        return function
    with _LOCK, _without_garbage_collection():
        (copy,), digest, unknown = freeze([function], checked)
        options |= {"nogil": True, "boundscheck": checked, **JIT_OPTIONS}
        key = digest_of(digest, signature, hot, sorted(options.items()))
        name = function.__name__.strip("_<>")
        if key in _LOADED:
            return _LOADED[key][0]
        stored = None if unknown else cache.load(name, key)
        if stored:
            _LOADED[key] = stored.entry_point, stored
            return stored.entry_point

        _say_once(FIRST_USE, f"Parlour is compiling {subject} to machine code. Each part is compiled only once.")
        for listener in _BEFORE_COMPILING:
            listener()
        began = time.thread_time()
        copy.__qualname__ = f"{name}_{key[:16]}"
        dispatcher = numba.njit(**options)(copy)
        Optimization.before_inlining = hot
        try:
            _LOADED[key] = dispatcher.compile(signature), dispatcher
        # Numba raises a plain KeyError for a field that does not exist, and an AttributeError for such a module member.
        except (numba.NumbaError, numba.core.errors.UnsupportedBytecodeError, KeyError, AttributeError) as error:
            hint = f" It uses {unknown}." if unknown else ""
            raise CompileError(f"Cannot compile {subject}: {explain(error, function)}{hint}") from error

        obstacle = f"it uses {unknown}" if unknown else cache.save(name, key, dispatcher.overloads[signature])
        seconds_compiling += time.thread_time() - began
        if obstacle:
            notice = f"The code for {subject} cannot be cached, so every run will compile it: {obstacle}."
            _say_once(NOT_CACHED, notice)
        return _LOADED[key][0]
