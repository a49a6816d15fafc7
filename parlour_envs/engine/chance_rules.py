"""Chance that can be listed. These rules stand in for those of the core that draw at random.

Each draw is a *fork*, taken as a script says, so running a step under every script gives all its outcomes.
A shuffle forks nothing: it marks a stack's cards as *unsettled*, and a card's place is settled when a rule looks at it.
"""

import inspect
from typing import Annotated, Any

import numpy as np
from llvmlite import ir

from parlour_envs.compiler.intrinsics import native
from parlour_envs.core import cards as core_cards
from parlour_envs.core import table as core_table
from parlour_envs.core.cards import has, only, size, without_lowest
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import lowest, scramble, scratch, scratch_floats, wipe
from parlour_envs.core.records import Bytes, Doubles, Ints, Stored, record_dtype
from parlour_envs.core.table import BaseTable, blend, left, pick_below

MOST_FORKS = 1000  # in one step
MOST_STACKS = 62
BY_CARD = 64  # as the number of ranks, it makes each card a rank of its own
# The card operations are not given the table. So `Forks` starts a block this size, and is found from any stack in it.
BLOCK = 1 << 20
_CARD = 63  # an unsettled card has higher bits set besides these
_MARK, _OTHER_MARK = -128, -64
TOO_DEEP, SAME_DEAL = "too many forks", "the same deal"  # why a step was given up


class Forks:
    taken: Annotated[Ints, Stored(np.int64, (MOST_FORKS,))]
    widths: Annotated[Ints, Stored(np.int64, (MOST_FORKS,))]
    scripted: int  # forks whose way is in `taken` already. The rest go their first way.
    listed: int  # outcomes so far of the position in hand
    depth: int
    chance: float
    luck: int  # unless it is 0, forks are drawn from it and not scripted
    ranks: int  # cards that are equal modulo this are not told apart
    disorder: int  # unless it is 0, unsettled cards are put in a random order, and marked differently
    starts: Annotated[Ints, Stored(np.int64, (MOST_STACKS,))]  # in the block, of each array that may be a stack
    touched: int  # the stacks that have held unsettled cards in this step
    shuffled: int  # those that may hold some now. It comes last, so that it is copied with the table.


FORKS = record_dtype(Forks)


def _block_of(array: Any, dtype: Any) -> Any:
    while array.base is not None:
        array = array.base
    return array[-array.ctypes.data % BLOCK :][: dtype.itemsize].view(dtype)[0]


def _emit_block_of(context: Any, builder: Any, array: Any, record: Any) -> Any:
    word = ir.IntType(64)
    return builder.inttoptr(builder.and_(builder.ptrtoint(array.data, word), word(-BLOCK)), record)


native(_block_of, None, _emit_block_of, defined_in=inspect.currentframe().f_code)  # type: ignore[union-attr]


@rule
def _draw(forks: Any) -> float:
    forks.luck += 1
    return (scramble(forks.luck) >> 9) * 2.0**-53


@rule
def branch(forks: Any, width: int) -> int:
    """The way that the script goes, of this many."""
    if width < 2:
        return 0
    depth = forks.depth
    if depth == MOST_FORKS:
        raise RuntimeError(TOO_DEEP)
    forks.taken[depth] *= depth < forks.scripted
    forks.widths[depth], forks.depth = width, depth + 1
    return forks.taken[depth]


@rule
def next_script(forks: Any) -> bool:
    """After a run, move on to the next script, and say whether there is one."""
    depth = forks.depth
    while depth and forks.taken[depth - 1] + 1 == forks.widths[depth - 1]:
        depth -= 1
    if depth:
        forks.taken[depth - 1] += 1
    forks.scripted = depth
    return depth > 0


@rule
def _fork(forks: Any, weights: Doubles, ways: int) -> int:
    """One of the ways that have any weight."""
    total, width = 0.0, 0
    for way in range(ways):
        total, width = total + weights[way], width + (weights[way] > 0)
    ahead, chosen = _draw(forks) * total if forks.luck else branch(forks, width), 0
    for way in range(ways):
        if weights[way] > 0 and ahead >= 0:
            chosen, ahead = way, ahead - (weights[way] if forks.luck else 1)
    forks.chance *= weights[chosen] / total
    return chosen


@rule
def _random_below(table: BaseTable, limit: int) -> int:
    forks = _block_of(table.stock, FORKS)
    forks.chance /= max(1, limit)
    return int(_draw(forks) * limit) if forks.luck else branch(forks, limit)


@rule
def _chance(table: BaseTable, probability: float) -> bool:
    weights = scratch_floats(2)
    weights[1] = min(1.0, max(0.0, probability))
    weights[0] = 1 - weights[1]
    return _fork(_block_of(table.stock, FORKS), weights, 2) == 1


@rule
def _seed_this_deal(table: BaseTable) -> None:
    """A second shuffle of one deal's pack would repeat the first, so it is no new chance."""
    seeded = blend(table.seed, table.deal) + 1
    if table.rng == seeded:
        raise RuntimeError(SAME_DEAL)
    table.rng = seeded


@rule
def _is_unsettled(stack: Bytes, place: int) -> bool:
    return stack.itemsize == 1 and stack[1 + place] < -1


@rule
def _arrange(stack: Bytes, disorder: int) -> bool:
    """Sort a stack's unsettled cards, or else mix them. Says whether there are any."""
    places, cards, count = scratch(128), scratch(128), 0
    for place in range(size(stack)):
        if _is_unsettled(stack, place):
            card, slot = stack[1 + place] & _CARD, count
            if disorder:
                slot = pick_below(blend(disorder, count), count + 1)
                cards[count] = cards[slot]
            while not disorder and slot and cards[slot - 1] > card:
                cards[slot], slot = cards[slot - 1], slot - 1
            cards[slot], places[count], count = card, place, count + 1
    for index in range(count):
        stack[1 + places[index]] = cards[index] | (_OTHER_MARK if disorder else _MARK)
    return count > 0


@rule
def arrange_all(forks: Any, block: Bytes, disorder: int) -> None:
    stacks = forks.shuffled
    while stacks:
        if not _arrange(block[forks.starts[lowest(stacks)] :], disorder):
            forks.shuffled &= ~only(lowest(stacks))
        stacks = without_lowest(stacks)


@rule
def _unsettle(forks: Any, stack: Bytes, cards: int) -> bool:
    """Says whether it could: only a whole array of the table's keeps its marks."""
    start = np.int64(stack.ctypes.data) % BLOCK
    for number in range(MOST_STACKS * (stack.itemsize == 1)):
        if forks.starts[number] == start:
            for place in range(cards):
                stack[1 + place] |= _MARK
            forks.shuffled |= only(number)
            forks.touched |= only(number)
            _arrange(stack, forks.disorder)
            return True
    return False


@rule
def _shuffle_bottom(table: BaseTable, stack: Bytes, cards: int) -> None:
    if not _unsettle(_block_of(table.stock, FORKS), stack, cards):
        for place in range(cards, 1, -1):
            other = 1 + _random_below(table, place)
            stack[place], stack[other] = stack[other], stack[place]


@rule
def _keep_unseen(table: BaseTable, stack: Bytes) -> None:
    _unsettle(_block_of(table.stock, FORKS), stack, size(stack))


@rule
def _count_unsettled(stack: Bytes, ranks: int, counts: Doubles) -> int:
    total = 0
    wipe(counts)
    for place in range(size(stack)):
        if _is_unsettled(stack, place):
            counts[(stack[1 + place] & _CARD) % ranks] += 1
            total += 1
    return total


@rule
def _settle(stack: Bytes, place: int, ranks: int, rank: int) -> None:
    """The card at this place turns out to be the lowest unsettled one of this rank."""
    least, found = _CARD + 1, place
    for other in range(size(stack)):
        card = stack[1 + other] & _CARD
        if _is_unsettled(stack, other) and card % ranks == rank and card < least:
            least, found = card, other
    stack[1 + found] = stack[1 + place]
    stack[1 + place] = least


@rule
def _card_at(stack: Bytes, place: int) -> int:
    if _is_unsettled(stack, place):
        forks, counts = _block_of(stack, FORKS), scratch_floats(BY_CARD)
        _count_unsettled(stack, forks.ranks, counts)
        _settle(stack, place, forks.ranks, _fork(forks, counts, forks.ranks))
    return stack[1 + place] & np.int64(0x7F)


@rule
def _cards_in(stack: Bytes) -> int:
    cards = 0
    for place in range(size(stack)):
        cards |= only(stack[1 + place] & _CARD)
    return cards


@rule
def _combinations(items: int, chosen: int) -> float:
    ways = 1.0
    for index in range(chosen):
        ways *= max(0, items - index) / (index + 1)
    return ways


@rule
def _deal_hand(stock: Bytes, cards: int) -> int:
    """It forks on how many of each rank come, and not on their order."""
    forks, counts, weights, hand = _block_of(stock, FORKS), scratch_floats(BY_CARD), scratch_floats(128), 0
    rest = _count_unsettled(stock, forks.ranks, counts)
    for rank in range(forks.ranks):
        held = int(counts[rank])
        if held and cards:
            rest -= held
            for taken in range(held + 1):
                weights[taken] = _combinations(held, taken) * _combinations(rest, cards - taken) * (taken <= cards)
            for _ in range(_fork(forks, weights, held + 1)):
                _settle(stock, size(stock) - 1, forks.ranks, rank)
                hand, cards = hand | only(core_cards.pop(stock)), cards - 1
    return hand


@rule
def _deal_out(table: BaseTable, hands: Ints, cards: int) -> None:
    seat, stock, at_once = table.dealer, table.stock, cards <= size(table.stock)
    for place in range(cards * at_once):
        at_once &= _is_unsettled(stock, size(stock) - 1 - place)
    for turn in range(table.players if at_once else cards):
        seat = left(table, seat, 1)
        share = (cards + table.players - 1 - turn) // table.players
        hands[seat] |= _deal_hand(stock, share) if at_once else only(core_cards.pop(stock))


STAND_INS: dict[Any, Any] = {
    core_table.random_below: _random_below,
    core_table.chance: _chance,
    core_table.seed_this_deal: _seed_this_deal,
    core_table.shuffle_bottom: _shuffle_bottom,
    core_table.keep_unseen: _keep_unseen,
    core_table.deal_out: _deal_out,
    core_cards.card_at: _card_at,
    core_cards.cards_in: _cards_in,
}


def settle_anyhow(nodes: Ints, starts: list[tuple[int, int]]) -> None:
    """Leave each unsettled card where it lies. A node is `Forks.shuffled`, and then the bytes of a table."""
    in_use, as_bytes = np.bitwise_or.reduce(nodes[:, 0]), nodes[:, 1:].view(np.int8)
    for number, (start, length) in enumerate(starts):
        if has(in_use, number):
            stacks = as_bytes[:, start : start + length]
            stacks[stacks < -1] &= _CARD
