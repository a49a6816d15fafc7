"""Authors: moves and positions, for people."""

from typing import Any

from parlour_envs.core.cards import CARDS, RANKS
from parlour_envs.core.machine import count
from parlour_envs.core.packs import RANK_LETTERS, STANDARD, SUIT_LETTERS, members
from parlour_envs.core.scene import Scene, Seat, Viewer, hand_pile, player, plural
from parlour_envs.games.authors.rules import decode_ask
from parlour_envs.games.authors.table import Table


def position(table: Table) -> dict[str, Any]:
    return {"hands": [STANDARD.named(hand) for hand in table.hands]}


def action_name(table: Table, action: int) -> str:
    whom = "an empty seat" if action // CARDS >= table.players - 1 else player(decode_ask(table, action)[0])
    return f"ask {whom} for {STANDARD.names[action % CARDS]}"


def gesture(table: Table, action: int) -> tuple[str, ...]:
    asked, card = decode_ask(table, action)
    return f"rank:{RANK_LETTERS[card % RANKS]}", f"suit:{SUIT_LETTERS[card // RANKS]}", f"seat:{asked}"


def scene(table: Table, viewer: Viewer) -> Scene:
    seats = []
    for seat in range(table.players):
        books = " ".join(RANK_LETTERS[rank] for rank in members(table.books[seat]))
        notes = [plural(count(table.books[seat]), "book") + (f": {books}" if books else "")]
        notes += [plural(table.scores[seat], "chip")] if table.stakes else []
        seats.append(Seat([hand_pile(table.hands[seat], seat, viewer, "rank")], notes))
    return Scene(seats)
