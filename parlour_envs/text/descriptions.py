"""A game's moves and positions for people, in its own words or else in plain ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

from parlour_envs.core.game import Game
from parlour_envs.core.packs import members
from parlour_envs.core.records import Floats, Stored, stored_fields
from parlour_envs.core.scene import Scene, Seat, Viewer, listed, player
from parlour_envs.core.table import PLAYING, TRUNCATED, BaseTable, best_paid

_LISTED = 8  # a longer field of flags is shown as the places that are set


def legal_actions(game: Game, table: Any, seat: int) -> list[int]:
    if game.simultaneous:
        return members(table.legal[seat])
    rows = enumerate(table.legal if seat == table.turn else [])
    return [game.row * row + index for row, bits in rows for index in members(bits)]


def action_name(game: Game, table: Any, action: int) -> str:
    return game.action_name(table, action) if game.action_name else f"action {action}"


def gesture(game: Game, table: Any, action: int) -> tuple[str, ...]:
    return game.gesture(table, action) if game.gesture else (f"say:{action_name(game, table, action)}",)


def gestures(game: Game, table: Any, seat: int) -> dict[int, tuple[str, ...]]:
    return {action: gesture(game, table, action) for action in legal_actions(game, table, seat)}


def _plain_value(game: Game, kept: Stored, value: Any) -> Any:
    if np.ndim(value):
        return [_plain_value(game, kept, each) for each in value]
    if kept.state != "set":
        return value.item()
    are_cards = kept.members == game.table.CARDS and 0 <= value < 1 << len(game.pack.names)
    return game.pack.named(value) if are_cards else members(value)


def _plain_position(game: Game, table: Any) -> dict[str, Any]:
    """The table's own fields."""
    fields = {name: kept for name, kept in stored_fields(game.table).items() if name not in BaseTable.__annotations__}
    keys = {name: _plain_value(game, kept, table[name]) for name, kept in fields.items()}
    hands = keys.pop("hands", [])
    if not (isinstance(hands, list) and all(isinstance(hand, list) for hand in hands)):
        keys["hand_values"], hands = hands, []
    return keys | ({"hands": hands} if hands else {})


def position(game: Game, table: Any) -> dict[str, Any]:
    keys = game.position(table) if game.position else _plain_position(game, table)
    hands = keys.pop("hands")[: table.players] if "hands" in keys else [[] for _ in range(table.players)]
    scores = [int(score) if score.is_integer() else score for score in table.scores[: table.players].tolist()]
    return {"hands": hands, "scores": scores, "dealer": int(table.dealer), "deal": int(table.deal)} | keys


def _plain_field(values: Floats) -> str:
    flat = values.ravel()
    if len(flat) > _LISTED and np.isin(flat, (0, 1)).all():
        return "at " + " ".join(map(str, np.flatnonzero(flat))) if flat.any() else "none"
    return " ".join(f"{value:.3g}" for value in flat)


def plain_view(game: Game, observation: Floats) -> list[str]:
    """Each field's meaning and its numbers."""
    seen = game.layout.split(observation)
    return [f"{game.layout.fields[name].meaning}: {_plain_field(each)}" for name, each in seen.items()]


def _plain_scene(game: Game, table: Any, viewer: Viewer, observe: Callable[[int], Floats]) -> Scene:
    """Made from observations alone, since nothing else says what a seat may see."""
    seats = [Seat([], []) for _ in range(table.players)]
    for seat in range(table.players) if viewer is None else [viewer]:
        seats[seat].notes = plain_view(game, observe(seat))
    return Scene(seats)


def scene(game: Game, table: Any, viewer: Viewer, observe: Callable[[int], Floats]) -> Scene:
    seen = game.scene(table, viewer) if game.scene else _plain_scene(game, table, viewer, observe)
    seen.title, seen.viewer = game.title, viewer
    if table.status == PLAYING:
        seen.mover = None if game.simultaneous else int(table.turn)
    else:
        winners = list(map(player, members(best_paid(table))))
        ending = "Out of time" if table.status == TRUNCATED else "Forfeited" if table.offenders else "Game over"
        verdict = f"{listed(winners)} {'wins' if len(winners) == 1 else 'win'}" if winners else "it is a tie"
        seen.result = f"{ending}: {verdict}."
    return seen
