"""My Ship Sails: moves and positions, for people."""

from typing import Any

from parlour_envs.core.packs import STANDARD, SUIT_LETTERS, SUIT_WORDS
from parlour_envs.core.scene import Scene, Seat, Viewer, hand_pile
from parlour_envs.games.myshipsails.table import Table


def position(table: Table) -> dict[str, Any]:
    return {"hands": [STANDARD.named(hand) for hand in table.hands]}


def action_name(table: Table, suit: int) -> str:
    return f"pass a {SUIT_WORDS[suit][:-1]}"


def gesture(table: Table, suit: int) -> tuple[str, ...]:
    return (f"suit:{SUIT_LETTERS[suit]}",)


def scene(table: Table, viewer: Viewer) -> Scene:
    seats = [
        Seat([hand_pile(hand, seat, viewer, "suit", by_suit=True)], ["seven of a suit"] * bool(table.scores[seat]))
        for seat, hand in enumerate(table.hands[: table.players])
    ]
    return Scene(seats, note=f"Tick {table.tick} of {table.max_ticks}.")
