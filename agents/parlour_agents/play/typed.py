"""Which legal moves someone might mean by what they typed."""

import itertools
import re
from collections.abc import Iterable, Mapping

from parlour_envs.base import TableEnv
from parlour_envs.core.packs import (
    COLOUR_LETTERS,
    COLOUR_WORDS,
    RANK_LETTERS,
    RANK_PLURALS,
    RANK_WORDS,
    ROOK,
    STANDARD,
    SUIT_LETTERS,
    SUIT_WORDS,
)

_FILLER = {"a", "an", "and", "at", "card", "choose", "for", "of", "pick", "play", "the", "to", "with"}
_SYMBOLS = str.maketrans({"♣": "c", "♦": "d", "♥": "h", "♠": "s", "'": "", ",": " "})
_MOST_WORDS = 8


def _rank(letter: str) -> set[str]:
    rank, digits = RANK_LETTERS.index(letter), "10" if letter == "T" else letter.lower()
    return {letter.lower(), digits, digits + "s", RANK_WORDS[rank], RANK_PLURALS[rank]}


def _suit(letter: str) -> set[str]:
    word = SUIT_WORDS[SUIT_LETTERS.index(letter)]
    return {letter.lower(), word, word[:-1]}


def _blanks(gesture: tuple[str, ...], synonyms: Mapping[str, str]) -> list[set[str]]:
    """For each part of a move, the words that name it."""
    blanks = []
    for kind, _, what in (part.partition(":") for part in gesture):
        if kind == "card" and what in ROOK.names:
            blanks += [{what[0].lower(), COLOUR_WORDS[COLOUR_LETTERS.index(what[0])]}, {what[1:]}]
        elif kind == "card" and what in STANDARD.names:
            blanks += [_rank(what[0]), _suit(what[1])]
        elif what in list({"rank": RANK_LETTERS, "suit": SUIT_LETTERS}.get(kind, "")):
            blanks.append(_rank(what) if kind == "rank" else _suit(what))
        elif kind == "seat":
            blanks.append({what, f"p{what}"})
        else:
            for word in (what or kind).lower().split():
                starts = {word[:length] for length in range(1, len(word))} if word.isalpha() else set()
                blanks.append({word, *starts, *(typed for typed, own in synonyms.items() if own == word)})
    return blanks


def _idle_words(names: Iterable[str], blanks: Iterable[list[set[str]]]) -> set[str]:
    """Words in the moves' names, such as a verb, that do not tell one move from another."""
    telling = {word for move in blanks for blank in move for word in blank}
    return _FILLER | {word for name in names for word in name.lower().split() if word.isalpha()} - telling


def _readings(text: str, idle: set[str], loosely: bool) -> list[list[str]]:
    """The text as words, most literally first: `qs` may be queens, or the queen of spades."""
    text = re.sub(r"\bplayer[ _]?(?=\d)", "p", text.lower().translate(_SYMBOLS))
    typed = text.split()[:_MOST_WORDS]
    readings = []
    for words in (typed, [word for word in typed if word not in idle]):
        cards = [re.fullmatch(r"(10|[2-9tjqka])([cdhs])|([rygb])(\d\d?)", word) for word in words]
        split = [
            [part for part in card.groups() if part] if card else [word]
            for word, card in zip(words, cards, strict=True)
        ]
        readings += [[part for parts in split for part in parts], words]
        if loosely:
            readings += [[parts[0] for parts in split], [parts[-1] for parts in split]]
    return [reading for reading in readings if reading]


def meanings(text: str, env: TableEnv, seat: str | int) -> list[int]:
    """The actions that fit. Words in the move's own order count first, so `2` is twos before it is player_2."""
    moves = env.gestures(seat)
    blanks = {action: _blanks(gesture, env.game.synonyms) for action, gesture in moves.items()}
    idle = _idle_words(map(env.action_name, moves), blanks.values())
    # Where moves name only a rank or only a suit, a whole card may stand for that.
    kinds = {part.partition(":")[0] for gesture in moves.values() for part in gesture}
    for words in _readings(text, idle, loosely=len(kinds & {"rank", "suit"}) == 1):
        for arrangements in (lambda each, n: [each[:n]] * (n <= len(each)), itertools.permutations):
            fits = [
                action
                for action, each in blanks.items()
                if any(all(map(set.__contains__, order, words)) for order in arrangements(each, len(words)))  # type: ignore[operator]
            ]
            if fits:
                return fits
    return []
