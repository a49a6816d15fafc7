"""The mark of a function that is to become machine code. With `NUMBA_DISABLE_JIT=1` it stays as it is."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Without Numba's runtime there is no reference counting to pay for, and no way to allocate in a step.
JIT_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def rule(function: F) -> F:
    """Let compiled code call this function. It stays callable from Python."""
    function.is_rule = True  # type: ignore[attr-defined]
    # The engine compiles a frozen copy. This is for people who call a rule from Numba code of their own.
    register_jitable(forceinline=True, **JIT_OPTIONS)(function)
    return function
