"""How plain Python functions become machine code. With `NUMBA_DISABLE_JIT=1` they stay as they are."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable

from parlour_envs.core.cache import CONFIG, KernelCache, source_hash

F = TypeVar("F", bound=Callable[..., Any])

# Without Numba's runtime there is no reference counting to pay for, and no way to allocate in a step.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}

INT = numba.int64
FLAG = numba.boolean


def rule(function: F) -> F:
    """Let compiled code call this function. It stays callable from Python."""
    # Always inlined: Numba's symbol names can clash between kernels that different processes cached.
    register_jitable(forceinline=True, **_OPTIONS)(function)
    return function


def array_of(dtype: Any, dimensions: int = 1) -> Any:
    """The type of a C-contiguous array, for a kernel's signature."""
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C")


def kernel(
    function: Callable[..., Any], signature: tuple[Any, ...], label: str, modules: Iterable[str] = (), **options: Any
) -> Callable[..., Any]:
    """Compile `function`, or load it from disk. `modules` are where the functions in its closure come from.

    The result releases the GIL and skips Numba's dispatch, so callers must pass exactly the types in `signature`.
    """
    if CONFIG.DISABLE_JIT:
        return function
    function.__qualname__ = f"{label}_{function.__name__}"
    options |= {"nogil": True, "no_cfunc_wrapper": True, **_OPTIONS}
    dispatcher = numba.njit(**options)(function)
    with contextlib.suppress(OSError, AttributeError, KeyError):  # a game typed into a notebook has no source file
        dispatcher._cache = KernelCache(function.__qualname__, source_hash([function.__module__, *modules]))
    _LOADED.append(dispatcher)
    return dispatcher.compile(signature)  # type: ignore[no-any-return]


_LOADED: list[Any] = []  # an entry point is valid only while its dispatcher lives
