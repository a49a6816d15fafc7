"""Compiled products of small matrices. At these sizes, calling a BLAS library would cost more than the arithmetic.

The functions work on `LANES` columns at a time, with SIMD instructions, and `product` works on `TILE` rows at a time.
Nothing handles a remainder, so every matrix must come from `padded`, which leaves room to run past its edges.
"""

import numpy as np

from parlour_envs.compiler.simd import LANES, add, load, multiply_add, repeat, repeat_from, store, where_positive
from parlour_envs.core.jit import rule
from parlour_envs.core.records import Floats

# Flags for what `product` does besides multiplying. They can be combined with `|`.
BIAS = 1  # Add `right[depth]`, the row after those that are multiplied, to each row of the result.
ADD = 2  # Add the result to what `out` already holds.
RELU = 4  # Apply a ReLU to the result.
GATE = 8  # Write zero wherever `gate` is not above zero. This is the backward pass of a ReLU.
TRANSPOSE = 16  # Use the transpose of `left`.

TILE = 6  # The sums of this many rows fit in the registers of any common processor.


def padded(rows: int, columns: int) -> Floats:
    """Return a matrix of zeros with `TILE` spare rows, and with its columns rounded up to a multiple of `LANES`.

    Each row starts at the beginning of a cache line.
    """
    rows += TILE
    columns += -columns % LANES
    memory = np.zeros(rows * columns + LANES, np.float32)
    start = -memory.ctypes.data // memory.itemsize % LANES
    return memory[start : start + rows * columns].reshape(rows, columns)


@rule
def _left_entry(left: Floats, row: int, index: int, flags: int) -> Floats:
    """Return one entry of `left`, or of its transpose, repeated in every lane."""
    return repeat_from(left, index, row) if flags & TRANSPOSE else repeat_from(left, row, index)


@rule
def _store_sums(out: Floats, row: int, column: int, sums: Floats, flags: int, gate: Floats) -> None:
    if flags & ADD:
        sums = add(sums, load(out, row, column))
    if flags & (RELU | GATE):
        sums = where_positive(load(gate, row, column) if flags & GATE else sums, sums)
    store(out, row, column, sums)


@rule
def product(out: Floats, left: Floats, right: Floats, rows: int, depth: int, flags: int, gate: Floats) -> None:
    """Compute `out[:rows] = left[:rows, :depth] @ right[:depth]`.

    `rows` is rounded up to a multiple of `TILE`, so a few further rows of `out` may be overwritten. `flags` must be a
    constant, so that the compiler can remove the unused branches. `gate` is read only with the flag `GATE`.
    """
    for row in range(0, rows, TILE):
        for column in range(0, right.shape[1], LANES):
            # The sums are separate variables so that they stay in registers.
            sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = load(right, depth, column) if flags & BIAS else repeat(0.0)
            for index in range(depth):
                weights = load(right, index, column)
                sum0 = multiply_add(_left_entry(left, row, index, flags), weights, sum0)
                sum1 = multiply_add(_left_entry(left, row + 1, index, flags), weights, sum1)
                sum2 = multiply_add(_left_entry(left, row + 2, index, flags), weights, sum2)
                sum3 = multiply_add(_left_entry(left, row + 3, index, flags), weights, sum3)
                sum4 = multiply_add(_left_entry(left, row + 4, index, flags), weights, sum4)
                sum5 = multiply_add(_left_entry(left, row + 5, index, flags), weights, sum5)
            _store_sums(out, row, column, sum0, flags, gate)
            _store_sums(out, row + 1, column, sum1, flags, gate)
            _store_sums(out, row + 2, column, sum2, flags, gate)
            _store_sums(out, row + 3, column, sum3, flags, gate)
            _store_sums(out, row + 4, column, sum4, flags, gate)
            _store_sums(out, row + 5, column, sum5, flags, gate)


@rule
def sum_rows(out: Floats, row: int, source: Floats, first: int, stop: int, factor: float, flags: int) -> None:
    """Compute `out[row] = factor * source[first:stop].sum(axis=0)`. With the flag `ADD`, add that to `out[row]`."""
    for column in range(0, out.shape[1], LANES):
        sums = repeat(0.0)
        for source_row in range(first, stop):
            sums = multiply_add(load(source, source_row, column), repeat(factor), sums)
        _store_sums(out, row, column, sums, flags, out)


@rule
def copy_to_rows(out: Floats, first: int, stop: int, source: Floats, row: int, factor: float) -> None:
    """Compute `out[first:stop] = factor * source[row]`."""
    for column in range(0, out.shape[1], LANES):
        values = multiply_add(load(source, row, column), repeat(factor), repeat(0.0))
        for out_row in range(first, stop):
            store(out, out_row, column, values)
