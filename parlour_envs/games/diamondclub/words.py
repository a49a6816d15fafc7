"""Diamond Club: moves and positions, for people."""

from typing import Any

from parlour_envs.core.cards import RANKS, cards_in, has
from parlour_envs.core.packs import RANK_PLURALS, STANDARD, card_words
from parlour_envs.core.scene import Pile, Scene, Seat, Viewer, hand_pile, listed, plural, sentences
from parlour_envs.games.diamondclub.rules import points
from parlour_envs.games.diamondclub.table import GO_OUT, Options, Table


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


def briefing(options: Options) -> str:
    removed = listed(map(card_words, options.removed))
    return sentences(
        [
            f"The pack runs from the twos up to the {RANK_PLURALS[options.ranks - 1]}" * (options.ranks < RANKS),
            "The whole pack is dealt evenly" + f", without the {removed}" * bool(removed),
            "The two of diamonds is led, and play goes left. Aces are high",
            "Play any card of the last card's suit, or a strictly higher card of the next suit",
            "Suits go from diamonds to clubs, hearts, spades, and round to diamonds",
            "You must follow suit if you can. If you cannot, you may choose to go out" * options.may_go_out,
            "If you have no card to play, you go out",
            "Whoever goes out takes the pile, and their hand is shuffled and dealt to those still in",
            "The next player then leads any card",
            "The last one in takes their own hand, and the hand of the player who has just gone out",
            "Each diamond taken counts 10 points, and any other card 1",
            f"The {'lowest' if options.low_wins else 'highest'} score wins",
        ]
    )
