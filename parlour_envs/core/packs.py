"""The two packs, and the names that people give their cards."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

RANK_LETTERS = "23456789TJQKA"
SUIT_LETTERS = "CDHS"
RANK_WORDS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "jack", "queen", "king", "ace")
RANK_PLURALS = tuple("sixes" if word == "six" else word + "s" for word in RANK_WORDS)
SUIT_WORDS = ("clubs", "diamonds", "hearts", "spades")
COLOUR_LETTERS = "RYGB"
COLOUR_WORDS = ("red", "yellow", "green", "black")


def members(bits: Any) -> list[int]:
    """The members of a set, lowest first."""
    bits = int(bits)
    return [member for member in range(bits.bit_length()) if bits >> member & 1]


@dataclass(frozen=True)
class Pack:
    """The name of each card, by its number."""

    names: tuple[str, ...]

    def named(self, cards: Any) -> list[str]:
        """The names in a set of cards."""
        return [self.names[card] for card in members(cards)]

    def stacked(self, stack: Any) -> list[str]:
        """The names in a stack, top card first."""
        return [self.names[card] for card in stack[int(stack[0]) : 0 : -1]]

    def number(self, name: object) -> int | None:
        """The card that `name` stands for, in any case, and with `10H` for `TH`."""
        tidy = name.strip().upper() if isinstance(name, str) else ""
        numbers = {each.upper(): card for card, each in enumerate(self.names)}
        return numbers.get(tidy, numbers.get("T" + tidy[2:]) if tidy.startswith("10") else None)

    def set_of(self, names: Sequence[str]) -> int:
        return sum(1 << self.names.index(name) for name in names)


STANDARD = Pack(tuple(rank + suit for suit in SUIT_LETTERS for rank in RANK_LETTERS))
ROOK = Pack(tuple(f"{colour}{value}" for colour in COLOUR_LETTERS for value in range(1, 15)))


def a_rank(rank: int) -> str:
    """Such as `a queen` or `an ace`."""
    return f"{'an' if RANK_WORDS[rank][0] in 'ae' else 'a'} {RANK_WORDS[rank]}"


def card_words(name: str) -> str:
    """Such as `ten of hearts` or `red 9`. A card that is in neither of our packs keeps its name."""
    if name in STANDARD.names:
        return f"{RANK_WORDS[RANK_LETTERS.index(name[0])]} of {SUIT_WORDS[SUIT_LETTERS.index(name[1])]}"
    return f"{COLOUR_WORDS[COLOUR_LETTERS.index(name[0])]} {name[1:]}" if name in ROOK.names else name


def highest_ranks(ranks: int, suits: int = 4) -> int:
    """The set of the highest cards of the first few suits of the standard pack."""
    return sum(1 << 13 * suit + rank for suit in range(suits) for rank in range(13 - ranks, 13))
