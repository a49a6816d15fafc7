"""The branches of chance within one step, and the state with which all the paths through them are listed.

Each random draw becomes a *branch*, as at a chance node of a game tree. A *path* says which way to go at each branch
of one step. Running the step once for each path, in depth-first order, gives all of its outcomes.
"""

from typing import Annotated, Any

import numpy as np

from parlour_envs.core.jit import rule
from parlour_envs.core.machine import scramble
from parlour_envs.core.records import Bytes, Doubles, Ints, Stored, record_dtype

MOST_BRANCHES = 1000  # This limit is for one step.
MOST_STACKS = 62
MOST_TABLE_BYTES = 1_000_000
EVERY_CARD_DIFFERS = 128  # As `ChanceState.ranks`, this gives each card a rank of its own.
TOO_DEEP = "too many branches"  # Compiled code can raise only constant messages, which `ChanceEnumerator` explains.


class ChanceState:
    """How far the enumeration of one step has got.

    Card operations such as `pop` are given a stack, and not the table. So this record is placed at the start of an
    aligned block of memory, with the table inside it, and `record_at_block_start` finds it from any stack.
    """

    # The fields before `depth` last from one run of the step to the next.
    path: Annotated[Ints, Stored(np.int64, (MOST_BRANCHES,))]  # The way that is taken at each branch.
    widths: Annotated[Ints, Stored(np.int64, (MOST_BRANCHES,))]  # The number of ways at each branch.
    fixed_depth: int  # This many branches follow `path`. Any later branch goes its first way.
    outcome_count: int  # The number of outcomes that have been listed for the current position.
    read_directly: int  # The set of the shuffled stacks that a rule has used without a card operation.
    depth: int  # The number of branches that this run has passed.
    probability: float  # The probability of this run so far.
    noise: int  # If this is not 0, each way is sampled from this counter, and `path` is not used.
    ranks: int  # Cards whose numbers are equal modulo `ranks` count as the same outcome.

    # `lazy_shuffles.py` explains the fields below.
    stack_count: int
    starts: Annotated[Ints, Stored(np.int64, (MOST_STACKS,))]  # The offset in the table of each possible stack.
    stops: Annotated[Ints, Stored(np.int64, (MOST_STACKS,))]  # The offset just after each stack.
    escaped: int  # The set of the stacks that have escaped during this run.
    in_card_operation: int  # This is 1 while `card_at` reads a card.
    # The unsettled places of stack `n` are in row `-1 - n`, so that the rows in use are copied together with the table.
    unsettled: Annotated[Ints, Stored(np.int64, (MOST_STACKS, 2))]
    table_bytes: Annotated[Bytes, Stored(np.int8, (MOST_TABLE_BYTES,))]


CHANCE_STATE = record_dtype(ChanceState)
TABLE_START: int = CHANCE_STATE.fields["table_bytes"][1]  # type: ignore[index]


@rule
def sample_fraction(state: Any) -> float:
    state.noise += 1
    return (scramble(state.noise) >> 9) * 2.0**-53


@rule
def branch(state: Any, width: int) -> int:
    """Pass a branch that has `width` ways, and return the way that the current path takes."""
    if width < 2:
        return 0
    depth = state.depth
    if depth == MOST_BRANCHES:
        raise RuntimeError(TOO_DEEP)
    if depth >= state.fixed_depth:
        state.path[depth] = 0
    state.widths[depth] = width
    state.depth = depth + 1
    return state.path[depth]


@rule
def next_path(state: Any) -> bool:
    """After a run of the step, move on to the next path. Return False if every path has been taken."""
    depth = state.depth
    while depth and state.path[depth - 1] + 1 == state.widths[depth - 1]:
        depth -= 1
    if depth:
        state.path[depth - 1] += 1
    state.fixed_depth = depth
    return depth > 0


@rule
def weighted_branch(state: Any, weights: Doubles, ways: int) -> int:
    """Pass a branch whose ways have these `weights`, and return the way taken. A way of weight 0 is never taken."""
    total = 0.0
    possible = 0
    for way in range(ways):
        total += weights[way]
        if weights[way] > 0:
            possible += 1

    # When sampling, `remaining` counts down through the weights. When following a path, it counts down the ways.
    remaining = sample_fraction(state) * total if state.noise else branch(state, possible)
    chosen = 0
    for way in range(ways):
        if weights[way] > 0 and remaining >= 0:
            chosen = way
            remaining -= weights[way] if state.noise else 1
    state.probability *= weights[chosen] / total
    return chosen
