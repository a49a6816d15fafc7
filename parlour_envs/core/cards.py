"""Card operations for compiled code.

A *set* of cards, ranks or seats is an integer with one bit for each member. A *stack* is an int8 array:
its size first, then its cards from the bottom up, then zeros.
"""

import numpy as np

from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, count_suits, lowest
from parlour_envs.core.records import Bytes, Floats

RANKS = 13
SUITS = 4
CARDS = 52
ALL_RANKS = (1 << RANKS) - 1
ALL_CARDS = (1 << CARDS) - 1
NO_CARD = -1
CLUBS, DIAMONDS, HEARTS, SPADES = range(SUITS)
JACK, QUEEN, KING, ACE = range(9, RANKS)
_TWOS = sum(1 << RANKS * suit for suit in range(SUITS))
_WIDEN = np.int64(0x7F)  # masking with this makes an int8 an int64, compiled or not


@rule
def only(member: int) -> int:
    """The set of one member."""
    return 1 << int(member)


@rule
def has(members: int, member: int) -> bool:
    """Whether a set holds this member."""
    return (members >> member) & 1 == 1


@rule
def without_lowest(members: int) -> int:
    """The set without its lowest member."""
    return members & (members - 1)


@rule
def nth(members: int, index: int) -> int:
    """The member with `index` members below it. A binary search, with no branch to mispredict."""
    found = 0
    for width in (32, 16, 8, 4, 2, 1):
        below = count((members >> found) & ((1 << width) - 1))
        beyond = index >= below
        index -= below * beyond
        found += width * beyond
    return found


@rule
def of_rank(rank: int) -> int:
    """The four cards of a rank."""
    return _TWOS << rank


@rule
def of_ranks(ranks: int) -> int:
    """Every card of these ranks."""
    return _TWOS * ranks


@rule
def of_suit(suit: int) -> int:
    """The thirteen cards of a suit."""
    return ALL_RANKS << RANKS * suit


@rule
def ranks_in_suit(cards: int, suit: int) -> int:
    """The ranks of the cards that are of this suit."""
    return (cards >> RANKS * suit) & ALL_RANKS


@rule
def ranks_in(cards: int) -> int:
    """The ranks of which there is at least one card."""
    return (cards | cards >> RANKS | cards >> 2 * RANKS | cards >> 3 * RANKS) & ALL_RANKS


@rule
def repeated_ranks(cards: int) -> int:
    """The ranks of which there are at least two cards."""
    either, both = cards | cards >> RANKS, cards & cards >> RANKS  # of each suit and the next
    return (both | both >> 2 * RANKS | either & either >> 2 * RANKS) & ALL_RANKS


@rule
def books_in(cards: int) -> int:
    """The ranks of which all four cards are there."""
    return cards & cards >> RANKS & cards >> 2 * RANKS & cards >> 3 * RANKS


@rule
def write_rank_counts(out: Floats, cards: int) -> None:
    """How many cards of each rank there are, over four."""
    count_suits(out, cards, RANKS)


@rule
def size(stack: Bytes) -> int:
    """How many cards a stack holds."""
    return stack[0] & _WIDEN


@rule
def card_at(stack: Bytes, place: int) -> int:
    """The card with `place` cards under it."""
    return stack[1 + place] & _WIDEN


@rule
def top(stack: Bytes) -> int:
    """The top card of a stack that is not empty."""
    return card_at(stack, size(stack) - 1)


@rule
def push(stack: Bytes, card: int) -> None:
    """Put a card on top."""
    height = size(stack) + 1
    stack[0] = height
    stack[height] = card


@rule
def push_all(stack: Bytes, cards: int) -> None:
    """Put a set of cards on top, the lowest first."""
    height = size(stack)
    while cards:
        height += 1
        stack[height], cards = lowest(cards), without_lowest(cards)
    stack[0] = height


@rule
def pop(stack: Bytes) -> int:
    """Take the top card of a stack that is not empty."""
    card, height = top(stack), size(stack)
    stack[height] = 0
    stack[0] = height - 1
    return card


@rule
def remove_at(stack: Bytes, place: int) -> int:
    """Take a card out of a stack whose order does not matter: the top card fills the gap."""
    card = card_at(stack, place)
    stack[1 + place] = top(stack)
    pop(stack)
    return card


@rule
def put_under(stack: Bytes, card: int) -> None:
    """Put a card at the bottom."""
    for place in range(size(stack), 0, -1):
        stack[place + 1] = stack[place]
    stack[1] = card
    stack[0] += 1


@rule
def move_all(source: Bytes, target: Bytes) -> None:
    """Turn one stack over onto another."""
    while size(source):
        push(target, pop(source))


@rule
def cards_in(stack: Bytes) -> int:
    """A stack's cards, as a set."""
    cards = 0
    for place in range(size(stack)):
        cards |= only(card_at(stack, place))
    return cards
