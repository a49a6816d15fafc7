"""The strength of five-card poker hands, high and low, from sets of cards."""

from parlour_envs.core.cards import ACE, ALL_RANKS, RANKS, ranks_in_suit
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, highest, lowest

CATEGORIES = (
    "high card",
    "a pair",
    "two pair",
    "three of a kind",
    "a straight",
    "a flush",
    "a full house",
    "four of a kind",
    "a straight flush",
)
HIGH_CARD, PAIR, TWO_PAIR, TRIPS, STRAIGHT, FLUSH, FULL_HOUSE, QUADS, STRAIGHT_FLUSH = range(9)
_WHEEL = 1 << ACE | 0b1111
_WORST_LOW = STRAIGHT_FLUSH << 2 * RANKS


@rule
def _ranked(category: int, major: int, minor: int) -> int:
    """Pack a strength into an integer. Sets of equally many ranks compare as integers as they do card by card."""
    return category << 2 * RANKS | major << RANKS | minor


@rule
def category_of(strength: int) -> int:
    return strength >> 2 * RANKS


@rule
def leading_rank(strength: int) -> int:
    """The rank that names the hand: its top card, or its best pair or set."""
    return highest((strength >> RANKS) & ALL_RANKS)


@rule
def _by_matches(clubs: int, diamonds: int, hearts: int, spades: int) -> int:
    """The strength of a hand, from each suit's ranks, with no regard to straights and flushes."""
    once = clubs | diamonds | hearts | spades
    twice = clubs & diamonds | hearts & spades | (clubs | diamonds) & (hearts | spades)
    thrice = clubs & diamonds & (hearts | spades) | hearts & spades & (clubs | diamonds)
    if twice == 0:
        return _ranked(HIGH_CARD, once, 0)
    if thrice == 0:
        return _ranked(PAIR if count(twice) == 1 else TWO_PAIR, twice, once ^ twice)
    if clubs & diamonds & hearts & spades:
        return _ranked(QUADS, thrice, once ^ thrice)
    return _ranked(TRIPS if twice == thrice else FULL_HOUSE, thrice, once ^ thrice)


@rule
def high_strength(hand: int) -> int:
    """The better of two hands has the greater strength."""
    clubs = ranks_in_suit(hand, 0)
    diamonds = ranks_in_suit(hand, 1)
    hearts = ranks_in_suit(hand, 2)
    spades = ranks_in_suit(hand, 3)
    ranks = clubs | diamonds | hearts | spades
    if count(ranks) == 5:
        flush = max(clubs, diamonds, hearts, spades) == clubs + diamonds + hearts + spades
        if ranks == _WHEEL or ranks >> lowest(ranks) == 0b11111:
            return _ranked(STRAIGHT_FLUSH if flush else STRAIGHT, 0b1111 if ranks == _WHEEL else ranks, 0)
        if flush:
            return _ranked(FLUSH, ranks, 0)
    return _by_matches(clubs, diamonds, hearts, spades)


@rule
def _aces_low(hand: int, suit: int) -> int:
    ranks = ranks_in_suit(hand, suit)
    return (ranks << 1 | ranks >> ACE) & ALL_RANKS


@rule
def low_rank(hand: int) -> int:
    """A hand's strength with aces low and no straights or flushes. The better low has the smaller number."""
    return _by_matches(_aces_low(hand, 0), _aces_low(hand, 1), _aces_low(hand, 2), _aces_low(hand, 3))


@rule
def low_strength(hand: int) -> int:
    """The better of two ace-to-five lows has the greater strength."""
    return _WORST_LOW - low_rank(hand)
