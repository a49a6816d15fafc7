"""Donkey, Pig and Spoons: moves and positions, for people."""

from typing import Any

from parlour_envs.core.cards import RANKS, has, size
from parlour_envs.core.packs import RANK_LETTERS, STANDARD, a_rank
from parlour_envs.core.scene import Pile, Scene, Seat, Viewer, plural, sees
from parlour_envs.games.donkey.table import CLAIM, SPOONS_RULES, WATCH, Table


def flags(table: Table, seats: int) -> list[bool]:
    return [bool(has(seats, seat)) for seat in range(table.players)]


def hand_names(table: Table, seat: int) -> list[str]:
    return sorted(STANDARD.stacked(table.hands[seat]), key=STANDARD.names.index)


def position(table: Table) -> dict[str, Any]:
    keys: dict[str, Any] = {
        "hands": [hand_names(table, seat) for seat in range(table.players)],
        "claimed": flags(table, table.claimed),
        "cue": [bool(cues & 1) for cues in table.cues[: table.players]],
    }
    if table.rules == SPOONS_RULES:
        keys |= {"stock": STANDARD.stacked(table.stock), "waste": STANDARD.stacked(table.waste)}
        keys["out"] = flags(table, table.eliminated)
    return keys


def action_name(table: Table, action: int) -> str:
    return {WATCH: "watch", CLAIM: "claim"}.get(action) or f"pass {a_rank(action)}"


def gesture(table: Table, action: int) -> tuple[str, ...]:
    return (f"rank:{RANK_LETTERS[action]}" if action < RANKS else f"say:{action_name(table, action)}",)


def scene(table: Table, viewer: Viewer) -> Scene:
    seats = []
    for seat in range(table.players):
        notes = [plural(abs(table.scores[seat]), "loss")] + ["dealer"] * bool(seat == table.dealer)
        if has(table.eliminated, seat):
            seats.append(Seat([], [*notes, "out"]))
        elif sees(viewer, seat):
            names = sorted(hand_names(table, seat), key=lambda name: RANK_LETTERS.index(name[0]))
            notes += ["claimed"] * bool(has(table.claimed, seat)) + ["CUE"] * int(table.cues[seat] & 1)
            seats.append(Seat([Pile("", names, picks="rank" if viewer == seat else "")], notes))
        else:  # the size of another's hand could give a claim away
            seats.append(Seat([Pile("", [None], squared=True, counted=False)], notes))
    centre = []
    if table.rules == SPOONS_RULES:
        for label, stack in (("stock", table.stock), ("waste", table.waste)):
            centre.append(Pile(label, [None] * (size(stack) if viewer is None else 1), True, counted=viewer is None))
    return Scene(seats, centre, note=f"Deal {table.deal + 1}, tick {table.tick}.")
