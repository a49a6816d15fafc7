"""The few operations that compile to the processor's own instructions. The Python here is their definition."""

from typing import Any

import numpy as np

SPLITMIX = ((0x9E3779B97F4A7C15, 30), (0xBF58476D1CE4E5B9, 27), (0x94D049BB133111EB, 31))  # multipliers and shifts
_ALL_BITS = (1 << 64) - 1


def count(bits: int) -> int:
    """How many members a set has."""
    return int(bits).bit_count()


def lowest(bits: int) -> int:
    """The lowest member of a set that is not empty."""
    return (int(bits) & -int(bits)).bit_length() - 1


def highest(bits: int) -> int:
    """The highest member of a set, or -1 if it is empty."""
    return int(bits).bit_length() - 1


def scramble(number: int) -> int:
    """62 random-looking bits: the output of SplitMix64 at this position in its stream."""
    number = int(number) + 1
    for multiplier, shift in SPLITMIX:
        number = number * multiplier & _ALL_BITS
        number ^= number >> shift
    return number >> 2


def spread(out: Any, start: int, bits: int, width: int) -> None:
    """Write a set as `width` zeros and ones, from `out[start]` on. `width` must be a constant."""
    out[start : start + width] = (int(bits) >> np.arange(width)) & 1


def count_suits(out: Any, cards: int, width: int) -> None:
    """For each rank of a pack with `width` ranks, write how many of its cards are in the set, over four."""
    out[:width] = ((int(cards) >> np.arange(4 * width)) & 1).reshape(4, width).sum(axis=0) / 4


def scale(out: Any, numbers: Any, factor: float, width: int) -> None:
    """Write the first `width` of `numbers`, times `factor`, as float32. `width` must be a constant."""
    out[:width] = numbers[:width].astype(np.float32) * np.float32(factor)


def add_to_each(numbers: Any, amount: int, width: int) -> None:
    """Add to the first `width` of some small integers. `width` must be a constant."""
    numbers[:width] += numbers.dtype.type(amount)


def close_gap(numbers: Any, floor: int, gap: int, width: int) -> None:
    """Lower each of the first `width` small integers by `gap`, but not past `floor`. `width` must be a constant."""
    numbers[:width] -= np.clip(numbers[:width] - floor, 0, gap).astype(numbers.dtype)


def wipe(array: Any) -> None:
    """Fill a contiguous array with zeros."""
    array[...] = 0


def scratch(length: int) -> Any:
    """Zeroed integers on the caller's stack. `length` must be a constant. Never return the array."""
    return np.zeros(length, np.int64)


def scratch_floats(length: int) -> Any:
    """Like `scratch`, for floats."""
    return np.zeros(length, np.float64)
