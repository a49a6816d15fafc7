"""Tuxedo: a whole capture or build in one phrase, though it takes several steps."""

import functools
import itertools
import re
from collections.abc import Iterator

from parlour_envs.core.cards import has
from parlour_envs.core.machine import count, lowest
from parlour_envs.core.packs import ROOK, members
from parlour_envs.core.scene import listed
from parlour_envs.errors import InputError
from parlour_envs.games.tuxedo.piles import (
    builds_worth,
    capturing_values,
    cards_under,
    piles_to_build_on,
    value,
    worth_of,
)
from parlour_envs.games.tuxedo.table import BUILD, CAPTURE, CARDS, CHOOSING, FINISH, LAY, PICK, Table

MOST_LISTED = 6  # captures with one card. A crowded centre allows thousands.
_MOST_WEIGHED = 200
_VERBS = {"capture": CAPTURE, "take": CAPTURE, "build": BUILD}
_FILLER = {"and", "with", "using", "on", "onto", "of", "a", "plus", "build", "pile"}

Worths = tuple[tuple[int, int], ...]  # the worth and top card of some piles


def _groups(loose: Worths, worth: int) -> Iterator[Worths]:
    """Each set of these loose cards that adds up to `worth`."""
    for place, pile in enumerate(loose):
        if pile[0] == worth:
            yield (pile,)
        elif pile[0] < worth:
            yield from ((pile, *rest) for rest in _groups(loose[place + 1 :], worth - pile[0]))


@functools.lru_cache(maxsize=10_000)
def _in_groups(loose: Worths, worth: int) -> Worths | None:
    """The same cards, one group after another, if they can all be grouped."""
    if not loose:
        return ()
    tried = set()
    for others in _groups(loose[1:], worth - loose[0][0]) if loose[0][0] < worth else [()] * (loose[0][0] == worth):
        if (values := tuple(each[0] for each in others)) not in tried:
            tried.add(values)
            if (rest := _in_groups(tuple(each for each in loose[1:] if each not in others), worth)) is not None:
                return (loose[0], *others, *rest)
    return None


def _worths(table: Table, tops: int) -> Worths:
    return tuple(sorted(((int(worth_of(table, top)), top) for top in members(tops)), reverse=True))


def _capture(table: Table, card: int, tops: int) -> list[int]:
    worth = int(value(card))
    builds = _worths(table, tops & table.builds)
    loose = _worths(table, tops & table.loose)
    ordered = None if sum(each for each, _ in loose) % worth else _in_groups(loose, worth)
    if ordered is None or any(each != worth for each, _ in builds):
        taken = listed(ROOK.named(tops))
        raise InputError(
            f"{ROOK.names[card]} cannot capture {taken}: each build or group of loose cards must be worth {worth}."
        )
    could_go_on = has(capturing_values(table, tops), worth - 1)
    return [CARDS * CAPTURE + card, *(CARDS * PICK + top for _, top in builds + ordered), *[FINISH] * bool(could_go_on)]


def _captures(table: Table, card: int) -> list[int]:
    """Some of the sets of piles that this card can take, the largest first."""
    worth = int(value(card))
    builds = [1 << top for top in members(builds_worth(table, table.builds, worth))]
    loose = itertools.islice(_groups(_worths(table, table.loose), worth), _MOST_WEIGHED)
    groups = builds + [sum(1 << top for _, top in group) for group in loose]
    found = {0}
    for group in groups:
        found = set(
            sorted(found | {tops | group for tops in found if not tops & group}, key=lambda tops: (-count(tops), tops))[
                :_MOST_WEIGHED
            ]
        ) | {0}
    return sorted(found - {0}, key=lambda tops: (-count(tops), tops))[:MOST_LISTED]


def whole_moves(table: Table) -> dict[str, list[int]] | None:
    if table.phase != CHOOSING:
        return None
    moves = {}
    for card in members(table.legal[CAPTURE]):
        for tops in _captures(table, card):
            moves[f"capture {listed(ROOK.named(tops))} with {ROOK.names[card]}"] = _capture(table, card, tops)
    for card in members(table.legal[BUILD]):
        for top in members(piles_to_build_on(table, card)):
            name = f"build {worth_of(table, top) + value(card)} with {ROOK.names[card]} on {ROOK.names[top]}"
            moves[name] = [CARDS * BUILD + card, CARDS * PICK + top]
    return moves | {f"lay down {ROOK.names[card]}": [CARDS * LAY + card] for card in members(table.legal[LAY])}


def _find(table: Table, word: str, places: int, where: str) -> int:
    """The card that a word names, among these. In the centre, a bare number is a pile's worth."""
    if word.isdigit():
        fits = [card for card in members(places & ~table.buried) if worth_of(table, card) == int(word)]
    else:
        fits = [card for card in members(places) if ROOK.names[card].lower() == word]
    if len(fits) > 1:
        raise InputError(f"{word} is ambiguous. It could mean {listed(ROOK.names[card] for card in fits)}.")
    if not fits:
        raise InputError(f"That is not a legal move: there is no {word.upper()} {where}.")
    return fits[0]


def read_move(table: Table, text: str) -> list[int] | None:
    """Such as `capture r4 and g5 with r9`, or `build 9 with r5 on g4`. Any card of a build stands for all of it."""
    verb, *words = text.split() or [""]
    cards = [word for word in words if word not in _FILLER]
    if table.phase != CHOOSING or verb not in _VERBS or len(cards) < 2:
        return None
    if not all(re.fullmatch(r"[rygb]?[0-9]{1,2}", word) for word in cards):
        return None
    states_total = verb == "build" and len(cards) == 3 and cards[0].isdigit()
    total = int(cards.pop(0)) if states_total else None
    hand = int(table.hands[table.turn])
    after_with = [word for before, word in itertools.pairwise(words) if before in ("with", "using") and word in cards]
    played = (after_with or [word for word in cards if word.upper() in ROOK.named(hand)] or cards)[0]
    card = _find(table, played, hand, "in your hand")
    piles = members(table.loose | table.builds)
    cards.remove(played)
    named = [_find(table, word, table.loose | table.builds | table.buried, "in the centre") for word in cards]
    if len(set(named)) < len(named):
        raise InputError("That is not a legal move: it names a card twice.")
    tops = sum(1 << top for top in piles if any(has(cards_under(table, 1 << top), each) for each in named))
    if _VERBS[verb] == CAPTURE:
        return _capture(table, card, tops)
    if count(tops) > 1 or not tops & piles_to_build_on(table, card):
        raise InputError(
            "That is not a legal build: put your card on one pile, to make the value of another in your hand."
        )
    if total not in (None, made := worth_of(table, lowest(tops)) + value(card)):
        raise InputError(f"That is not a legal build of {total}: those cards make {made}.")
    return [CARDS * BUILD + card, CARDS * PICK + lowest(tops)]
