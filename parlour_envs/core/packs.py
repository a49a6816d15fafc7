"""Packs of cards, and the names that people give to cards."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from parlour_envs.errors import InputError

RANK_LETTERS = "23456789TJQKA"
SUIT_LETTERS = "CDHS"
RANK_WORDS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "jack", "queen", "king", "ace")
RANK_PLURALS = tuple("sixes" if word == "six" else word + "s" for word in RANK_WORDS)
SUIT_WORDS = ("clubs", "diamonds", "hearts", "spades")
COLOUR_LETTERS = "RYGB"
COLOUR_WORDS = ("red", "yellow", "green", "black")


def members(bits: Any) -> list[int]:
    """Return the members of the set `bits` as a list, lowest first. It is for Python code, and not for rules."""
    bits = int(bits)
    return [member for member in range(bits.bit_length()) if bits >> member & 1]


@dataclass(frozen=True)
class Pack:
    """The names of a game's cards. For example, `Pack(("JS", "QS", "KS"))` has three cards, numbered 0, 1 and 2.

    Attributes:
        names: The name of each card, in the order of the cards' numbers.
    """

    names: tuple[str, ...]

    def named(self, cards: Any) -> list[str]:
        """Return the names of the cards in the set `cards`, lowest first."""
        return [self.names[card] for card in members(cards)]

    def stacked(self, stack: Any) -> list[str]:
        """Return the names of the cards in `stack`, top card first."""
        return [self.names[card] for card in stack[int(stack[0]) : 0 : -1]]

    def number(self, name: object) -> int | None:
        """Return the number of the card called `name`, or None. Letter case is ignored, and `10H` means `TH`."""
        tidy = name.strip().upper() if isinstance(name, str) else ""
        numbers = {each.upper(): card for card, each in enumerate(self.names)}
        if tidy not in numbers and tidy.startswith("10"):
            tidy = "T" + tidy[2:]
        return numbers.get(tidy)

    def set_of(self, names: Sequence[str]) -> int:
        """Return the set of the cards that have these `names`. An unknown name raises `InputError`."""
        for name in names:
            if name not in self.names:
                raise InputError(f"{name!r} is not in this pack, which holds {' '.join(self.names)}.")
        return sum(1 << self.names.index(name) for name in names)


STANDARD = Pack(tuple(rank + suit for suit in SUIT_LETTERS for rank in RANK_LETTERS))
"""The standard pack of 52 cards, from `2C` (the two of clubs) to `AS` (the ace of spades). `T` is the ten."""
ROOK = Pack(tuple(f"{colour}{value}" for colour in COLOUR_LETTERS for value in range(1, 15)))
"""The Rook pack of 56 cards: the values 1 to 14 in red, yellow, green and black, from `R1` to `B14`."""


def a_rank(rank: int) -> str:
    """Return a rank in words with its article, such as `a queen` or `an ace`."""
    word = RANK_WORDS[rank]
    return f"an {word}" if word[0] in "ae" else f"a {word}"


def card_words(name: str) -> str:
    """Return a card's name in words, such as `ten of hearts` or `red 9`. A card of any other pack keeps its name."""
    if name in STANDARD.names:
        rank = RANK_WORDS[RANK_LETTERS.index(name[0])]
        suit = SUIT_WORDS[SUIT_LETTERS.index(name[1])]
        return f"{rank} of {suit}"
    if name in ROOK.names:
        colour = COLOUR_WORDS[COLOUR_LETTERS.index(name[0])]
        return f"{colour} {name[1:]}"
    return name


def highest_ranks(ranks: int, suits: int = 4) -> int:
    """Return the set of the cards of the `ranks` highest ranks, in the first `suits` suits of the standard pack.

    Use it in `BaseOptions.pack` to play with a short pack.
    """
    return sum(1 << (13 * suit + rank) for suit in range(suits) for rank in range(13 - ranks, 13))
