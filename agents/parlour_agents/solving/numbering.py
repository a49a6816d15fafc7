"""Give numbers to keys in the order that they first come, and keep rows by those numbers."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parlour_envs.compiler.kernels import FLAG, INT, Kernel, array_of, kernel
from parlour_envs.core.records import Ints

UNKNOWN = -1


class Rows:
    """An array that grows at its end."""

    def __init__(self, dtype: Any, *shape: int) -> None:
        self._room, self.count = np.empty((1024, *shape), dtype), 0

    @property
    def all(self) -> NDArray[Any]:
        return self._room[: self.count]

    def add(self, rows: Any) -> None:
        if (count := self.count + len(rows)) > len(self._room):
            before, self._room = self.all, np.empty((2 * count, *self._room.shape[1:]), self._room.dtype)
            self._room[: self.count] = before
        self._room[self.count : count], self.count = rows, count


def _look_up(keys: Ints, slots: Ints, adding: bool, count: int, numbers: Ints) -> None:
    """Each slot holds a key and its number. The keys are hashes already."""
    for index in range(len(keys)):
        slot = keys[index] & (len(slots) - 1)
        while slots[slot, 1] != UNKNOWN and slots[slot, 0] != keys[index]:
            slot = (slot + 1) & (len(slots) - 1)
        if adding and slots[slot, 1] == UNKNOWN:
            slots[slot, 0], slots[slot, 1], count = keys[index], count, count + 1
        numbers[index] = slots[slot, 1]


@functools.cache
def _compiled() -> Kernel:
    return kernel(_look_up, (array_of(np.int64), array_of(np.int64, 2), FLAG, INT, array_of(np.int64)))


class Numbering:
    def __init__(self) -> None:
        self._slots, self.count = np.full((1024, 2), UNKNOWN, np.int64), 0

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes

    def _run(self, keys: Ints, adding: bool, count: int) -> Ints:
        numbers = np.empty(len(keys), np.int64)
        slots = np.require(self._slots, requirements=("C", "W", "A"))
        _compiled()(np.ascontiguousarray(keys), slots, adding, count, numbers)
        return numbers

    def find(self, keys: Ints) -> Ints:
        """Their numbers, or UNKNOWN."""
        return self._run(keys, False, 0)

    def add(self, keys: Ints) -> tuple[Ints, Ints]:
        """Their numbers, and where each new key first comes."""
        if (needed := 3 * (self.count + len(keys)) // 2) >= len(self._slots):
            known, used = np.empty(self.count, np.int64), self._slots[self._slots[:, 1] != UNKNOWN]
            known[used[:, 1]] = used[:, 0]
            self._slots = np.full((1 << needed.bit_length(), 2), UNKNOWN, np.int64)
            self._run(known, True, 0)
        numbers = self._run(keys, True, self.count)
        highest_before = np.maximum.accumulate(np.r_[self.count - 1, numbers])
        self.count = int(highest_before[-1]) + 1
        return numbers, np.flatnonzero(numbers > highest_before[:-1])
