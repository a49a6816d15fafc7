"""Find the legal actions that someone might mean by a loosely written move, such as `p1 kings` or `k 1`.

An action's gesture, such as `("rank:K", "seat:1")`, is turned into slots. Each slot is the set of words that can name
one part of the move. A text fits the action if each of its words fills a different slot.
"""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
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
from parlour_envs.text import descriptions

_FILLER = {"a", "an", "and", "at", "card", "choose", "for", "from", "i", "of", "play", "to", "with"}
_SYMBOLS = str.maketrans({"♣": "c", "♦": "d", "♥": "h", "♠": "s", "'": "", "\ufe0f": ""})
_HALF = "#"  # marks half of a card's name, so that the c of `kc` is never taken for `claim`
_MOST_SHUFFLED = 6  # a move with more slots must be written in order, since it has too many permutations
_RANK_CODES = dict(zip(RANK_WORDS, RANK_LETTERS.lower(), strict=True)) | {"10": "t"}
_STANDARD_CARD = re.compile(
    rf"\b({'|'.join(_RANK_CODES)}|[2-9tjqka]) (?:of )?({'|'.join(each + '?' for each in SUIT_WORDS)})\b"
)
_ROOK_CARD = re.compile(rf"\b({'|'.join(COLOUR_WORDS)}) ?([0-9]{{1,2}})\b")


def normalised(text: str) -> str:
    """Put text in lower case, drop its punctuation and `the`, and write cards as `th` or `r9` and seats as `p1`."""
    words = re.sub(r'[,;:!?*"`()+“”]|\.(?!\d)', " ", text.lower().translate(_SYMBOLS)).split()
    text = re.sub(r"\bplayer[ _]?(?=\d)", "p", " ".join(word for word in words if word != "the"))
    text = re.sub(r"\ba (?=(?:club|diamond|heart|spade)\b)", "", text)  # in `a heart`, the `a` is not an ace
    text = _STANDARD_CARD.sub(lambda card: _RANK_CODES.get(card[1], card[1]) + card[2][0], text)
    return _ROOK_CARD.sub(lambda card: COLOUR_LETTERS[COLOUR_WORDS.index(card[1])].lower() + card[2], text)


def _rank_words(letter: str) -> set[str]:
    rank = RANK_LETTERS.index(letter)
    digits = "10" if letter == "T" else letter.lower()
    return {
        letter.lower(),
        _HALF + letter.lower(),
        digits,
        _HALF + digits,
        digits + "s",
        RANK_WORDS[rank],
        RANK_PLURALS[rank],
    }


def _suit_words(letter: str) -> set[str]:
    word = SUIT_WORDS[SUIT_LETTERS.index(letter)]
    return {letter.lower(), _HALF + letter.lower(), word, word[:-1]}


def _slots(gesture: tuple[str, ...]) -> list[set[str]]:
    """For each part of a move, the words that can name that part."""
    slots = []
    for part in gesture:
        kind, _, what = part.partition(":")
        if kind == "card" and what in ROOK.names:
            colour, value = what[0].lower(), what[1:]
            slots += [{colour, _HALF + colour, COLOUR_WORDS[COLOUR_LETTERS.index(what[0])]}, {value, _HALF + value}]
        elif kind == "card" and what in STANDARD.names:
            slots += [_rank_words(what[0]), _suit_words(what[1])]
        elif kind == "rank" and what in list(RANK_LETTERS):
            slots.append(_rank_words(what))
        elif kind == "suit" and what in list(SUIT_LETTERS):
            slots.append(_suit_words(what))
        elif kind == "seat":
            slots.append({what, f"p{what}"})
        else:
            for word in normalised(what or kind).split():
                prefixes = {word[:length] for length in range(1, len(word))} if word.isalpha() else set()
                slots.append({word, *prefixes})
    return slots


def _ignorable_words(names: Mapping[int, str], slots: Mapping[int, list[set[str]]]) -> set[str]:
    """Words in the moves' names, such as a verb, that do not tell one move from another."""
    ignorable, significant = set(), set()
    for action, name in names.items():
        own = set[str]().union(*slots[action])
        said = normalised(name).split()
        ignorable |= {word for word in said if word.isalpha()}
        # Without `space`, the 4 of `space 4` would be taken for a move of 4.
        significant |= own | {word for word, after in itertools.pairwise(said) if after.isdigit() and after not in own}
    return _FILLER | ignorable - significant


def _halves(word: str) -> list[str]:
    """Split a card's name, such as `kc` or `r9`, into its two marked halves. Any other word is left whole."""
    card = re.fullmatch(r"(10|[2-9tjqka])([cdhs])|([rygb])(\d\d?)", word)
    return [_HALF + part for part in card.groups() if part] if card else [word]


def _readings(typed: list[str], ignorable: set[str], kinds: set[str]) -> list[list[str]]:
    """The ways to read the typed words, most literal first. `kinds` are what the moves name, such as ranks."""
    readings = []
    for words in (typed, [word for word in typed if word not in ignorable]):
        split = [_halves(word) for word in words]
        readings.append([part for parts in split for part in parts])
        if not kinds & {"card", "suit"}:  # only then may `8s` be eights, and not the eight of spades
            readings.append(words)
        if len(kinds & {"rank", "suit"}) == 1:  # a whole card may stand for its rank or its suit
            readings += [[parts[0] for parts in split], [parts[-1] for parts in split]]
    return [reading for reading in readings if reading]


def _fills(words: list[str], slots: Sequence[set[str]]) -> bool:
    return all(word in slot for word, slot in zip(words, slots, strict=True))


def _fits_in_order(words: list[str], slots: list[set[str]]) -> bool:
    return len(words) <= len(slots) and _fills(words, slots[: len(words)])


def _fits_in_any_order(words: list[str], slots: list[set[str]]) -> bool:
    orders: Iterable[Sequence[set[str]]]
    if len(slots) <= _MOST_SHUFFLED:
        orders = itertools.permutations(slots, len(words))
    else:
        orders = itertools.combinations(slots, len(words))
    return any(_fills(words, order) for order in orders)


def matching_actions(text: str, game: Game, table: Any, seat: int) -> list[int]:
    """The legal actions that fit some normalised text.

    Words are first matched in the order of the move's own parts. So in Go Fish, `2` means twos and not player_2.
    """
    gestures = descriptions.gestures(game, table, seat)
    slots = {action: _slots(gesture) for action, gesture in gestures.items()}
    names = {action: descriptions.action_name(game, table, action) for action in gestures}
    kinds = {part.partition(":")[0] for gesture in gestures.values() for part in gesture}
    typed = text.split()
    # A synonym is replaced by the game's own word, or dropped if that word was typed too.
    typed = [game.synonyms.get(word, word) for word in typed if game.synonyms.get(word) not in typed]
    for words in _readings(typed, _ignorable_words(names, slots), kinds):
        for fits in (_fits_in_order, _fits_in_any_order):
            actions = [action for action in slots if fits(words, slots[action])]
            if actions:
                return actions
    return []
