"""Two containers for building a large tree: an array that grows, and a hash table that numbers its keys."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parlour_envs.compiler.kernels import FLAG, INT, Kernel, array_of, kernel
from parlour_envs.core.records import Ints

UNKNOWN = -1  # The number of a key that has not been added.
_KEY, _NUMBER = range(2)  # The columns of the hash table.


class GrowingArray:
    """An array to which rows can be appended."""

    def __init__(self, dtype: Any, *row_shape: int) -> None:
        self._buffer = np.empty((1024, *row_shape), dtype)
        self._length = 0

    @property
    def rows(self) -> NDArray[Any]:
        """A view of the rows so far."""
        return self._buffer[: self._length]

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes

    def extend(self, rows: Any) -> None:
        length = self._length + len(rows)
        if length > len(self._buffer):
            larger = np.empty((2 * length, *self._buffer.shape[1:]), self._buffer.dtype)
            larger[: self._length] = self.rows
            self._buffer = larger
        self._buffer[self._length : length] = rows
        self._length = length


def _look_up(keys: Ints, slots: Ints, adding: bool, next_number: int, numbers: Ints) -> None:
    """Find each key by linear probing. The keys are hashes already, and the number of slots is a power of two."""
    for index in range(len(keys)):
        slot = keys[index] & (len(slots) - 1)
        while slots[slot, _NUMBER] != UNKNOWN and slots[slot, _KEY] != keys[index]:
            slot = (slot + 1) & (len(slots) - 1)
        if adding and slots[slot, _NUMBER] == UNKNOWN:
            slots[slot, _KEY] = keys[index]
            slots[slot, _NUMBER] = next_number
            next_number += 1
        numbers[index] = slots[slot, _NUMBER]


@functools.cache
def _compiled_look_up() -> Kernel:
    return kernel(_look_up, (array_of(np.int64), array_of(np.int64, 2), FLAG, INT, array_of(np.int64)))


class Numbering:
    """Gives the numbers 0, 1, 2 and so on to 64-bit keys, in the order in which the keys are first added."""

    def __init__(self) -> None:
        self._slots = np.full((1024, 2), UNKNOWN, np.int64)
        self.count = 0

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes

    def find(self, keys: Ints) -> Ints:
        """Return the number of each key, or `UNKNOWN`."""
        return self._look_up(keys, adding=False, next_number=0)

    def add(self, keys: Ints) -> tuple[Ints, Ints]:
        """Return the number of each key, and the indices in `keys` at which the new keys first appear."""
        self._reserve(self.count + len(keys))
        numbers = self._look_up(keys, adding=True, next_number=self.count)
        # A key is new where its number is higher than every number before it.
        highest_so_far = np.maximum.accumulate(np.r_[self.count - 1, numbers])
        self.count = int(highest_so_far[-1]) + 1
        return numbers, np.flatnonzero(numbers > highest_so_far[:-1])

    def _reserve(self, num_keys: int) -> None:
        """Grow the table if this many keys would fill two thirds of it."""
        needed = 3 * num_keys // 2
        if needed < len(self._slots):
            return
        used = self._slots[self._slots[:, _NUMBER] != UNKNOWN]
        keys_in_order = np.empty(self.count, np.int64)
        keys_in_order[used[:, _NUMBER]] = used[:, _KEY]
        self._slots = np.full((1 << needed.bit_length(), 2), UNKNOWN, np.int64)
        self._look_up(keys_in_order, adding=True, next_number=0)

    def _look_up(self, keys: Ints, adding: bool, next_number: int) -> Ints:
        numbers = np.empty(len(keys), np.int64)
        # An array that came from another process may be read-only, which the kernel's signature does not allow.
        slots = np.require(self._slots, requirements=("C", "W", "A"))
        _compiled_look_up()(np.ascontiguousarray(keys), slots, adding, next_number, numbers)
        return numbers
