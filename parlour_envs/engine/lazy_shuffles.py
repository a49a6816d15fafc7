"""Lazy shuffles, in which the order of a stack is decided one card at a time.

A pack has far too many orders to list. So a shuffle only marks the *places* of a stack as *unsettled*, which means that
their cards may lie in any order. The bottom place is 0. The unsettled cards of a stack are kept sorted, so that equal
positions have equal bytes. To *settle* a place is to branch on which of those cards lies there.

The table's stacks are watched arrays (see `compiler/watched_arrays.py`), and `before_use` is their hook. So no rule can
see or change an unsettled card, by any route, before the card is settled.
"""

from typing import Any

import numpy as np

from parlour_envs.compiler.intrinsics import BLOCK_BYTES, record_at_block_start
from parlour_envs.compiler.watched_proxies import ESCAPE, OVERWRITE, is_watched, unwatched
from parlour_envs.core.cards import has, only, without_lowest
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, lowest, scratch, scratch_floats
from parlour_envs.core.records import Bytes, Doubles, Ints
from parlour_envs.engine.chance_paths import CHANCE_STATE, EVERY_CARD_DIFFERS, TABLE_START, weighted_branch

_WORD = 62  # A stack's unsettled places are two sets, each of this many places.
MOST_PLACES = 2 * _WORD
NOT_LAZY = -1
SUITS_UNDECIDED = "suits are undecided"


@rule
def state_of(stack: Bytes) -> Any:
    """Return the `ChanceState` in which a watched array lies."""
    return record_at_block_start(unwatched(stack), CHANCE_STATE)


@rule
def _offset_in_table(array: Bytes) -> int:
    return int(np.int64(unwatched(array).ctypes.data)) % BLOCK_BYTES - TABLE_START


@rule
def _places_below(stop: int, word: int) -> int:
    """Return the part of the places below `stop` that lies in the first or the second word."""
    return only(min(max(stop - word * _WORD, 0), _WORD)) - 1


@rule
def unsettled_between(state: Any, number: int, first: int, stop: int) -> int:
    """Return how many of the places from `first` up to `stop` are unsettled, in the stack that has this number."""
    total = 0
    for word in range(2):
        total += count(state.unsettled[-1 - number, word] & _places_below(stop, word) & ~_places_below(first, word))
    return total


@rule
def _list_unsettled(state: Any, number: int, offsets: Ints) -> int:
    """Write the offset in the table of each unsettled card to `offsets`, from the bottom up. Return their number."""
    bottom = state.starts[number] + 1
    total = 0
    for word in range(2):
        places = state.unsettled[-1 - number, word]
        while places:
            offsets[total] = bottom + word * _WORD + lowest(places)
            total += 1
            places = without_lowest(places)
    return total


@rule
def count_ranks(state: Any, number: int, counts: Doubles) -> int:
    """Add the number of unsettled cards of each rank to `counts`. Return one more than the highest of the ranks."""
    offsets = scratch(MOST_PLACES)
    cards, ranks = state.table_bytes, state.ranks
    highest = -1
    for index in range(_list_unsettled(state, number, offsets)):
        rank = int(cards[offsets[index]]) % ranks
        counts[rank] += 1
        highest = max(highest, rank)
    return highest + 1


@rule
def settle_as(state: Any, number: int, place: int, rank: int) -> None:
    """Decide that the card at the unsettled `place` is the lowest unsettled card of `rank`."""
    offsets = scratch(MOST_PLACES)
    _list_unsettled(state, number, offsets)
    cards, ranks = state.table_bytes, state.ranks
    index = 0
    while int(cards[offsets[index]]) % ranks != rank:
        index += 1

    # The cards between the two places move along by one, so the cards that stay unsettled stay sorted.
    card = cards[offsets[index]]
    target = state.starts[number] + 1 + place
    step = 1 if offsets[index] < target else -1
    while offsets[index] != target:
        cards[offsets[index]] = cards[offsets[index + step]]
        index += step
    cards[target] = card
    state.unsettled[-1 - number, place // _WORD] &= ~only(place % _WORD)


@rule
def _settle_between(state: Any, number: int, first: int, stop: int) -> None:
    for place in range(max(first, 0), min(stop, MOST_PLACES)):
        if has(state.unsettled[-1 - number, place // _WORD], place % _WORD):
            counts = scratch_floats(EVERY_CARD_DIFFERS)
            ranks = count_ranks(state, number, counts)
            settle_as(state, number, place, weighted_branch(state, counts, ranks))


@rule
def before_use(span: Bytes, use: int) -> None:
    """Settle the unsettled cards among the bytes that a rule is about to use."""
    state = record_at_block_start(span, CHANCE_STATE)
    offset = _offset_in_table(span)
    starts, stops = state.starts, state.stops
    for number in range(state.stack_count):
        if starts[number] >= offset + len(span):
            break
        if stops[number] <= offset:
            continue
        if use == ESCAPE:
            state.escaped |= only(number)
        first = offset - starts[number] - 1
        stop = first + len(span)
        if stop == 0 or state.unsettled[-1 - number, 0] | state.unsettled[-1 - number, 1] == 0:
            continue  # These are the usual cases: a read of the height, and a stack that is not shuffled.
        touched = unsettled_between(state, number, first, stop)
        if touched == 0:
            continue
        if use == OVERWRITE and touched == unsettled_between(state, number, 0, MOST_PLACES):
            state.unsettled[-1 - number, 0] = state.unsettled[-1 - number, 1] = 0  # Nobody will ever see their order.
            continue
        if not state.in_card_operation:
            state.read_directly |= only(number)
            if state.ranks != EVERY_CARD_DIFFERS:
                raise RuntimeError(SUITS_UNDECIDED)
        _settle_between(state, number, first, stop)


@rule
def lazy_number(stack: Bytes, cards: int) -> int:
    """Return the number of a stack whose bottom `cards` cards can be handled together without being settled.

    The result is `NOT_LAZY` if the array is not a whole stack of the table, or has unsettled cards above those. It is
    also `NOT_LAZY` if the stack has escaped, because code that is not watched might then read the stack at any time.
    """
    if not is_watched(stack) or stack.strides[0] != 1 or not 0 <= cards < min(len(stack), MOST_PLACES):
        return NOT_LAZY
    state = state_of(stack)
    starts, offset = state.starts, _offset_in_table(stack)
    for number in range(state.stack_count):
        if starts[number] == offset:
            if has(state.escaped, number):
                state.read_directly |= only(number)
                return NOT_LAZY
            return NOT_LAZY if unsettled_between(state, number, cards, MOST_PLACES) else number
    return NOT_LAZY


@rule
def unsettle(stack: Bytes, cards: int) -> bool:
    """Mark the bottom `cards` places of a stack as unsettled, and return whether that was possible."""
    number = lazy_number(stack, cards)
    if number == NOT_LAZY:
        return False
    plain = unwatched(stack)
    for place in range(1, cards + 1):
        if plain[place] < 0:
            return False

    for place in range(2, cards + 1):  # This is an insertion sort.
        slot = place
        while slot > 1 and plain[slot - 1] > plain[slot]:
            plain[slot - 1], plain[slot] = plain[slot], plain[slot - 1]
            slot -= 1
    for word in range(2):
        state_of(stack).unsettled[-1 - number, word] = _places_below(cards, word)
    return True


@rule
def raise_places(state: Any, number: int) -> None:
    """Move each of a stack's unsettled places up by one, because a card has been put under them."""
    words = state.unsettled[-1 - number]
    words[1] = words[1] << 1 | words[0] >> (_WORD - 1)
    words[0] = (words[0] << 1) & _places_below(_WORD, 0)
