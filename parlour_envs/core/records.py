"""Declare a record once, as an annotated class, and derive its NumPy dtype."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_type_hints

import numpy as np
from numpy.typing import NDArray

from parlour_envs.errors import InputError

Ints = NDArray[np.int64]
Bytes = NDArray[np.int8]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Stored:
    """How a field is kept. A name in `shape` is a constant of the record's class, such as `SEATS`."""

    dtype: Any
    shape: tuple[int | str, ...] = ()
    # What `state()` makes of it: a number, a flag for each member of a set, or nothing.
    state: Literal["number", "set", "omit"] = "number"
    members: int | str = "CARDS"


CardSet = Annotated[int, Stored(np.int64, state="set")]
RankSet = Annotated[int, Stored(np.int64, state="set", members="RANKS")]
SeatSet = Annotated[int, Stored(np.int64, state="set", members="SEATS")]
SeatCards = Annotated[Ints, Stored(np.int64, ("SEATS",), "set")]
SeatRanks = Annotated[Ints, Stored(np.int64, ("SEATS",), "set", "RANKS")]
SeatInts = Annotated[Ints, Stored(np.int64, ("SEATS",))]
SeatDoubles = Annotated[Doubles, Stored(np.float64, ("SEATS",))]
Stack = Annotated[Bytes, Stored(np.int8, ("STACK",))]
SeatStacks = Annotated[Bytes, Stored(np.int8, ("SEATS", "STACK"))]
# These are left out of `state()`.
Bookkeeping = Annotated[int, Stored(np.int64, state="omit")]
BookkeepingFlag = Annotated[bool, Stored(np.bool_, state="omit")]
SeatBookkeeping = Annotated[Ints, Stored(np.int64, ("SEATS",), "omit")]

# Scalars are 64 bits wide: NumPy wraps round on narrow integers where Numba widens them.
_PLAIN = {int: Stored(np.int64), float: Stored(np.float64), bool: Stored(np.bool_)}


def stored_fields(record: type) -> dict[str, Stored]:
    """Each field of a record class, with the names in its shape replaced by numbers."""

    def number(size: int | str) -> int:
        return getattr(record, size) if isinstance(size, str) else size

    fields = {}
    for name, hint in get_type_hints(record, include_extras=True).items():
        kept = _PLAIN.get(hint) or getattr(hint, "__metadata__", [None])[0]
        if not isinstance(kept, Stored):
            raise InputError(f"The field {name!r} must be an int, a float, a bool, or a type such as SeatCards.")
        members = number(kept.members) if kept.state == "set" else 0
        fields[name] = Stored(kept.dtype, tuple(map(number, kept.shape)), kept.state, members)
    return fields


def attribute_dtype(fields: list[tuple[str, Any, Any]]) -> np.dtype[Any]:
    """A dtype whose fields are attributes with the JIT off too."""
    if taken := [name for name, _, _ in fields if hasattr(np.record, name)]:
        raise InputError(f"A field cannot be called {taken[0]!r}, since NumPy's records use that name.")
    return np.dtype((np.record, np.dtype(fields, align=True)))


def record_dtype(record: type) -> np.dtype[Any]:
    return attribute_dtype([(name, kept.dtype, kept.shape) for name, kept in stored_fields(record).items()])


def as_vectors(record: type, records: NDArray[Any]) -> Floats:
    """Each record as a flat vector: sets as flags, numbers as they are."""
    parts = []
    for name, kept in stored_fields(record).items():
        if kept.state != "omit":
            values = records[name].reshape(len(records), -1)
            if kept.state == "set":
                values = (values[..., None] >> np.arange(int(kept.members))) & 1
            parts.append(values.reshape(len(records), -1).astype(np.float32))
    return np.concatenate(parts, axis=1)
