"""Tuxedo: list and read whole moves for language models, since a capture or a build takes several actions."""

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

MOST_LISTED = 6  # captures that a prompt lists for each card. A crowded centre allows thousands.
_MOST_WEIGHED = 200  # captures that are kept while looking for the largest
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
    """Order these cards as one group after another, each adding up to `worth`. None if that cannot be done."""
    if not loose:
        return ()
    first, later = loose[0], loose[1:]
    need = worth - first[0]
    if need < 0:
        return None
    tried = set()
    for partners in _groups(later, need) if need else [()]:
        values = tuple(each for each, _ in partners)
        if values in tried:  # other cards of the same values would fail in the same way
            continue
        tried.add(values)
        rest = _in_groups(tuple(pile for pile in later if pile not in partners), worth)
        if rest is not None:
            return (first, *partners, *rest)
    return None


def _worths(table: Table, tops: int) -> Worths:
    """The piles with these top cards, from the highest worth down."""
    return tuple(sorted(((int(worth_of(table, top)), top) for top in members(tops)), reverse=True))


def _capture(table: Table, card: int, tops: int) -> list[int]:
    """The actions with which this card captures the piles that have these top cards."""
    worth = int(value(card))
    builds = _worths(table, tops & table.builds)
    loose = _worths(table, tops & table.loose)
    ordered = None if sum(each for each, _ in loose) % worth else _in_groups(loose, worth)
    if ordered is None or any(each != worth for each, _ in builds):
        taken = listed(ROOK.named(tops))
        raise InputError(
            f"{ROOK.names[card]} cannot capture {taken}: each build or group of loose cards must be worth {worth}."
        )
    actions = [CARDS * CAPTURE + card]
    actions += [CARDS * PICK + top for _, top in builds + ordered]
    if has(capturing_values(table, tops), worth - 1):  # a capture finishes by itself only when it can take no more
        actions.append(FINISH)
    return actions


def _largest_first(captures: set[int]) -> list[int]:
    return sorted(captures, key=lambda tops: (-count(tops), tops))


def _captures(table: Table, card: int) -> list[int]:
    """Some of the sets of piles that this card can take, the largest first."""
    worth = int(value(card))
    groups = [1 << top for top in members(builds_worth(table, table.builds, worth))]
    for group in itertools.islice(_groups(_worths(table, table.loose), worth), _MOST_WEIGHED):
        groups.append(sum(1 << top for _, top in group))
    captures = {0}  # the empty capture stays, so that each group can start a capture of its own
    for group_tops in groups:
        extended = {tops | group_tops for tops in captures if not tops & group_tops}
        captures = {0, *_largest_first(captures | extended)[:_MOST_WEIGHED]}
    return _largest_first(captures - {0})[:MOST_LISTED]


def whole_moves(table: Table) -> dict[str, list[int]] | None:
    """The moves for a prompt to list, each with its actions. None if a move is already under way."""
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
    """The actions of a move such as `capture r4 and g5 with r9` or `build 9 with r5 on g4`, or None for other text.

    Any card of a build stands for the whole build.
    """
    verb, *words = text.split() or [""]
    cards = [word for word in words if word not in _FILLER]
    if table.phase != CHOOSING or verb not in _VERBS or len(cards) < 2:
        return None
    if not all(re.fullmatch(r"[rygb]?[0-9]{1,2}", word) for word in cards):
        return None
    states_total = verb == "build" and len(cards) == 3 and cards[0].isdigit()
    total = int(cards.pop(0)) if states_total else None
    hand = int(table.hands[table.turn])
    # The card played is the one after `with`, or else the first that is in the hand, or else simply the first.
    after_with = [word for before, word in itertools.pairwise(words) if before in ("with", "using") and word in cards]
    in_hand = [word for word in cards if word.upper() in ROOK.named(hand)]
    played = (after_with or in_hand or cards)[0]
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
    made = worth_of(table, lowest(tops)) + value(card)
    if total not in (None, made):
        raise InputError(f"That is not a legal build of {total}: those cards make {made}.")
    return [CARDS * BUILD + card, CARDS * PICK + lowest(tops)]
