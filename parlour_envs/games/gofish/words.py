"""Go Fish: moves and positions, for people."""

from typing import Any

from parlour_envs.core.cards import RANKS, size
from parlour_envs.core.packs import RANK_LETTERS, RANK_PLURALS, STANDARD, members
from parlour_envs.core.scene import Scene, Seat, Viewer, face_down, hand_pile, player, plural
from parlour_envs.games.gofish.rules import decode_ask
from parlour_envs.games.gofish.table import Table


def position(table: Table) -> dict[str, Any]:
    return {"hands": [STANDARD.named(hand) for hand in table.hands], "stock": STANDARD.stacked(table.stock)}


def action_name(table: Table, action: int) -> str:
    if action // RANKS >= table.players - 1:
        return f"ask an empty seat for {RANK_PLURALS[action % RANKS]}"
    asked, rank = decode_ask(table, action)
    return f"ask {player(asked)} for {RANK_PLURALS[rank]}"


def gesture(table: Table, action: int) -> tuple[str, ...]:
    asked, rank = decode_ask(table, action)
    return f"rank:{RANK_LETTERS[rank]}", f"seat:{asked}"


def scene(table: Table, viewer: Viewer) -> Scene:
    seats = []
    for seat in range(table.players):
        books = " ".join(RANK_LETTERS[rank] for rank in members(table.books[seat]))
        notes = [plural(table.scores[seat], "book") + (f": {books}" if books else "")]
        seats.append(Seat([hand_pile(table.hands[seat], seat, viewer, "rank")], notes))
    return Scene(seats, [face_down("stock", size(table.stock))])
