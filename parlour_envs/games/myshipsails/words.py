"""My Ship Sails: moves and positions, for people."""

from typing import Any

from parlour_envs.core.cards import only
from parlour_envs.core.packs import STANDARD, SUIT_LETTERS, SUIT_WORDS
from parlour_envs.core.scene import Scene, Seat, Viewer, hand_pile, players_in
from parlour_envs.games.myshipsails.rules import Table


def position(table: Table) -> dict[str, Any]:
    return {"hands": [STANDARD.named(hand) for hand in table.hands]}


def action_name(table: Table, suit: int) -> str:
    return f"pass a {SUIT_WORDS[suit][:-1]}"


def gesture(table: Table, suit: int) -> tuple[str, ...]:
    return (f"suit:{SUIT_LETTERS[suit]}",)


def last_move(table: Table, viewer: Viewer) -> str:
    if sailed := sum(only(seat) for seat in range(table.players) if table.scores[seat]):
        return f'"My {"Bird Sings" if table.bird_sings else "Ship Sails"}!" from {players_in(sailed)}.'
    if table.tick == 0 or viewer is None:
        return "Cards move left." if table.tick else ""
    return f"You pass {STANDARD.names[table.passed[viewer]]}. {STANDARD.names[table.received[viewer]]} reaches you."


def scene(table: Table, viewer: Viewer) -> Scene:
    seats = [
        Seat([hand_pile(hand, seat, viewer, "suit", by_suit=True)], ["seven of a suit"] * bool(table.scores[seat]))
        for seat, hand in enumerate(table.hands[: table.players])
    ]
    return Scene(seats, last=last_move(table, viewer), note=f"Tick {table.tick} of {table.max_ticks}.")
