"""The decorator that marks a function as part of a game's compiled rules."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])


def rule(function: F) -> F:
    """Mark a helper function, so that a game's compiled rules can call it. Use it as the decorator `@rule`.

    The function can still be called from Python. With `NUMBA_DISABLE_JIT=1`, it is never compiled.

    Args:
        function: A function that Numba can compile. It must not allocate arrays, other than with `scratch`.

    Returns:
        The same function.
    """
    function.is_rule = True  # type: ignore[attr-defined]
    # The engine compiles a frozen copy of the function. This line serves people who call it from their own Numba code.
    register_jitable(forceinline=True, error_model="numpy")(function)
    return function
