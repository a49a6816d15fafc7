"""Donkey, Pig and Spoons: moves and positions, for people."""

from typing import Any

from parlour_envs.core.cards import RANKS, has, size
from parlour_envs.core.packs import RANK_LETTERS, RANK_PLURALS, STANDARD, a_rank
from parlour_envs.core.scene import Pile, Scene, Seat, Viewer, plural, sees, sentences
from parlour_envs.games.donkey.table import CLAIM, PIG_RULES, SPOONS_RULES, WATCH, DonkeyOptions, Table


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


def briefing(options: DonkeyOptions) -> str:
    fields, losses = options.table_fields(), plural(options.losses, "deal")
    pack = f"the four cards of each rank from the {RANK_PLURALS[-options.num_players]} up"
    if spoons := fields.get("rules") == SPOONS_RULES:
        pack = plural(fields["packs"], "whole pack")
    line = [
        "Cards travel along a line that starts at the dealer and runs left",
        "The first in line draws a fifth card from the stock, and the last passes to a waste pile",
        "Only a player with five cards passes. With four, you can only watch or claim",
    ]
    return sentences(
        [
            f"Each player is dealt four cards, from {pack}. Collect four of a rank, and do not be the last to claim",
            "On each tick, everyone at the same time either passes a card of a chosen rank left, watches, or claims",
            "A watcher passes a random card. Whoever has claimed keeps their cards, and cards go past them",
            *line * spoons,
            "The first claim of a deal needs four of a rank, or a claimer loses the deal. After that, anyone may claim",
            "The last player who has not claimed loses the deal. A tie goes by lot, among any who have no set",
            "You cannot see others claim, but after each tick you may get a cue that someone has",
            f"You notice each claimer with a chance of {options.notice_watching:.0%} if you watched, "
            f"and {options.notice_passing:.0%} if you passed",
            "You always notice a claimer on your right as if you had watched" * (fields.get("rules") == PIG_RULES),
            f"A false cue comes with a chance of {options.false_alarm:.1%}",
            f"A deal with no loser after {plural(options.max_ticks, 'tick')} is thrown in",
            f"Whoever loses {losses} is out, and the last one in wins"
            if spoons
            else f"The first to lose {losses} loses the game, and the others win",
        ]
    )
