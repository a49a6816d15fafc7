"""Checks on the seeds, seats and actions that callers pass in."""

import hashlib
import operator
import secrets
from typing import Any

import numpy as np

from parlour_envs.core.options import brief
from parlour_envs.core.table import DERIVED


class OrderError(RuntimeError):
    """A call came before `reset`, or after the game had ended."""


class NotAnInteger(TypeError, ValueError):
    """The wrong type of thing, which is also outside the action space."""


def as_integer(value: Any, what: str) -> int:
    """A Python int, a NumPy int or a zero-dimensional array, as a Python int."""
    try:
        if not isinstance(value, bool | np.bool_):
            return operator.index(value)
    except TypeError:
        pass
    raise NotAnInteger(f"{what} must be an integer, not {type(value).__name__} {brief(value)}.")


def as_seed(seed: Any) -> int:
    """A seed that fits in a table. None draws entropy."""
    if seed is None:
        return secrets.randbits(62) | DERIVED
    seed = as_integer(seed, "The seed")
    if seed < 0:
        raise ValueError(f"The seed must be 0 or more, not {seed}.")
    if seed >> 63:
        return int.from_bytes(hashlib.sha256(hex(seed).encode()).digest()[:7]) | DERIVED
    return seed  # type: ignore[no-any-return]


def as_action(action: Any, action_count: int) -> int:
    number = as_integer(action, "An action")
    if not 0 <= number < action_count:
        raise ValueError(f"Action {number} is outside the action space, which runs from 0 to {action_count - 1}.")
    return number
