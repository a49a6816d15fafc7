"""Products of small matrices, compiled. A library's call would cost more than the arithmetic."""

import numpy as np

from parlour_envs.compiler.simd import LANES, add, load, multiply_add, repeat, repeat_from, store, where_positive
from parlour_envs.core.jit import rule
from parlour_envs.core.records import Floats

# What `product` does besides multiplying.
BIAS = 1  # add the row of `right` that follows those multiplied
ADD = 2  # add to what `out` holds
RELU = 4
GATE = 8  # write zero wherever `gate` is not above zero
FLIP = 16  # transpose `left`
TILE = 6  # rows summed at once: as many as the registers of any common processor hold


def padded(rows: int, columns: int) -> Floats:
    """Zeros, widened to whole lanes, with each row starting a line of the cache and a spare tile after the last."""
    columns = -(-columns // LANES) * LANES
    flat = np.zeros((rows + TILE) * columns + LANES, np.float32)
    start = -flat.ctypes.data // flat.itemsize % LANES
    return flat[start : start + (rows + TILE) * columns].reshape(rows + TILE, columns)


@rule
def _factor(left: Floats, row: int, step: int, how: int) -> Floats:
    return repeat_from(left, step, row) if how & FLIP else repeat_from(left, row, step)


@rule
def _finish(out: Floats, row: int, column: int, sums: Floats, how: int, gate: Floats) -> None:
    if how & ADD:
        sums = add(sums, load(out, row, column))
    if how & (RELU | GATE):
        sums = where_positive(load(gate, row, column) if how & GATE else sums, sums)
    store(out, row, column, sums)


@rule
def product(out: Floats, left: Floats, right: Floats, rows: int, depth: int, how: int, gate: Floats) -> None:
    """`out[:rows] = left[:rows, :depth] @ right[:depth]`, run on to a whole tile of rows. `how` must be a constant."""
    for row in range(0, rows, TILE):
        for column in range(0, right.shape[1], LANES):
            a = b = c = d = e = f = load(right, depth, column) if how & BIAS else repeat(0.0)
            for step in range(depth):
                weights = load(right, step, column)
                a = multiply_add(_factor(left, row, step, how), weights, a)
                b = multiply_add(_factor(left, row + 1, step, how), weights, b)
                c = multiply_add(_factor(left, row + 2, step, how), weights, c)
                d = multiply_add(_factor(left, row + 3, step, how), weights, d)
                e = multiply_add(_factor(left, row + 4, step, how), weights, e)
                f = multiply_add(_factor(left, row + 5, step, how), weights, f)
            _finish(out, row, column, a, how, gate)
            _finish(out, row + 1, column, b, how, gate)
            _finish(out, row + 2, column, c, how, gate)
            _finish(out, row + 3, column, d, how, gate)
            _finish(out, row + 4, column, e, how, gate)
            _finish(out, row + 5, column, f, how, gate)


@rule
def sum_rows(out: Floats, row: int, source: Floats, first: int, stop: int, factor: float, how: int) -> None:
    """`out[row] = factor * source[first:stop].sum(axis=0)`."""
    for column in range(0, out.shape[1], LANES):
        sums = repeat(0.0)
        for each in range(first, stop):
            sums = multiply_add(load(source, each, column), repeat(factor), sums)
        _finish(out, row, column, sums, how, out)


@rule
def copy_to_rows(out: Floats, first: int, stop: int, source: Floats, row: int, factor: float) -> None:
    """`out[first:stop] = factor * source[row]`."""
    for column in range(0, out.shape[1], LANES):
        lanes = multiply_add(load(source, row, column), repeat(factor), repeat(0.0))
        for each in range(first, stop):
            store(out, each, column, lanes)
