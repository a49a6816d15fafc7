"""Slap Jack and Snap: at the browser table."""

import dataclasses

from parlour_envs.core.cards import NO_CARD, RANKS, size, top
from parlour_envs.core.hosting import Event, Gains, Host, Scoring, Wording
from parlour_envs.core.packs import a_rank
from parlour_envs.core.scene import Pile, Scene, Viewer, player
from parlour_envs.games.slapjack.table import WAIT, Table


def dress(table: Table, viewer: Viewer, scene: Scene) -> None:
    for place in scene.seats:
        place.notes = place.notes[:1]
    scene.note = "" if table.open_card == NO_CARD else f"Turned by {player(table.turn)}"
    if table.open_card != NO_CARD and viewer is not None:
        clarity, glimpse = table.clarity[table.tick], scene.centre[-1]
        glimpse.label = "seen clearly" if clarity == 1 else f"a glimpse, {clarity:.0%} clear"
        glimpse.cards = [f"{glimpse.cards[0]}"[0] + ("!" if clarity == 1 else "?")]


def enact(scene: Scene, event: Event) -> bool:
    """A card that is claimed is seen for what it is."""
    if is_claimed := event["kind"] == "close" and bool(event["claimers"]):
        scene.centre[-1] = Pile("the card", [event["card"]])
    return is_claimed


def dealt(event: Event, before: Table, after: Table) -> Gains:
    """Nobody held a card before, and in Slap Jack one has since been turned."""
    return {seat: after.scores[seat] + (seat == after.turn and not after.snap) for seat in range(after.players)}


def won(event: Event, before: Table, after: Table) -> Gains:
    """In Snap a face-up pile belongs to its player until it is won."""
    gains = dict.fromkeys(range(before.players), 0)
    for seat, pile in enumerate(before.piles[: before.players * before.snap]):
        if seat == before.turn or (size(pile) and top(pile) % RANKS == before.open_card % RANKS):
            gains[seat] -= int(size(pile)) + int(seat == before.turn)
    gains[event["seat"]] += event["count"]
    return gains


def clicks(table: Table, seat: int, action: int) -> tuple[str, ...]:
    return ("say:Wait" if action == WAIT else "say:Snap!" if table.snap else "say:Slap!",)


def prompt(table: Table, seat: int, picks: tuple[str, ...]) -> str:
    seen = "It is" if table.clarity[table.tick] == 1 else "It may be"
    wanted = "Snap if it matches another pile." if table.snap else "Slap if it is a jack."
    return f"{seen} {a_rank(table.glimpses[seat, table.tick])}. {wanted}"


def because(table: Table) -> str:
    if table.eliminated.bit_count() == table.players - 1:
        return "The last one in wins."
    return "No two players hold cards of one rank, so most cards wins."


_CLARITY = Wording("How clear each look at a card is, from 0 to 1", example="[0.35, 1]")
SLAPJACK_HOST = Host(
    line="Slap the jacks: on a blurred glimpse, or once you are sure and may be too late.",
    emblem=("4C", "JH"),
    goal="Be the last one in, by slapping jacks to win the pile.",
    how="Cards are turned on a clock, which you can set or pause. You see each as a glimpse that may be wrong, and "
    "then clearly. Press Slap, or the space bar, when you think it is a jack. Doing nothing is waiting.",
    options={"clarity": _CLARITY},
    dress=dress,
    enact=enact,
    quiet=lambda event: event["kind"] == "glimpse",
    scoring={
        "deal": Scoring("Dealt", dealt),
        "redeal": Scoring("Dealt", dealt),
        "turn": Scoring("Turned", lambda event, _, after: {event["seat"]: 0 if after.snap else -1}),
        "win": Scoring("Piles", won),
        "fine": Scoring("Fines", lambda event, *_: {event["seat"]: -1, event["taker"]: 1}),
    },
    unit=lambda options: "card",
    because=because,
    clicks=clicks,
    prompt=prompt,
    idle=WAIT,
    tick=0.9,
)
SNAP_HOST = dataclasses.replace(
    SLAPJACK_HOST,
    line="Be first to see that the new card matches a pile, and pay if you are wrong.",
    emblem=("6S", "6D"),
    goal="Be the last one in, by calling Snap on matching cards to win their piles.",
    how=SLAPJACK_HOST.how.replace("Press Slap", "Press Snap").replace("is a jack", "matches another player's pile"),
)
