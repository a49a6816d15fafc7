"""Tuxedo: moves and positions, for people."""

from typing import Any

from parlour_envs.core.cards import NO_CARD, has, only, size
from parlour_envs.core.machine import count
from parlour_envs.core.packs import ROOK, members
from parlour_envs.core.scene import Pile, Scene, Seat, Viewer, face_down, hand_pile, plural, sees, sentences
from parlour_envs.games.tuxedo.phrases import MOST_LISTED
from parlour_envs.games.tuxedo.piles import worth_of
from parlour_envs.games.tuxedo.table import CALL_ORANGE, CALLING, CARDS, FINISH, PICK, SAY, Options, Table

LISTING = f"Up to {MOST_LISTED} captures are listed for each card, and you may name any other in the same way"


def pile_names(table: Table, top: int) -> list[str]:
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
    making = table.picked | only(table.playing) if table.playing != NO_CARD and sees(viewer, table.turn) else 0
    seats = []
    for seat in range(table.players):
        hand = hand_pile(table.hands[seat], seat, viewer, "card", ROOK)
        hand.marked = ROOK.named(making & table.hands[seat])
        seats.append(Seat([hand], [plural(table.scores[seat], "point"), f"{count(table.captured[seat])} captured"]))
    centre = [face_down("stock", size(table.stock))]
    for top in sorted(members(table.loose | table.builds), key=lambda top: worth_of(table, top)):
        label = f"build of {worth_of(table, top)}" if has(table.builds, top) else ""
        names = pile_names(table, top)[::-1]
        centre.append(Pile(label, names, target=f"card:{names[-1]}", marked=names if has(making, top) else ()))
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
            * options.call_orange,
            "Emptying the centre is a sweep, which scores 10 with four or more cards taken, and otherwise 5",
            "When the deal's cards run out, most cards captured scores 15, or 5 each in a tie",
            f"After a deal, a single highest total of {options.target} or more wins",
            f"After {plural(options.deals, 'deal')}, the highest total wins anyway" if options.deals else "",
        ]
    )
