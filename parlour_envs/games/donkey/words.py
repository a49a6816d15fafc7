"""Donkey, Pig and Spoons: moves and positions, for people."""

from typing import Any

from parlour_envs.core.cards import (
    NO_CARD,
    RANKS,
    has,
    size,
)
from parlour_envs.core.packs import RANK_LETTERS, RANK_WORDS, STANDARD
from parlour_envs.core.scene import Pile, Scene, Seat, Viewer, player, plural, sees, sentences
from parlour_envs.core.table import (
    NOBODY,
)
from parlour_envs.games.donkey.rules import CLAIM, SPOONS_RULES, WATCH, Table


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


def a_rank(rank: int) -> str:
    return f"{'an' if RANK_WORDS[rank][0] in 'ae' else 'a'} {RANK_WORDS[rank]}"


def action_name(table: Table, action: int) -> str:
    return {WATCH: "watch", CLAIM: "claim"}.get(action) or f"pass {a_rank(action)}"


def gesture(table: Table, action: int) -> tuple[str, ...]:
    return (f"rank:{RANK_LETTERS[action]}" if action < RANKS else f"say:{action_name(table, action)}",)


def last_move(table: Table, viewer: Viewer) -> str:
    if table.last_loser != NOBODY:
        why = "claims with no set" if table.last_false_start else "is last to claim"
        return f"{player(table.last_loser)} {why}, and loses the deal."
    if table.tick == 0:
        return "The deal is thrown in." if table.deal else ""
    if viewer is None:
        return "Cards move left."
    passed, received = table.passed[viewer], table.received[viewer]
    return sentences(
        [
            f"You pass {STANDARD.names[passed]}" if passed != NO_CARD else "",
            f"{STANDARD.names[received]} reaches you" if received != NO_CARD else "",
            "You think you saw someone claim" if table.cues[viewer] & 1 else "",
        ]
    )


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
    return Scene(seats, centre, last_move(table, viewer), f"Deal {table.deal + 1}, tick {table.tick}.")
