"""The moves that a seat is offered in words, and the actions that a reply stands for."""

import re
from typing import Any

from parlour_envs.core.game import Game
from parlour_envs.core.options import brief
from parlour_envs.core.packs import card_words
from parlour_envs.core.scene import player
from parlour_envs.errors import InputError
from parlour_envs.text import descriptions
from parlour_envs.text.typed import meanings, tidied

LONGEST_MOVE = 500  # characters
NO_BRACKETS = str.maketrans("[]", "()")  # square ones are kept for moves
_NAMED_IN_A_REFUSAL = 6


class Ambiguous(InputError):
    """What was `said` fits each of `actions`."""

    said: str
    actions: list[int]


def _spelt_out(game: Game, name: str) -> str:
    """With cards in words, and no square brackets."""

    def card(found: re.Match[str]) -> str:
        return (
            f"the {card_words(found[0])}"
            if found[0] in game.pack.names and card_words(found[0]) != found[0]
            else found[0]
        )

    return re.sub(r"\b\w{2,3}\b", card, " ".join(name.split())).translate(NO_BRACKETS)


def _single_moves(game: Game, table: Any, seat: int) -> dict[int, str]:
    actions = descriptions.legal_actions(game, table, seat)
    names = {action: _spelt_out(game, descriptions.action_name(game, table, action)) for action in actions}
    if len(set(map(str.lower, names.values()))) < len(names):  # then only their gestures tell them apart
        return {action: f"{name} (action {action})" for action, name in names.items()}
    return names


def offered(game: Game, table: Any, seat: int) -> dict[str, list[int]]:
    """Each move's words, and its actions."""
    single = {name: [action] for action, name in _single_moves(game, table, seat).items()}
    whole = game.whole_moves(table) if single and game.whole_moves else None
    return {_spelt_out(game, name): actions for name, actions in whole.items()} if whole else single


def _some_of(names: list[str]) -> str:
    more = len(names) - _NAMED_IN_A_REFUSAL
    return ", ".join(f"[{name}]" for name in names[:_NAMED_IN_A_REFUSAL]) + f", and {more} more" * (more > 0)


def understand(game: Game, table: Any, seat: int, move: str) -> list[int]:
    """The actions of one move, as a person or a model might write it."""
    names = _single_moves(game, table, seat)
    if not names:
        raise InputError(f"{player(seat)} has no move to make: it is not that seat's turn, or the game is over.")
    if len(move) > LONGEST_MOVE:
        raise InputError(f"A move may have up to {LONGEST_MOVE} characters, and that has {len(move):,}.")
    said, text = " ".join(move.lower().split()), tidied(move)
    fits = [action for action, name in names.items() if name.lower() == said]
    fits = fits or [action for action, name in names.items() if text and tidied(name) == text]
    if not fits and game.read_move and (actions := game.read_move(table, text)):
        return actions
    fits = fits or meanings(text, game, table, seat)
    if len(fits) > 1:
        error = Ambiguous(f"{brief(move)} is ambiguous. It could mean: {_some_of([names[each] for each in fits])}.")
        error.said, error.actions = move, fits
        raise error
    if not fits:
        raise InputError(f"{brief(move)} is not a legal move now. Legal: {_some_of(list(offered(game, table, seat)))}.")
    return fits


def parse(game: Game, table: Any, seat: int, reply: str) -> list[int]:
    """The move is the last thing in square brackets. It is never guessed from prose."""
    if not isinstance(reply, str):
        raise InputError(f"A reply must be text, not {brief(reply)}.")
    _, opening, rest = reply.rpartition("[")
    move, closing, _ = rest.partition("]")
    if not opening:
        raise InputError("The reply has no move in square brackets.")
    if not closing:
        raise InputError("The reply's last square bracket is never closed.")
    return understand(game, table, seat, move)
