"""Which legal moves someone might mean by what they typed."""

import itertools
import re
from collections.abc import Mapping

from parlour_envs.core.packs import (
    COLOUR_LETTERS,
    COLOUR_WORDS,
    RANK_LETTERS,
    RANK_PLURALS,
    RANK_WORDS,
    ROOK,
    SUIT_LETTERS,
    SUIT_WORDS,
)

_FILLER = {"a", "an", "and", "ask", "at", "card", "choose", "declare", "for", "of", "pass", "pick", "place", "play"}
_FILLER |= {"the", "to", "with"}
_SYNONYMS = {"slap": "claim", "snap": "claim", "draw": "stock", "take": "face-up"}
_SYMBOLS = str.maketrans({"♣": "c", "♦": "d", "♥": "h", "♠": "s", "'": "", ",": " "})
_MOST_WORDS = 8


def _rank(letter: str) -> set[str]:
    rank, digits = RANK_LETTERS.index(letter), "10" if letter == "T" else letter.lower()
    return {letter.lower(), digits, digits + "s", RANK_WORDS[rank], RANK_PLURALS[rank]}


def _suit(letter: str) -> set[str]:
    word = SUIT_WORDS[SUIT_LETTERS.index(letter)]
    return {letter.lower(), word, word[:-1]}


def _blanks(gesture: tuple[str, ...]) -> list[set[str]]:
    """For each part of a move, the words that name it."""
    blanks = []
    for kind, _, what in (part.partition(":") for part in gesture):
        if kind == "card" and what in ROOK.names:
            blanks += [{what[0].lower(), COLOUR_WORDS[COLOUR_LETTERS.index(what[0])]}, {what[1:]}]
        elif kind == "card":
            blanks += [_rank(what[0]), _suit(what[1])]
        elif kind in ("rank", "suit"):
            blanks.append(_rank(what) if kind == "rank" else _suit(what))
        elif kind == "seat":
            blanks.append({what, f"p{what}"})
        else:
            for word in what.split():
                starts = {word[:length] for length in range(1, len(word))} if word.isalpha() else set()
                blanks.append({word, _SYNONYMS.get(word, word), *starts})
    return blanks


def _readings(text: str, loosely: bool) -> list[list[str]]:
    """The text as words, most literally first: `qs` may be queens, or the queen of spades."""
    text = re.sub(r"\bplayer[ _]?(?=\d)", "p", text.lower().translate(_SYMBOLS))
    typed = text.split()[:_MOST_WORDS]
    readings = []
    for words in (typed, [word for word in typed if word not in _FILLER]):
        cards = [re.fullmatch(r"(10|[2-9tjqka])([cdhs])|([rygb])(\d\d?)", word) for word in words]
        split = [
            [part for part in card.groups() if part] if card else [word]
            for word, card in zip(words, cards, strict=True)
        ]
        readings += [[part for parts in split for part in parts], words]
        if loosely:
            readings += [[parts[0] for parts in split], [parts[-1] for parts in split]]
    return [reading for reading in readings if reading]


def meanings(text: str, moves: Mapping[int, tuple[str, ...]]) -> list[int]:
    """The actions that fit. Words in the move's own order count first, so `2` is twos before it is player_2."""
    blanks = {action: _blanks(gesture) for action, gesture in moves.items()}
    # Where moves name only a rank or only a suit, a whole card may stand for that.
    kinds = {part.partition(":")[0] for gesture in moves.values() for part in gesture}
    for words in _readings(text, loosely=len(kinds & {"rank", "suit"}) == 1):
        for arrangements in (lambda each, n: [each[:n]] * (n <= len(each)), itertools.permutations):
            fits = [
                action
                for action, each in blanks.items()
                if any(all(map(set.__contains__, order, words)) for order in arrangements(each, len(words)))  # type: ignore[operator]
            ]
            if fits:
                return fits
    return []
