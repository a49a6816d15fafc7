"""Slap Jack and Snap: moves and positions, for people."""

from typing import Any

from parlour_envs.core.cards import NO_CARD, has, size
from parlour_envs.core.packs import RANK_LETTERS, STANDARD
from parlour_envs.core.scene import Pile, Scene, Seat, Viewer, face_down, player, plural, sees, sentences
from parlour_envs.games.slapjack.table import CENTRE, WAIT, SlapJackOptions, Table, turners_pile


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


def briefing(options: SlapJackOptions) -> str:
    snap, chances = "snap" in options.table_fields(), ", then ".join(f"{each:.0%}" for each in options.clarity)
    own_rules = (
        [
            "Each player turns cards onto their own face-up pile",
            "A snap is right if the open card has the rank of the top card of another pile, and wins those piles",
            "A player who needs a card and has an empty pack shuffles their pile. One with no cards at all is out",
            "If no two players own cards of one rank, the game ends and most cards wins",
        ]
        if snap
        else [
            "Cards are turned onto one pile in the centre. A slap is right on a jack, and it wins the pile",
            "With no cards you may still slap. You are then out if you slap wrongly, or still have none after a jack",
        ]
    )
    return sentences(
        [
            "The whole pack is dealt face down, and nobody sees their own cards. Each player in turn turns one up",
            f"The card stays open for {plural(len(options.clarity), 'tick')}, and on each you get a private glimpse",
            f"A glimpse is of its true rank with a chance of {chances}. Otherwise it is of a random rank",
            f"On each tick, everyone at the same time either waits or claims, with a {'snap' if snap else 'slap'}",
            "The first claim closes the card, and everyone then sees it. Several right claims are settled by lot",
            *own_rules,
            "A wrong claim costs a card to every other player who is still in. The last one in wins",
        ]
    )
