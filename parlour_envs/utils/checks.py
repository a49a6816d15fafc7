"""Checks on the seeds, seats and actions that callers pass in."""

import hashlib
import operator
import secrets
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from parlour_envs.core.options import brief, unknown
from parlour_envs.core.records import Bytes
from parlour_envs.core.scene import player
from parlour_envs.core.table import DERIVED
from parlour_envs.errors import InputError


class OrderError(RuntimeError):
    """A call came before `reset`, or after the game had ended."""


class NotAnInteger(TypeError, InputError):
    """An argument that must be an integer has another type. It is a `TypeError` as well as a user's mistake."""


def as_integer(value: Any, what: str) -> int:
    """Convert a Python int, a NumPy int or a zero-dimensional array to a Python int. `what` names it in errors."""
    try:
        if not isinstance(value, bool | np.bool_):
            return operator.index(value)
    except TypeError:
        pass
    raise NotAnInteger(f"{what} must be an integer, not {type(value).__name__} {brief(value)}.")


def as_array(values: ArrayLike, what: str) -> NDArray[Any]:
    """Convert an argument to an array, and refuse nested lists of unequal lengths. `what` names it in errors."""
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"{what} must be an array, or lists of equal lengths, not {brief(values)}.") from None


def as_integers(values: ArrayLike, what: str) -> NDArray[Any]:
    """Convert an argument to an array of any integer type. `what` names it in errors."""
    array = as_array(values, what)
    if array.size == 0:  # NumPy takes an empty list for floats
        return np.zeros(array.shape, np.int64)
    if array.dtype.kind not in "iu":
        raise NotAnInteger(f"{what} must be integers, not {array.dtype}.")
    return array


def as_list(given: Any) -> list[Any]:
    """Convert an argument that takes either one thing or several to a list."""
    return list(given) if isinstance(given, list | tuple) else [given]


def as_seed(seed: Any) -> int:
    """Check a seed. None becomes a random seed, and a seed that is too large for a table is hashed to fit."""
    if seed is None:
        return secrets.randbits(62) | DERIVED
    seed = as_integer(seed, "The seed")
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    if seed >> 63:
        return int.from_bytes(hashlib.sha256(hex(seed).encode()).digest()[:7]) | DERIVED
    return seed  # type: ignore[no-any-return]


def as_seat(seat: Any, players: int) -> int:
    """The number of a seat that is given by its name or its number."""
    names = [player(number) for number in range(players)]
    name = player(seat) if isinstance(seat, int | np.integer) else seat
    if not isinstance(name, str) or name not in names:
        raise InputError(unknown("seat", seat, names))
    return names.index(name)


def as_action(action: Any, action_count: int) -> int:
    """Check that an action is an integer in the action space, and return it as a Python int."""
    number = as_integer(action, "An action")
    if not 0 <= number < action_count:
        raise InputError(f"Action {number} is outside the action space, which runs from 0 to {action_count - 1}.")
    return number


def as_flags(masks: ArrayLike) -> Bytes:
    """Convert action masks to zeros and ones, with at least one action allowed in each row.

    A vector env gives a mask with no legal action after a game's last step. Such a mask is made to allow action 0.
    """
    given = as_array(masks, "masks")
    if given.ndim != 2 or given.shape[1] == 0 or given.dtype.kind not in "biuf":
        raise InputError(f"masks must be numbers of shape (rows, actions), not {given.dtype} of shape {given.shape}.")
    flags = np.not_equal(given, 0, order="C")
    flags[:, 0] |= ~flags.any(axis=1)
    return flags.view(np.int8)
