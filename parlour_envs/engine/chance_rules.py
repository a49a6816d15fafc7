"""Replacements for the core's random rules, with which every outcome of a step can be listed.

Each random draw becomes a *branch*, as at a chance node of a game tree. A *path* says which way to go at each branch
of one step. Running the step once for each path, in depth-first order, gives all of its outcomes.

Shuffles are lazy, since a pack has far too many orders to list. A shuffle only marks the cards of a stack as
*unsettled*, which means that their order has not been decided. The branch comes when a rule looks at one of them.
"""

from typing import Annotated, Any

import numpy as np

from parlour_envs.compiler.intrinsics import BLOCK_BYTES, record_at_block_start
from parlour_envs.core import cards as core_cards
from parlour_envs.core import table as core_table
from parlour_envs.core.cards import has, only, size, without_lowest
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import lowest, scramble, scratch, scratch_floats, wipe
from parlour_envs.core.records import Bytes, Doubles, Ints, Stored, record_dtype
from parlour_envs.core.table import BaseTable, blend, left, pick_below

MOST_BRANCHES = 1000  # This limit is for one step.
MOST_STACKS = 62
EVERY_CARD_DIFFERS = 64  # As `ChanceState.ranks`, this gives each card a rank of its own.

# An unsettled card is its number with one of these marks in the high bits, which makes it less than -1.
_CARD_BITS = 63
_SORTED_MARK, _MIXED_MARK = -128, -64

# Compiled code can raise only constant messages. `ChanceEnumerator` turns these into explanations.
TOO_DEEP = "too many branches"
SAME_DEAL = "the same deal"


class ChanceState:
    """How far the enumeration of one step has got.

    Card operations such as `pop` are given a stack, and not the table. So this record is placed at the start of an
    aligned block of memory, with the table just after it, and `record_at_block_start` finds it from any stack.
    """

    # The fields before `depth` last from one run of the step to the next.
    path: Annotated[Ints, Stored(np.int64, (MOST_BRANCHES,))]  # The way that is taken at each branch.
    widths: Annotated[Ints, Stored(np.int64, (MOST_BRANCHES,))]  # The number of ways at each branch.
    fixed_depth: int  # This many branches follow `path`. Any later branch goes its first way.
    outcome_count: int  # The number of outcomes that have been listed for the current position.
    depth: int  # The number of branches that this run has passed.
    probability: float  # The probability of this run so far.
    noise: int  # If this is not 0, each way is sampled from this counter, and `path` is not used.
    ranks: int  # Cards whose numbers are equal modulo `ranks` count as the same outcome.
    mix_seed: int  # If this is not 0, unsettled cards are stored in a random order. Otherwise they are sorted.
    starts: Annotated[Ints, Stored(np.int64, (MOST_STACKS,))]  # The offset in the block of each possible stack.
    ever_shuffled: int  # The set of the stacks that have held unsettled cards during this step.
    # The set of the stacks that may hold unsettled cards. It must come last, so that it is copied with the table.
    shuffled: int


CHANCE_STATE = record_dtype(ChanceState)


@rule
def _sample_fraction(state: Any) -> float:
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
def _weighted_branch(state: Any, weights: Doubles, ways: int) -> int:
    """Pass a branch whose ways have these `weights`, and return the way taken. A way of weight 0 is never taken."""
    total = 0.0
    possible = 0
    for way in range(ways):
        total += weights[way]
        if weights[way] > 0:
            possible += 1

    # When sampling, `remaining` counts down through the weights. When following a path, it counts down the ways.
    remaining = _sample_fraction(state) * total if state.noise else branch(state, possible)
    chosen = 0
    for way in range(ways):
        if weights[way] > 0 and remaining >= 0:
            chosen = way
            remaining -= weights[way] if state.noise else 1
    state.probability *= weights[chosen] / total
    return chosen


@rule
def _random_below(table: BaseTable, limit: int) -> int:
    state = record_at_block_start(table.stock, CHANCE_STATE)
    state.probability /= max(1, limit)
    return int(_sample_fraction(state) * limit) if state.noise else branch(state, limit)


@rule
def _chance(table: BaseTable, probability: float) -> bool:
    weights = scratch_floats(2)
    weights[1] = min(1.0, max(0.0, probability))
    weights[0] = 1 - weights[1]
    return _weighted_branch(record_at_block_start(table.stock, CHANCE_STATE), weights, 2) == 1


@rule
def _seed_this_deal(table: BaseTable) -> None:
    """Refuse a second `shuffle_pack` in one deal. In real play it repeats the first order, so it is not new chance."""
    seeded = blend(table.seed, table.deal) + 1
    if table.rng == seeded:
        raise RuntimeError(SAME_DEAL)
    table.rng = seeded


@rule
def _is_unsettled(stack: Bytes, place: int) -> bool:
    return stack.itemsize == 1 and stack[1 + place] < -1


@rule
def _arrange(stack: Bytes, mix_seed: int) -> bool:
    """Sort a stack's unsettled cards, or mix them if `mix_seed` is not 0. Return whether there are any.

    Sorting gives equal positions equal bytes. Mixing exposes a rule that reads the stack's array directly.
    """
    places = scratch(128)
    cards = scratch(128)
    count = 0
    for place in range(size(stack)):
        if _is_unsettled(stack, place):
            card = stack[1 + place] & _CARD_BITS
            slot = count
            if mix_seed:
                slot = pick_below(blend(mix_seed, count), count + 1)
                cards[count] = cards[slot]
            else:
                while slot and cards[slot - 1] > card:
                    cards[slot] = cards[slot - 1]
                    slot -= 1
            cards[slot] = card
            places[count] = place
            count += 1
    for index in range(count):
        stack[1 + places[index]] = cards[index] | (_MIXED_MARK if mix_seed else _SORTED_MARK)
    return count > 0


@rule
def arrange_all(state: Any, block: Bytes, mix_seed: int) -> None:
    """Sort or mix the unsettled cards of every stack, and forget the stacks that have none left."""
    stacks = state.shuffled
    while stacks:
        number = lowest(stacks)
        if not _arrange(block[state.starts[number] :], mix_seed):
            state.shuffled &= ~only(number)
        stacks = without_lowest(stacks)


@rule
def _unsettle(state: Any, stack: Bytes, cards: int) -> bool:
    """Mark the bottom `cards` cards of a stack as unsettled, and return whether that was possible.

    Only a whole int8 array of the table can keep the marks. A slice or a scratch array cannot.
    """
    if stack.itemsize != 1:
        return False
    start = np.int64(stack.ctypes.data) % BLOCK_BYTES
    for number in range(MOST_STACKS):
        if state.starts[number] == start:
            for place in range(cards):
                stack[1 + place] |= _SORTED_MARK
            state.shuffled |= only(number)
            state.ever_shuffled |= only(number)
            _arrange(stack, state.mix_seed)
            return True
    return False


@rule
def _shuffle_bottom(table: BaseTable, stack: Bytes, cards: int) -> None:
    if not _unsettle(record_at_block_start(table.stock, CHANCE_STATE), stack, cards):
        for place in range(cards, 1, -1):
            other = 1 + _random_below(table, place)
            stack[place], stack[other] = stack[other], stack[place]


@rule
def _keep_unseen(table: BaseTable, stack: Bytes) -> None:
    _unsettle(record_at_block_start(table.stock, CHANCE_STATE), stack, size(stack))


@rule
def _count_unsettled(stack: Bytes, ranks: int, counts: Doubles) -> int:
    """Write the number of unsettled cards of each rank to `counts`, and return their total."""
    total = 0
    wipe(counts)
    for place in range(size(stack)):
        if _is_unsettled(stack, place):
            counts[(stack[1 + place] & _CARD_BITS) % ranks] += 1
            total += 1
    return total


@rule
def _settle(stack: Bytes, place: int, ranks: int, rank: int) -> None:
    """Decide that the card at `place` is the lowest unsettled card of `rank`."""
    least = _CARD_BITS + 1
    found = place
    for other in range(size(stack)):
        card = stack[1 + other] & _CARD_BITS
        if _is_unsettled(stack, other) and card % ranks == rank and card < least:
            least = card
            found = other
    stack[1 + found] = stack[1 + place]
    stack[1 + place] = least


@rule
def _card_at(stack: Bytes, place: int) -> int:
    if _is_unsettled(stack, place):
        state = record_at_block_start(stack, CHANCE_STATE)
        counts = scratch_floats(EVERY_CARD_DIFFERS)
        _count_unsettled(stack, state.ranks, counts)
        rank = _weighted_branch(state, counts, state.ranks)
        _settle(stack, place, state.ranks, rank)
    return stack[1 + place] & np.int64(0x7F)


@rule
def _cards_in(stack: Bytes) -> int:
    """Return a stack's cards without settling them, since a set has no order."""
    cards = 0
    for place in range(size(stack)):
        cards |= only(stack[1 + place] & _CARD_BITS)
    return cards


@rule
def _combinations(items: int, chosen: int) -> float:
    ways = 1.0
    for index in range(chosen):
        ways *= max(0, items - index) / (index + 1)
    return ways


@rule
def _deal_hand(stock: Bytes, cards: int) -> int:
    """Deal one hand of unsettled cards. Branch on how many cards of each rank it has, and not on their order."""
    state = record_at_block_start(stock, CHANCE_STATE)
    counts = scratch_floats(EVERY_CARD_DIFFERS)
    weights = scratch_floats(128)
    hand = 0
    rest = _count_unsettled(stock, state.ranks, counts)
    for rank in range(state.ranks):
        available = int(counts[rank])
        if available and cards:
            rest -= available
            for taken in range(available + 1):  # These are the weights of the hypergeometric distribution.
                ways = _combinations(available, taken) * _combinations(rest, cards - taken)
                weights[taken] = ways if taken <= cards else 0.0
            for _ in range(_weighted_branch(state, weights, available + 1)):
                _settle(stock, size(stock) - 1, state.ranks, rank)
                hand |= only(core_cards.pop(stock))
                cards -= 1
    return hand


@rule
def _top_is_unsettled(stock: Bytes, cards: int) -> bool:
    """Return whether the stock has this many cards on top that are all unsettled."""
    unsettled = 0
    while unsettled < min(cards, size(stock)) and _is_unsettled(stock, size(stock) - 1 - unsettled):
        unsettled += 1
    return unsettled >= cards


@rule
def _deal_out(table: BaseTable, hands: Ints, cards: int) -> None:
    """Deal whole hands at once where possible, which has far fewer outcomes than dealing card by card."""
    seat = table.dealer
    if _top_is_unsettled(table.stock, cards):
        for turn in range(table.players):
            seat = left(table, seat, 1)
            share = (cards + table.players - 1 - turn) // table.players
            hands[seat] |= _deal_hand(table.stock, share)
    else:
        for _ in range(cards):
            seat = left(table, seat, 1)
            hands[seat] |= only(core_cards.pop(table.stock))


REPLACEMENTS: dict[Any, Any] = {
    core_table.random_below: _random_below,
    core_table.chance: _chance,
    core_table.seed_this_deal: _seed_this_deal,
    core_table.shuffle_bottom: _shuffle_bottom,
    core_table.keep_unseen: _keep_unseen,
    core_table.deal_out: _deal_out,
    core_cards.card_at: _card_at,
    core_cards.cards_in: _cards_in,
}


def settle_in_place(nodes: Ints, stacks: list[tuple[int, int]]) -> None:
    """Remove the mark from every unsettled card, and leave the card where it lies.

    Args:
        nodes: Rows that each hold `ChanceState.shuffled` and then the bytes of a table.
        stacks: The offset in the table and the length of each stack.
    """
    shuffled = np.bitwise_or.reduce(nodes[:, 0])
    table_bytes = nodes[:, 1:].view(np.int8)
    for number, (start, length) in enumerate(stacks):
        if has(shuffled, number):
            cards = table_bytes[:, start : start + length]
            cards[cards < -1] &= _CARD_BITS
