"""Diamond Club: moves and positions, for people."""

from typing import Any

from parlour_envs.core.cards import cards_in, has
from parlour_envs.core.packs import STANDARD
from parlour_envs.core.scene import Pile, Scene, Seat, Viewer, hand_pile, plural
from parlour_envs.games.diamondclub.rules import points
from parlour_envs.games.diamondclub.table import GO_OUT, Table


def position(table: Table) -> dict[str, Any]:
    return {
        "hands": [STANDARD.named(hand) for hand in table.hands],
        "pile": STANDARD.stacked(table.pile),
        "out": [bool(has(table.out, seat)) for seat in range(table.players)],
    }


def action_name(table: Table, action: int) -> str:
    return "go out" if action == GO_OUT else f"play {STANDARD.names[action]}"


def gesture(table: Table, action: int) -> tuple[str, ...]:
    return ("say:go out" if action == GO_OUT else f"card:{STANDARD.names[action]}",)


def scene(table: Table, viewer: Viewer) -> Scene:
    seats = []
    for seat in range(table.players):
        notes = [plural(table.scores[seat], "point")] + ["out"] * bool(has(table.out, seat))
        seats.append(Seat([hand_pile(table.hands[seat], seat, viewer, "card", by_suit=True)], notes))
    pile = Pile(f"pile: {plural(points(cards_in(table.pile)), 'point')}", STANDARD.stacked(table.pile)[::-1])
    return Scene(seats, [pile], note="Suits climb from diamonds to clubs, hearts and spades.")
