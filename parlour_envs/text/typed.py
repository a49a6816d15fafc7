"""Which legal moves someone might mean by what they typed."""

import itertools
import re
from collections.abc import Mapping
from typing import Any

from parlour_envs.core.game import Game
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
from parlour_envs.text import descriptions as table_words

_FILLER = {"a", "an", "and", "at", "card", "choose", "for", "from", "i", "of", "play", "to", "with"}
_SYMBOLS = str.maketrans({"♣": "c", "♦": "d", "♥": "h", "♠": "s", "'": "", "\ufe0f": ""})
_HALF = "#"  # marks half of a card's name, so that the c of `kc` is never taken for `claim`
_MOST_SHUFFLED = 6  # words of a move that may come in any order
_RANK_CODES = dict(zip(RANK_WORDS, RANK_LETTERS.lower(), strict=True)) | {"10": "t"}
_STANDARD_CARD = re.compile(
    rf"\b({'|'.join(_RANK_CODES)}|[2-9tjqka]) (?:of )?({'|'.join(each + '?' for each in SUIT_WORDS)})\b"
)
_ROOK_CARD = re.compile(rf"\b({'|'.join(COLOUR_WORDS)}) ?([0-9]{{1,2}})\b")


def tidied(text: str) -> str:
    """In lower case, with no punctuation and no `the`, with cards as `th` or `r9`, and with seats as `p1`."""
    words = re.sub(r'[,;:!?*"`()+“”]|\.(?!\d)', " ", text.lower().translate(_SYMBOLS)).split()
    text = re.sub(r"\bplayer[ _]?(?=\d)", "p", " ".join(word for word in words if word != "the"))
    text = re.sub(r"\ba (?=(?:club|diamond|heart|spade)\b)", "", text)  # an article, and no ace
    text = _STANDARD_CARD.sub(lambda card: _RANK_CODES.get(card[1], card[1]) + card[2][0], text)
    return _ROOK_CARD.sub(lambda card: COLOUR_LETTERS[COLOUR_WORDS.index(card[1])].lower() + card[2], text)


def _rank(letter: str) -> set[str]:
    rank, digits = RANK_LETTERS.index(letter), "10" if letter == "T" else letter.lower()
    return {
        letter.lower(),
        _HALF + letter.lower(),
        digits,
        _HALF + digits,
        digits + "s",
        RANK_WORDS[rank],
        RANK_PLURALS[rank],
    }


def _suit(letter: str) -> set[str]:
    word = SUIT_WORDS[SUIT_LETTERS.index(letter)]
    return {letter.lower(), _HALF + letter.lower(), word, word[:-1]}


def _blanks(gesture: tuple[str, ...]) -> list[set[str]]:
    """For each part of a move, the words that name it."""
    blanks = []
    for kind, _, what in (part.partition(":") for part in gesture):
        if kind == "card" and what in ROOK.names:
            colour, value = what[0].lower(), what[1:]
            blanks += [{colour, _HALF + colour, COLOUR_WORDS[COLOUR_LETTERS.index(what[0])]}, {value, _HALF + value}]
        elif kind == "card" and what in STANDARD.names:
            blanks += [_rank(what[0]), _suit(what[1])]
        elif what in list({"rank": RANK_LETTERS, "suit": SUIT_LETTERS}.get(kind, "")):
            blanks.append(_rank(what) if kind == "rank" else _suit(what))
        elif kind == "seat":
            blanks.append({what, f"p{what}"})
        else:
            for word in tidied(what or kind).split():
                starts = {word[:length] for length in range(1, len(word))} if word.isalpha() else set()
                blanks.append({word, *starts})
    return blanks


def _idle_words(names: Mapping[int, str], blanks: Mapping[int, list[set[str]]]) -> set[str]:
    """Words in the moves' names, such as a verb, that do not tell one move from another."""
    idle, telling = set(), set()
    for action, name in names.items():
        own, said = set[str]().union(*blanks[action]), tidied(name).split()
        idle |= {word for word in said if word.isalpha()}
        # Without `space`, the 4 of `space 4` would be taken for a move of 4.
        telling |= own | {word for word, after in itertools.pairwise(said) if after.isdigit() and after not in own}
    return _FILLER | idle - telling


def _readings(typed: list[str], idle: set[str], kinds: set[str]) -> list[list[str]]:
    """The text as words, most literally first. `kinds` are the sorts of thing that the moves name."""
    readings = []
    for words in (typed, [word for word in typed if word not in idle]):
        cards = [re.fullmatch(r"(10|[2-9tjqka])([cdhs])|([rygb])(\d\d?)", word) for word in words]
        split = [
            [_HALF + part for part in card.groups() if part] if card else [word]
            for word, card in zip(words, cards, strict=True)
        ]
        readings.append([part for parts in split for part in parts])
        if not kinds & {"card", "suit"}:  # only then may `8s` be eights, and not the eight of spades
            readings.append(words)
        if len(kinds & {"rank", "suit"}) == 1:  # a whole card may stand for its rank or its suit
            readings += [[parts[0] for parts in split], [parts[-1] for parts in split]]
    return [reading for reading in readings if reading]


def _in_any_order(blanks: list[set[str]], count: int) -> Any:
    return (
        itertools.permutations(blanks, count)
        if len(blanks) <= _MOST_SHUFFLED
        else itertools.combinations(blanks, count)
    )


def meanings(text: str, game: Game, table: Any, seat: int) -> list[int]:
    """The actions that fit some tidied text. Words in a move's own order count first: `2` is twos before player_2."""
    moves = table_words.gestures(game, table, seat)
    blanks = {action: _blanks(gesture) for action, gesture in moves.items()}
    idle = _idle_words({action: table_words.action_name(game, table, action) for action in moves}, blanks)
    typed = text.split()
    typed = [game.synonyms.get(word, word) for word in typed if game.synonyms.get(word) not in typed]
    kinds = {part.partition(":")[0] for gesture in moves.values() for part in gesture}
    for words in _readings(typed, idle, kinds):
        orders = [lambda each, n: [each[:n]] * (n <= len(each)), _in_any_order]
        for arrangements in orders:
            fits = [
                action
                for action, each in blanks.items()
                if any(all(map(set.__contains__, order, words)) for order in arrangements(each, len(words)))  # type: ignore[operator]
            ]
            if fits:
                return fits
    return []
