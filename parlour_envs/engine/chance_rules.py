"""Replacements for the core's random rules, with which every outcome of a step can be listed.

The card operations that need not look at their cards are replaced too, so that they leave those cards unsettled.
`chance_paths.py` and `lazy_shuffles.py` define the terms.
"""

from typing import Any

import numpy as np

from parlour_envs.compiler.watched_proxies import is_watched, unwatched
from parlour_envs.core import cards as core_cards
from parlour_envs.core import table as core_table
from parlour_envs.core.cards import LARGEST_SET, has, only, pop, size
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import scratch_floats
from parlour_envs.core.records import Bytes, Ints
from parlour_envs.core.table import BaseTable, blend, left
from parlour_envs.engine.chance_paths import EVERY_CARD_DIFFERS, branch, sample_fraction, weighted_branch
from parlour_envs.engine.lazy_shuffles import (
    MOST_PLACES,
    NOT_LAZY,
    count_ranks,
    lazy_number,
    raise_places,
    settle_as,
    state_of,
    unsettle,
    unsettled_between,
)

# Compiled code can raise only constant messages. Each of these completes "The outcomes cannot be listed:".
SAME_DEAL = "it calls `shuffle_pack` twice in one deal, which repeats the order"
BEYOND_A_SET = "it puts a number above 63 in a set, but the limit for a card in a set is 62"
HIGH_CARD_DEALT = "`deal_out` meets a card numbered 63 or more, but the limit for a card in a set is 62"
DEALT_TWICE = "`deal_out` deals a card to a hand that already holds it, but a set cannot hold a card twice"
STOCK_TOO_SMALL = "`deal_out` is asked for more cards than the stock holds"
FAULTS = (SAME_DEAL, BEYOND_A_SET, HIGH_CARD_DEALT, DEALT_TWICE, STOCK_TOO_SMALL)


@rule
def _random_below(table: BaseTable, limit: int) -> int:
    state = state_of(table.stock)
    state.probability /= max(1, limit)
    return int(sample_fraction(state) * limit) if state.noise else branch(state, limit)


@rule
def _chance(table: BaseTable, probability: float) -> bool:
    weights = scratch_floats(2)
    weights[1] = min(1.0, max(0.0, probability))
    weights[0] = 1 - weights[1]
    return weighted_branch(state_of(table.stock), weights, 2) == 1


@rule
def _seed_this_deal(table: BaseTable) -> None:
    """Refuse a second `shuffle_pack` in one deal. In real play it repeats the first order, so it is not new chance."""
    seeded = blend(table.seed, table.deal) + 1
    if table.rng == seeded:
        raise RuntimeError(SAME_DEAL)
    table.rng = seeded


@rule
def _only(member: int) -> int:
    """Refuse a shift by 64 or more, whose result differs from one compilation to another."""
    if member > LARGEST_SET:
        raise RuntimeError(BEYOND_A_SET)
    return 1 << int(member)


@rule
def _shuffle_bottom(table: BaseTable, stack: Bytes, cards: int) -> None:
    if not unsettle(stack, cards):
        for place in range(cards, 1, -1):
            other = 1 + _random_below(table, place)
            stack[place], stack[other] = stack[other], stack[place]


@rule
def _keep_unseen(table: BaseTable, stack: Bytes) -> None:
    unsettle(stack, size(stack))


@rule
def _card_at(stack: Bytes, place: int) -> int:
    """Read a card. This is the only kind of read that is content with a card's rank, if suits do not matter."""
    if is_watched(stack):
        state_of(stack).in_card_operation = 1
    card = stack[1 + place] & np.int64(0x7F)
    if is_watched(stack):
        state_of(stack).in_card_operation = 0
    return card


@rule
def _cards_in(stack: Bytes) -> int:
    """Return a stack's cards without settling them, since a set has no order."""
    is_lazy = lazy_number(stack, size(stack)) != NOT_LAZY
    cards = 0
    for place in range(size(stack)):
        cards |= only(unwatched(stack)[1 + place] & np.int64(0x7F) if is_lazy else _card_at(stack, place))
    return cards


@rule
def _put_under(stack: Bytes, card: int) -> None:
    number = lazy_number(stack, size(stack))
    plain = unwatched(stack)
    for place in range(size(stack), 0, -1):
        if number == NOT_LAZY:
            stack[place + 1] = stack[place]
        else:
            plain[place + 1] = plain[place]
    if number != NOT_LAZY:
        raise_places(state_of(stack), number)
    stack[1] = card
    stack[0] += 1


@rule
def _combinations(items: int, chosen: int) -> float:
    ways = 1.0
    for index in range(chosen):
        ways *= max(0, items - index) / (index + 1)
    return ways


@rule
def _deal_top_card(table: BaseTable, hands: Ints, seat: int) -> None:
    card = pop(table.stock)
    if card >= LARGEST_SET:
        raise RuntimeError(HIGH_CARD_DEALT)
    if has(hands[seat], card):
        raise RuntimeError(DEALT_TWICE)
    hands[seat] |= only(card)


@rule
def _deal_hand(table: BaseTable, number: int, hands: Ints, seat: int, cards: int) -> None:
    """Deal one hand of unsettled cards. Branch on how many cards of each rank it has, and not on their order."""
    state = state_of(table.stock)
    counts = scratch_floats(EVERY_CARD_DIFFERS)
    weights = scratch_floats(MOST_PLACES)
    rest = unsettled_between(state, number, 0, MOST_PLACES)
    for rank in range(count_ranks(state, number, counts)):
        available = int(counts[rank])
        if available and cards:
            rest -= available
            for taken in range(available + 1):  # These are the weights of the hypergeometric distribution.
                ways = _combinations(available, taken) * _combinations(rest, cards - taken)
                weights[taken] = ways if taken <= cards else 0.0
            for _ in range(weighted_branch(state, weights, available + 1)):
                settle_as(state, number, size(table.stock) - 1, rank)
                _deal_top_card(table, hands, seat)
                cards -= 1


@rule
def _deal_out(table: BaseTable, hands: Ints, cards: int) -> None:
    """Deal whole hands at once where possible, which has far fewer outcomes than dealing card by card."""
    height = size(table.stock)
    if cards > height:
        raise RuntimeError(STOCK_TOO_SMALL)
    seat = table.dealer
    number = lazy_number(table.stock, height)
    if number != NOT_LAZY and unsettled_between(state_of(table.stock), number, height - cards, height) == cards:
        for turn in range(table.players):
            seat = left(table, seat, 1)
            _deal_hand(table, number, hands, seat, (cards + table.players - 1 - turn) // table.players)
    else:
        for _ in range(cards):
            seat = left(table, seat, 1)
            _deal_top_card(table, hands, seat)


REPLACEMENTS: dict[Any, Any] = {
    core_table.random_below: _random_below,
    core_table.chance: _chance,
    core_table.seed_this_deal: _seed_this_deal,
    core_table.shuffle_bottom: _shuffle_bottom,
    core_table.keep_unseen: _keep_unseen,
    core_table.deal_out: _deal_out,
    core_cards.only: _only,
    core_cards.card_at: _card_at,
    core_cards.cards_in: _cards_in,
    core_cards.put_under: _put_under,
}
