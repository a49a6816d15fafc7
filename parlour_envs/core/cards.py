"""Operations on cards, for use in rules.

A *card* of the standard pack is the number `13 * suit + rank`. The ranks run from 0 (the two) to 12 (the ace), and the
suits from 0 to 3 (clubs, diamonds, hearts, spades).

A *set* of cards, ranks or seats is an integer with one bit for each member. So `a | b` is the union of two sets, `a &
b` is their intersection, and `a & ~b` is their difference. The members run from 0 to 62, and none appears twice.

A *stack* is an ordered pile of cards. It is an int8 array that holds the number of cards, then the cards from the
bottom up, and then zeros. A stack can hold a card twice, and at most 127 cards in all.
"""

import numpy as np

from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, count_suits, lowest
from parlour_envs.core.records import Bytes, Floats

RANKS = 13
"""The number of ranks in the standard pack."""
SUITS = 4
"""The number of suits in the standard pack."""
CARDS = 52
"""The number of cards in the standard pack."""
ALL_RANKS = (1 << RANKS) - 1
"""The set of all 13 ranks."""
ALL_CARDS = (1 << CARDS) - 1
"""The set of all 52 cards."""
LARGEST_SET = 63  # A set must fit in one signed 64-bit integer.
LARGEST_STACK = 127  # A stack's height must fit in one signed byte.
NO_CARD = -1
"""The value for a field that holds no card at the moment."""
CLUBS, DIAMONDS, HEARTS, SPADES = range(SUITS)
JACK, QUEEN, KING, ACE = range(9, RANKS)

_TWOS = sum(1 << RANKS * suit for suit in range(SUITS))
_WIDEN = np.int64(0x7F)  # Masking an int8 with this constant gives an int64, both in compiled code and in NumPy.


@rule
def only(member: int) -> int:
    """Return the set that contains `member` and nothing else."""
    return 1 << int(member)


@rule
def has(members: int, member: int) -> bool:
    """Return whether the set `members` contains `member`."""
    return (members >> member) & 1 == 1


@rule
def without_lowest(members: int) -> int:
    """Return the set `members` without its lowest member."""
    return members & (members - 1)


@rule
def nth(members: int, index: int) -> int:
    """Return the member at position `index` of the set `members`. The lowest member is at position 0."""
    # This binary search multiplies by a flag instead of branching, because the processor would mispredict a branch.
    found = 0
    for width in (32, 16, 8, 4, 2, 1):
        below = count((members >> found) & ((1 << width) - 1))
        beyond = index >= below
        index -= below * beyond
        found += width * beyond
    return found


@rule
def of_rank(rank: int) -> int:
    """Return the set of the four cards of `rank`."""
    return _TWOS << rank


@rule
def of_ranks(ranks: int) -> int:
    """Return the set of all the cards whose rank is in the set `ranks`."""
    return _TWOS * ranks


@rule
def of_suit(suit: int) -> int:
    """Return the set of the thirteen cards of `suit`."""
    return ALL_RANKS << RANKS * suit


@rule
def ranks_in_suit(cards: int, suit: int) -> int:
    """Return the set of the ranks that the set `cards` holds in `suit`."""
    return (cards >> RANKS * suit) & ALL_RANKS


@rule
def ranks_in(cards: int) -> int:
    """Return the set of the ranks of which the set `cards` holds at least one card."""
    return (cards | cards >> RANKS | cards >> 2 * RANKS | cards >> 3 * RANKS) & ALL_RANKS


@rule
def repeated_ranks(cards: int) -> int:
    """Return the set of the ranks of which the set `cards` holds at least two cards."""
    # Compare each suit with the next suit. Then combine clubs and diamonds with hearts and spades.
    either = cards | cards >> RANKS
    both = cards & cards >> RANKS
    return (both | (both >> 2 * RANKS) | (either & (either >> 2 * RANKS))) & ALL_RANKS


@rule
def books_in(cards: int) -> int:
    """Return the set of the ranks of which the set `cards` holds all four cards. Four such cards are a *book*."""
    return cards & cards >> RANKS & cards >> 2 * RANKS & cards >> 3 * RANKS


@rule
def write_rank_counts(out: Floats, cards: int) -> None:
    """For each of the 13 ranks, write to `out` how many of `cards` have that rank, divided by four."""
    count_suits(out, cards, RANKS)


@rule
def size(stack: Bytes) -> int:
    """Return the number of cards in `stack`."""
    return stack[0] & _WIDEN


@rule
def card_at(stack: Bytes, place: int) -> int:
    """Return the card at position `place` of `stack`, without removing it. The bottom card is at position 0."""
    return stack[1 + place] & _WIDEN


@rule
def top(stack: Bytes) -> int:
    """Return the top card of `stack`, without removing it. The stack must not be empty."""
    return card_at(stack, size(stack) - 1)


@rule
def push(stack: Bytes, card: int) -> None:
    """Put `card` on top of `stack`."""
    height = size(stack) + 1
    stack[0] = height
    stack[height] = card


@rule
def push_all(stack: Bytes, cards: int) -> None:
    """Put the set `cards` on top of `stack`, one card at a time, starting with the lowest."""
    height = size(stack)
    while cards:
        height += 1
        stack[height] = lowest(cards)
        cards = without_lowest(cards)
    stack[0] = height


@rule
def pop(stack: Bytes) -> int:
    """Remove the top card of `stack`, and return it. The stack must not be empty."""
    card = top(stack)
    height = size(stack)
    stack[height] = 0
    stack[0] = height - 1
    return card


@rule
def remove_at(stack: Bytes, place: int) -> int:
    """Remove the card at position `place` of `stack`, and return it.

    The top card fills the gap, so use this function only on a stack whose order does not matter.
    """
    card = card_at(stack, place)
    stack[1 + place] = top(stack)
    pop(stack)
    return card


@rule
def put_under(stack: Bytes, card: int) -> None:
    """Put `card` at the bottom of `stack`."""
    for place in range(size(stack), 0, -1):
        stack[place + 1] = stack[place]
    stack[1] = card
    stack[0] += 1


@rule
def move_all(source: Bytes, target: Bytes) -> None:
    """Move every card from the stack `source` to the top of the stack `target`, which reverses their order."""
    while size(source):
        push(target, pop(source))


@rule
def cards_in(stack: Bytes) -> int:
    """Return the cards of `stack` as a set."""
    cards = 0
    for place in range(size(stack)):
        cards |= only(card_at(stack, place))
    return cards
