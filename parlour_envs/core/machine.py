"""Operations on bits and small arrays, which compile to the processor's own instructions.

The Python here defines each operation, and runs when the JIT is off. `compiler.intrinsics` has the machine code. Where
a width or a length must be a *constant*, give a literal or a global, and not a value that is read from the table.
"""

from typing import Any

import numpy as np

# These are the multipliers and shifts of the SplitMix64 generator.
SPLITMIX = ((0x9E3779B97F4A7C15, 30), (0xBF58476D1CE4E5B9, 27), (0x94D049BB133111EB, 31))
_ALL_BITS = (1 << 64) - 1


def count(bits: int) -> int:
    """Return the number of members of the set `bits`."""
    return int(bits).bit_count()


def lowest(bits: int) -> int:
    """Return the lowest member of the set `bits`, which must not be empty."""
    return (int(bits) & -int(bits)).bit_length() - 1


def highest(bits: int) -> int:
    """Return the highest member of the set `bits`, or -1 if the set is empty."""
    return int(bits).bit_length() - 1


def scramble(number: int) -> int:
    """Return 62 random-looking bits, which are the output of SplitMix64 at position `number` of its stream."""
    number = int(number) + 1
    for multiplier, shift in SPLITMIX:
        number = number * multiplier & _ALL_BITS
        number ^= number >> shift
    return number >> 2


def spread(out: Any, start: int, bits: int, width: int) -> None:
    """Write the set `bits` to `out[start : start + width]`, as 1 for each member and 0 elsewhere.

    This is the usual way to put a hand of cards in an observation. `width` must be a constant.
    """
    out[start : start + width] = (int(bits) >> np.arange(width)) & 1


def count_suits(out: Any, cards: int, width: int) -> None:
    """For each rank, write to `out` how many cards of that rank are in the set `cards`, divided by four.

    `width` is the number of ranks in the pack, which has four suits. It must be a constant.
    """
    flags = (int(cards) >> np.arange(4 * width)) & 1
    out[:width] = flags.reshape(4, width).sum(axis=0) / 4


def scale(out: Any, numbers: Any, factor: float, width: int) -> None:
    """Write `numbers[:width] * factor` to `out[:width]`, as float32. `width` must be a constant."""
    out[:width] = numbers[:width].astype(np.float32) * np.float32(factor)


def add_to_each(numbers: Any, amount: int, width: int) -> None:
    """Add `amount` to each of `numbers[:width]`, which are small integers. `width` must be a constant."""
    numbers[:width] += numbers.dtype.type(amount)


def close_gap(numbers: Any, floor: int, gap: int, width: int) -> None:
    """Lower each of `numbers[:width]` by `gap`, but not below `floor`. `width` must be a constant.

    A number that is already below `floor` stays as it is.
    """
    numbers[:width] -= np.clip(numbers[:width] - floor, 0, gap).astype(numbers.dtype)


def wipe(array: Any) -> None:
    """Fill `array`, which must be contiguous, with zeros. Wiping a stack empties the stack."""
    array[...] = 0


def scratch(length: int) -> Any:
    """Return a temporary array of `length` integers, all zero. This is how a rule makes an array.

    `length` must be a constant. The array lasts only until the rule that made it returns, so never return the array.
    """
    return np.zeros(length, np.int64)


def scratch_floats(length: int) -> Any:
    """Return a temporary array of `length` floats, all zero. The limits of `scratch` apply."""
    return np.zeros(length, np.float64)
