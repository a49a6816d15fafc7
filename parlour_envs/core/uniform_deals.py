"""Deal hidden hands so that every deal that fits what a seat knows is equally likely. Use this in `resample`."""

from parlour_envs.core.cards import has, only, without_lowest
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, lowest, scratch, scratch_floats
from parlour_envs.core.records import Doubles, Ints
from parlour_envs.core.table import BaseTable, random_fraction

_MOST_HANDS = 64
_MOST_CARDS = 64
_MOST_STATES = 20_000

# The cards are dealt in a fixed order. A *state* says how many of the first cards each hand has received. It is one
# number, with a digit for each hand: adding `strides[hand]` gives that hand one more card.


@rule
def _count_deals(cards: Ints, sizes: Ints, choices: Ints, strides: Ints, states: int, ways: Doubles) -> None:
    """For each state, write to `ways` the number of ways to deal the first cards so as to reach that state."""
    held = scratch(_MOST_HANDS)
    dealt = 0
    ways[0] = 1
    for state in range(1, states):
        hand = 0
        while held[hand] == sizes[hand]:  # The digits count up like an odometer.
            dealt -= held[hand]
            held[hand] = 0
            hand += 1
        held[hand] += 1
        dealt += 1
        for hand in range(len(sizes)):
            if held[hand] and has(choices[hand], cards[dealt - 1]):
                ways[state] += ways[state - strides[hand]]


@rule
def deal_uniformly(table: BaseTable, pool: int, sizes: Ints, choices: Ints, hands: Ints) -> None:
    """Deal all the cards of `pool`, and add them to `hands`. Every deal that fits is equally likely.

    This suits a game of tricks, in which a seat that has failed to follow a suit cannot hold that suit. The function
    counts the deals that fit, so the product of `size + 1` over all the hands may be at most 20,000. Three hands of 13
    cards make 2,744. For more hands, or for other kinds of knowledge, use `deal_hidden`.

    Args:
        table: The table, whose generator is used.
        pool: The set of the cards to deal.
        sizes: The number of cards to add to each hand. These numbers must add up to the size of `pool`.
        choices: For each hand, the set of the cards that it may be dealt.
        hands: A set of cards for each hand. A hand numbered past the last seat can stand for a hidden pile.

    Raises:
        AssertionError: If the sizes are wrong or too large, or if no deal fits.
    """
    if len(sizes) > min(len(choices), len(hands), _MOST_HANDS):
        raise AssertionError("deal_uniformly needs an entry in `choices` and in `hands` for each entry in `sizes`")
    strides = scratch(_MOST_HANDS)
    states = 1
    total = 0
    for hand in range(len(sizes)):
        strides[hand] = states
        states *= sizes[hand] + 1
        total += sizes[hand]
        if sizes[hand] < 0:
            raise AssertionError("deal_uniformly was given a negative size")
        if states > _MOST_STATES:
            raise AssertionError("deal_uniformly cannot count the deals of so many large hands: use deal_hidden")
    if total != count(pool):
        raise AssertionError("the sizes given to deal_uniformly do not add up to the number of cards in the pool")

    cards = scratch(_MOST_CARDS)
    for place in range(total):
        cards[place] = lowest(pool)
        pool = without_lowest(pool)
    ways = scratch_floats(_MOST_STATES)
    _count_deals(cards, sizes, choices, strides, states, ways)
    state = states - 1
    if ways[state] == 0:
        raise AssertionError("no deal fits what the seat knows")

    # Going backwards, each card goes to a hand in proportion to the number of ways to deal the cards before it.
    for place in range(total - 1, -1, -1):
        remainder = random_fraction(table) * ways[state]
        chosen = 0
        for hand in range(len(sizes)):
            has_room = state // strides[hand] % (sizes[hand] + 1) > 0
            if remainder >= 0 and has_room and has(choices[hand], cards[place]) and ways[state - strides[hand]]:
                chosen = hand
                remainder -= ways[state - strides[hand]]
        hands[chosen] |= only(cards[place])
        state -= strides[chosen]
