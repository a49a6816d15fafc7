"""Slap Jack and Snap: moves and positions, for people."""

from typing import Any

from parlour_envs.core.cards import NO_CARD, has, size
from parlour_envs.core.packs import RANK_LETTERS, STANDARD
from parlour_envs.core.scene import Pile, Scene, Seat, Viewer, face_down, player, plural, sees
from parlour_envs.games.slapjack.table import CENTRE, WAIT, Table, turners_pile


def position(table: Table) -> dict[str, Any]:
    piles = [STANDARD.stacked(pile) for pile in table.piles[: table.players]]
    if table.open_card != NO_CARD:
        piles[turners_pile(table)].insert(0, STANDARD.names[table.open_card])
    return {
        "hands": [STANDARD.stacked(hand) for hand in table.hands],
        "out": [bool(has(table.eliminated, seat)) for seat in range(table.players)],
        "glimpse": table.glimpses[: table.players, table.tick].tolist(),
        "turner": int(table.turn),
    } | ({"piles": piles} if table.snap else {"pile": piles[CENTRE]})


def action_name(table: Table, action: int) -> str:
    return "wait" if action == WAIT else "snap" if table.snap else "slap"


def gesture(table: Table, action: int) -> tuple[str, ...]:
    return (f"say:{action_name(table, action)}",)


def scene(table: Table, viewer: Viewer) -> Scene:
    seats = []
    for seat in range(table.players):
        piles = [face_down("pack", size(table.hands[seat]))]
        piles += [Pile("pile", STANDARD.stacked(table.piles[seat]), squared=True)] if table.snap else []
        notes = ["out" if has(table.eliminated, seat) else plural(table.scores[seat], "card")]
        if sees(viewer, seat) and table.open_card != NO_CARD:
            notes.append("glimpse: " + " ".join(RANK_LETTERS[rank] for rank in table.glimpses[seat, : table.tick + 1]))
        seats.append(Seat(piles, notes))
    centre = [] if table.snap else [Pile("pile", STANDARD.stacked(table.piles[CENTRE]), squared=True)]
    if table.open_card == NO_CARD:
        return Scene(seats, centre)
    # A seat's view shows its glimpse as a card with a rank and no suit.
    seen = "" if viewer is None else RANK_LETTERS[table.glimpses[viewer, table.tick]] + "?"
    label = f"glimpse, {table.clarity[table.tick]:.0%} clear" if seen else "open card"
    centre.append(Pile(label, [seen or STANDARD.names[table.open_card]]))
    note = f"{player(table.turn)} has turned a card. Tick {table.tick + 1} of {table.ticks}."
    return Scene(seats, centre, note=note)
