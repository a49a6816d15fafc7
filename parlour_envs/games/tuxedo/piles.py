"""Tuxedo: the arithmetic of the centre. Which piles can a card capture, or be built on?"""

from parlour_envs.core.cards import has, only, without_lowest
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, highest, lowest, scratch
from parlour_envs.games.tuxedo.table import ALL_VALUES, CARDS, ONES, SUMS, VALUE_OF, VALUES, Table


@rule
def value(card: int) -> int:
    return VALUE_OF[card]


@rule
def values_in(cards: int) -> int:
    """The set of values that these cards have."""
    return (cards | cards >> VALUES | cards >> 2 * VALUES | cards >> 3 * VALUES) & ALL_VALUES


@rule
def sums_of(cards: int) -> int:
    """Every total up to 14 that some of these cards add up to."""
    sums = 1
    while cards:
        sums = (sums | sums << value(lowest(cards))) & SUMS
        cards = without_lowest(cards)
    return sums


@rule
def can_join_group(loose: int, need: int) -> int:
    """The loose cards that are part of some group worth `need`."""
    loose &= ONES * (only(need) - 1)
    # Going up, note what the earlier cards can add up to. Coming down, track what the later ones leave wanting.
    earlier = scratch(CARDS)
    cards = 0
    rest = loose
    earlier[0] = 1
    for place in range(count(loose) - 1):
        earlier[place + 1] = (earlier[place] | earlier[place] << value(lowest(rest))) & SUMS
        rest = without_lowest(rest)
    wanting = only(need)
    for place in range(count(loose) - 1, -1, -1):
        card = highest(loose)
        cards |= (earlier[place] & wanting >> value(card) != 0) << card
        wanting = wanting | wanting >> value(card)
        loose = loose & ~only(card)
    return cards


@rule
def worth_of(table: Table, top: int) -> int:
    """The worth of a pile, given its top card: a build's total, or a loose card's value."""
    return int(table.totals[top]) if has(table.builds, top) else value(top)


@rule
def cards_under(table: Table, tops: int) -> int:
    """Every card of the piles with these top cards."""
    cards = tops
    builds = tops & table.builds
    while builds:
        card = lowest(builds)
        while table.under[card]:
            card = int(table.under[card]) - 1
            cards |= only(card)
        builds = without_lowest(builds)
    return cards


@rule
def capturing_values(table: Table, picked: int) -> int:
    """The values that could capture something from the piles that are not `picked`."""
    return sums_of(table.loose & ~picked) >> 1 | build_totals(table, table.builds & ~picked)


@rule
def builds_worth(table: Table, builds: int, worth: int) -> int:
    """Which of these builds have exactly this worth."""
    matching = 0
    while builds:
        matching |= (worth_of(table, lowest(builds)) == worth) << lowest(builds)
        builds = without_lowest(builds)
    return matching


@rule
def piles_to_capture(table: Table) -> int:
    """The piles that the mover may pick next, in the capture that is under way."""
    worth = value(table.playing)
    piles = can_join_group(table.loose & ~table.picked, table.need or worth)
    return piles if table.need else piles | builds_worth(table, table.builds & ~table.picked, worth)


@rule
def worths_to_build_on(hand: int, card: int) -> int:
    """The worths that this card would raise to the value of another card in the hand."""
    return values_in(hand & ~only(card)) >> value(card)


@rule
def piles_to_build_on(table: Table, card: int) -> int:
    """The piles on which the mover may build with this card."""
    worths = worths_to_build_on(table.hands[table.turn], card)
    piles = table.loose & ONES * worths
    builds = table.builds
    while builds:
        piles |= has(worths, worth_of(table, lowest(builds)) - 1) << lowest(builds)
        builds = without_lowest(builds)
    return piles


@rule
def build_totals(table: Table, builds: int) -> int:
    """The set of values that these builds are worth."""
    totals = 0
    while builds:
        totals |= only(table.totals[lowest(builds)] - 1)
        builds = without_lowest(builds)
    return totals
