"""The types for the fields of a table, and the functions that turn an annotated class into a NumPy record."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_type_hints

import numpy as np
from numpy.typing import NDArray

from parlour_envs.errors import InputError

Ints = NDArray[np.int64]
"""An array of 64-bit integers."""
Bytes = NDArray[np.int8]
"""An array of 8-bit integers, such as a stack or an action mask."""
Floats = NDArray[np.float32]
"""An array of 32-bit floats, such as an observation or one of its fields."""
Doubles = NDArray[np.float64]
"""An array of 64-bit floats, such as the payoffs."""
Flags = NDArray[np.bool_]
"""An array of booleans."""


@dataclass(frozen=True)
class Stored:
    """Says how a field of a table is stored, when no ready-made type such as `SeatCards` fits.

    For example, `counts: Annotated[Ints, Stored(np.int64, ("SEATS", 13))]` declares 13 integers for each seat.

    Attributes:
        dtype: The NumPy type of each number.
        shape: The shape of the array, or `()` for a single number. A string names a constant of the table's class.
        state: How the field appears in `env.state()`. `"number"` keeps the numbers, `"set"` gives a flag for each
            possible member of a set, and `"omit"` leaves the field out.
        members: For a set, the number of possible members, or the name of the constant that holds that number.
    """

    dtype: Any
    shape: tuple[int | str, ...] = ()
    state: Literal["number", "set", "omit"] = "number"
    members: int | str = "CARDS"


CardSet = Annotated[int, Stored(np.int64, state="set")]
"""A field that holds one set of cards."""
RankSet = Annotated[int, Stored(np.int64, state="set", members="RANKS")]
"""A field that holds one set of ranks."""
SeatSet = Annotated[int, Stored(np.int64, state="set", members="SEATS")]
"""A field that holds one set of seats."""
SeatCards = Annotated[Ints, Stored(np.int64, ("SEATS",), "set")]
"""A field that holds a set of cards for each seat, such as the hands."""
SeatRanks = Annotated[Ints, Stored(np.int64, ("SEATS",), "set", "RANKS")]
"""A field that holds a set of ranks for each seat."""
SeatInts = Annotated[Ints, Stored(np.int64, ("SEATS",))]
"""A field that holds an integer for each seat."""
SeatDoubles = Annotated[Doubles, Stored(np.float64, ("SEATS",))]
"""A field that holds a float for each seat."""
Stack = Annotated[Bytes, Stored(np.int8, ("STACK",))]
"""A field that holds an ordered pile of cards. Use it through `push`, `pop`, `top`, `size` and the like."""
SeatStacks = Annotated[Bytes, Stored(np.int8, ("SEATS", "STACK"))]
"""A field that holds a stack for each seat."""
Bookkeeping = Annotated[int, Stored(np.int64, state="omit")]
"""A field that holds an integer which is left out of `env.state()`."""
BookkeepingFlag = Annotated[bool, Stored(np.bool_, state="omit")]
"""A field that holds a boolean which is left out of `env.state()`."""
SeatBookkeeping = Annotated[Ints, Stored(np.int64, ("SEATS",), "omit")]
"""A field that holds an integer for each seat, and is left out of `env.state()`."""

# Plain numbers are 64 bits wide, because a narrow integer overflows in NumPy where Numba would widen it.
_PLAIN_TYPES = {int: Stored(np.int64), float: Stored(np.float64), bool: Stored(np.bool_)}


def stored_fields(record: type) -> Mapping[str, Stored]:
    """Return how each field of the class `record` is stored, with names such as `SEATS` replaced by their numbers."""
    return _read_annotations(record)


@functools.cache
def _read_annotations(record: type) -> Mapping[str, Stored]:
    """This is cached because `state()` needs it at every call."""

    def number(size: int | str) -> int:
        return getattr(record, size) if isinstance(size, str) else size

    fields = {}
    for name, hint in get_type_hints(record, include_extras=True).items():
        stored = _PLAIN_TYPES.get(hint) or getattr(hint, "__metadata__", [None])[0]
        if not isinstance(stored, Stored):
            raise InputError(f"The field {name!r} must be an int, a float, a bool, or a type such as SeatCards.")
        members = number(stored.members) if stored.state == "set" else 0
        fields[name] = Stored(stored.dtype, tuple(map(number, stored.shape)), stored.state, members)
    return fields


def stack_names(record: type) -> list[str]:
    """Return the names of the fields of the class `record` that are declared as a stack, or as an array of stacks."""
    names = []
    for name, hint in get_type_hints(record, include_extras=True).items():
        declared = getattr(hint, "__metadata__", [None])[0]
        if isinstance(declared, Stored) and declared.dtype is np.int8 and declared.shape[-1:] == ("STACK",):
            names.append(name)
    return names


def attribute_dtype(fields: list[tuple[str, Any, Any]]) -> np.dtype[Any]:
    """Return a dtype with these `(name, dtype, shape)` fields, which read as attributes even with the JIT off."""
    for name, _, _ in fields:
        if hasattr(np.record, name):
            raise InputError(f"A field cannot be called {name!r}, since NumPy's records use that name.")
    return np.dtype((np.record, np.dtype(fields, align=True)))


def record_dtype(record: type) -> np.dtype[Any]:
    """Return the NumPy dtype that has the annotated fields of the class `record`."""
    return attribute_dtype([(name, stored.dtype, stored.shape) for name, stored in stored_fields(record).items()])


def copy_tables(tables: NDArray[Any], indices: Ints) -> NDArray[Any]:
    """Return `tables[indices]`. The records are copied as bytes, since NumPy would copy them slowly, field by field."""
    as_bytes = tables.view(np.uint8).reshape(len(tables), tables.itemsize)
    return np.ascontiguousarray(as_bytes[indices]).view(tables.dtype).reshape(-1)


def as_vectors(record: type, records: NDArray[Any]) -> Floats:
    """Return each of `records` as a flat vector, as `env.state()` does. A set becomes a flag for each member."""
    parts = []
    for name, stored in stored_fields(record).items():
        if stored.state != "omit":
            values = records[name].reshape(len(records), -1)
            if stored.state == "set":
                values = (values[..., None] >> np.arange(int(stored.members))) & 1
            parts.append(values.reshape(len(records), -1).astype(np.float32))
    return np.concatenate(parts, axis=1)
