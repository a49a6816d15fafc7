"""Tuxedo: what people and language models see and read. None of it is a rule."""

from typing import Any

from parlour_envs.core.cards import NO_CARD, has, only, size
from parlour_envs.core.hosting import Event, Host, earns, take_card
from parlour_envs.core.machine import count
from parlour_envs.core.packs import ROOK, card_words, members
from parlour_envs.core.scene import Pile, Scene, Seat, Token, Viewer, face_down, hand_pile, plural, sees, sentences
from parlour_envs.games.tuxedo.piles import value, worth_of
from parlour_envs.games.tuxedo.table import (
    BUILDING,
    CALL_ORANGE,
    CALLING,
    CAPTURING,
    CARDS,
    FINISH,
    PICK,
    SAY,
    Options,
    Table,
)
from parlour_envs.games.tuxedo.whole_moves import MOST_LISTED

LISTING = f"Up to {MOST_LISTED} captures are listed for each card, and you may name any other in the same way"


def pile_names(table: Table, top: int) -> list[str]:
    """The names of the cards in a pile, from its top card down."""
    cards = [top]
    while has(table.builds, top) and table.under[cards[-1]]:
        cards.append(int(table.under[cards[-1]]) - 1)
    return [ROOK.names[card] for card in cards]


def position(table: Table) -> dict[str, Any]:
    return {
        "hands": [ROOK.named(hand) for hand in table.hands],
        "stock": ROOK.stacked(table.stock),
        "centre": [pile_names(table, top) for top in members(table.loose | table.builds)],
        "captured": [ROOK.named(cards) for cards in table.captured[: table.players]],
    }


def action_name(table: Table, action: int) -> str:
    if action == FINISH:
        return "keep silent" if table.phase == CALLING else "finish the capture"
    if action == CALL_ORANGE:
        return "call orange"
    return f"{('capture with', 'build with', 'lay down', 'pick')[action // CARDS]} {ROOK.names[action % CARDS]}"


def gesture(table: Table, action: int) -> tuple[str, ...]:
    row, card = divmod(action, CARDS)
    if row == SAY:
        return (f"say:{action_name(table, action)}",)
    clicked = f"card:{ROOK.names[card]}"
    return (clicked,) if row == PICK else (clicked, f"say:{('capture', 'build', 'lay down')[row]}")


def scene(table: Table, viewer: Viewer) -> Scene:
    in_move = table.picked | only(table.playing) if table.playing != NO_CARD and sees(viewer, table.turn) else 0
    seats = []
    for seat in range(table.players):
        hand = hand_pile(table.hands[seat], seat, viewer, "card", ROOK)
        hand.marked = ROOK.named(in_move & table.hands[seat])
        seats.append(Seat([hand], [plural(table.scores[seat], "point"), f"{count(table.captured[seat])} captured"]))
    centre = [face_down("stock", size(table.stock))]
    for top in sorted(members(table.loose | table.builds), key=lambda top: worth_of(table, top)):
        label = f"build of {worth_of(table, top)}" if has(table.builds, top) else ""
        names = pile_names(table, top)[::-1]
        centre.append(Pile(label, names, target=f"card:{names[-1]}", marked=names if has(in_move, top) else ()))
    return Scene(seats, centre, note=f"Deal {table.deal + 1}, playing to {table.target}.")


def briefing(options: Options) -> str:
    counted = (
        "the cards taken and the card played" if options.orange_counts_played else "the cards taken from the centre"
    )
    return sentences(
        [
            "The pack has red, yellow, green and black cards, with values from 1 to 14",
            "Each player gets four cards, and four go face up to the centre. When hands are empty, more are dealt",
            "On your turn, play one card: capture, build, or lay it down in the centre",
            "A capture takes one or more groups, each worth exactly your card's value. A group is one pile, or several "
            "loose cards that add up to it. A build is never part of a sum",
            LISTING,
            "To build, put your card on one pile, so that the total is the value of another card in your hand",
            "Anyone may capture a build, or raise it",
            "You may always lay down"
            if options.free_lay
            else "You may lay down only if none of your cards can capture",
            "Each 5 that you capture, or capture with, scores 5 points",
            f"An orange scores 10, once in a capture: that is a red and a yellow card among {counted}",
            "It goes to whoever calls it: the capturer decides first, and then each player going left"
            if options.call_orange
            else "",
            "Emptying the centre is a sweep, which scores 10 with four or more cards taken, and otherwise 5",
            "When the deal's cards run out, most cards captured scores 15, or 5 each in a tie",
            f"After a deal, a single highest total of {options.target} or more wins",
            f"After {plural(options.deals, 'deal')}, the highest total wins anyway" if options.deals else "",
        ]
    )


# The rest is for the browser table. `Host` says when each function is called.


def dress(table: Table, viewer: Viewer, scene: Scene) -> None:
    for seat, place in enumerate(scene.seats):
        taken = int(count(table.captured[seat]))
        place.notes = [plural(table.scores[seat], "point")]
        place.tokens = [Token("book", str(taken), f"{plural(taken, 'card')} captured")] if taken > 0 else []
    scene.note = f"Deal {table.deal + 1} of {table.deals}" if table.deals else scene.note.rstrip(".")


def enact(scene: Scene, event: Event) -> bool:
    """A capturing card is first laid beside what it takes."""
    if event["kind"] in ("capture", "lay"):
        take_card(scene, event["seat"], event["card"])
        scene.centre.append(Pile("captures" if event["kind"] == "capture" else "", [event["card"]]))
    if event["kind"] == "left_over":
        for place in scene.seats:  # the score sheet has the new totals
            place.notes = []
            place.tokens = ()
        scene.centre[1:] = [pile for pile in scene.centre[1:] if set(pile.cards) <= set(event["cards"])]
    return event["kind"] == "capture"


def clicks(table: Table, seat: int, action: int) -> tuple[str, ...]:
    row, card = divmod(action, CARDS)
    if row == SAY and table.phase == CALLING:
        return ("say:Keep silent" if action == FINISH else "say:Call orange, for 10 points",)
    if row == SAY:
        return ("say:Finish the capture",)
    clicked = f"card:{ROOK.names[card]}"
    words = card_words(ROOK.names[card])
    if row == PICK:
        return (clicked,)
    return clicked, "say:" + (f"Capture with {words}", f"Build with {words}", f"Lay {words} down")[row]


def prompt(table: Table, seat: int, picks: tuple[str, ...]) -> str:
    if table.phase == CALLING:
        return "That capture made an orange. Whoever calls it first scores it."
    if table.phase == BUILDING:
        return f"Pick the pile to build on with your {card_words(ROOK.names[table.playing])}."
    if table.phase != CAPTURING:
        return (
            f"What will you do with the {card_words(picks[0].removeprefix('card:'))}?"
            if picks
            else "Pick a card of yours to play."
        )
    worth = int(value(table.playing))
    words = card_words(ROOK.names[table.playing])
    if not table.picked:
        return f"Pick what your {words} captures: piles that add up to {worth}."
    picked = [int(worth_of(table, top)) for top in members(table.picked)]
    running = " + ".join(map(str, picked))
    if len(picked) > 1:
        running += f" = {sum(picked)}"
    if table.need:
        return f"Picked: {running}. Pick {table.need} more, to make up a group of {worth}."
    return f"Picked: {running}. Pick another group of {worth}, or finish."


def why_not(table: Table, seat: int, name: str) -> str:
    card = ROOK.names.index(name)
    words = card_words(name)
    if table.phase == CALLING:
        return "First say whether you call the orange."
    if table.phase not in (BUILDING, CAPTURING):
        if has(table.hands[seat], card):
            return f"The {words} cannot capture or build, and you may not lay down while another card can capture."
        return "First pick a card from your own hand."
    if has(table.hands[seat], card) or has(table.picked, card):
        return "To choose again, take this move back."
    if table.phase == BUILDING:
        return f"That would make {worth_of(table, card) + value(table.playing)}, and you hold no card to capture it."
    if has(table.builds, card):
        return f"A build is taken alone, by a card of its own worth: {worth_of(table, card)}."
    return f"The {words} is in no group that makes {table.need or value(table.playing)}."


def because(table: Table) -> str:
    best = plural(table.scores.max(), "point")
    if table.scores.max() >= table.target:
        return f"The highest total wins once it reaches {table.target}, and that is {best}."
    return f"That was the last deal, and the highest total is {best}."


def browser_rules(options: Options) -> str:
    return briefing(options).replace(f"{LISTING}. ", "")


HOST = Host(
    line="Capture cards that add up to your own, for fives, oranges and sweeps.",
    emblem=("R4", "Y5", "G9"),
    goal="Score the most points, by capturing cards from the centre.",
    how="Pick a card in your hand, and say whether it captures, builds or is laid down. Then pick the piles that it "
    "takes. Until a capture is finished, you can take it back.",
    rules=browser_rules,
    options={
        "target": "Points to win",
        "deals": "Stop after this many deals",
        "free_lay": "You may lay down even when you could capture",
        "orange_counts_played": "The card that you play counts towards an orange",
        "call_orange": "An orange must be called",
    },
    lengths={"Short: one deal": {"deals": 1}, "Full: first to the target": {"deals": None}},
    dress=dress,
    enact=enact,
    quiet=lambda event: event["kind"] in ("begin", "pick", "total"),
    dealing="deal",
    scoring={
        "five": earns("Fives", "points"),
        "orange": earns("Oranges", "points"),
        "sweep": earns("Sweeps", "points"),
        "most_cards": earns("Most cards", "points"),
    },
    because=because,
    clicks=clicks,
    prompt=prompt,
    why_not=why_not,
    unfinished=lambda table: table.phase in (CAPTURING, BUILDING),
)
