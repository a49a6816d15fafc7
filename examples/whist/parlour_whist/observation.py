"""What a seat knows: its observation, and the deals that agree with what it has seen."""

from typing import Annotated

from parlour_envs import core

from .rules import HIGHEST_TARGET, PLAYERS, TRICKS, Table, beats, suit_led, suit_of, tricks_of_side, winning_seat


class View:
    """Seats are listed as you, the opponent on your left, your partner, and the opponent on your right."""

    hand: Annotated[core.Floats, core.Seen("your cards", "card")]
    trick: Annotated[core.Floats, core.Seen("the cards in this trick", "card")]
    beating: Annotated[core.Floats, core.Seen("your cards that beat the best card in this trick", "card")]
    trumps: Annotated[core.Floats, core.Seen("the suit of trumps", "suit")]
    led: Annotated[core.Floats, core.Seen("the suit that was led", "suit")]
    lengths: Annotated[core.Floats, core.Seen("your cards in each suit, over 13", "suit")]
    leader: Annotated[core.Floats, core.Seen("who leads to this trick", "seat")]
    winning: Annotated[core.Floats, core.Seen("who is winning this trick", "seat")]
    trump_wins: Annotated[float, core.Seen("the best card in this trick is a trump")]
    dealer: Annotated[core.Floats, core.Seen("who dealt", "seat")]
    tricks: Annotated[core.Floats, core.Seen("the tricks of your side and of the other side, over 13", "side")]
    needed: Annotated[core.Floats, core.Seen("the points that each side needs to win, over 7", "side")]
    turned: Annotated[core.Floats, core.Seen("the turned card, while the dealer holds it", "card")]
    outstanding: Annotated[core.Floats, core.Remembered("the cards that the other players hold between them", "card")]
    higher: Annotated[core.Floats, core.Remembered("the outstanding cards above each of yours, over 12", "card")]
    masters: Annotated[core.Floats, core.Remembered("your cards with no outstanding card above them", "card")]
    above_best: Annotated[float, core.Remembered("the outstanding cards above the best card in this trick, over 12")]
    remaining: Annotated[core.Floats, core.Remembered("the outstanding cards in each suit, over 13", "suit")]
    voids: Annotated[core.Floats, core.Remembered("the suits that each seat has failed to follow", "seat", "suit")]


# `items` lets our network judge every card with the same weights, from the fields about that card and its suit.
LAYOUT = core.Layout(
    View,
    {"card": core.CARDS, "suit": core.SUITS, "seat": PLAYERS, "side": 2},
    items=core.Items(
        axes=("card",),
        actions=(0,),
        in_play=("hand",),
        traits=[[card % core.RANKS / (core.RANKS - 1)] for card in range(core.CARDS)],
        along={"suit": [card // core.RANKS for card in range(core.CARDS)]},
    ),
    skip_axes=("card",),
)


@core.rule
def outstanding_cards(table: Table, seat: int) -> int:
    """The cards that are not in the seat's hand, and that have not been played."""
    cards = core.ALL_CARDS & ~table.hands[seat]
    for other in range(PLAYERS):
        cards &= ~table.played[other]
    return cards


@core.rule
def turned_in_hand(table: Table) -> int:
    """The turned card as a set, which is empty once the dealer has played that card."""
    return core.only(table.turned) & ~table.played[table.dealer]


@core.rule
def count_above(card: int, cards: int) -> int:
    """How many of `cards` are higher cards of the same suit as `card`."""
    return core.count((cards & core.of_suit(suit_of(card))) >> (card + 1))


def observe(table: Table, seat: int, view: View) -> None:
    hand = table.hands[seat]
    outstanding = outstanding_cards(table, seat)
    core.spread(view.hand, 0, hand, core.CARDS)
    core.spread(view.outstanding, 0, outstanding, core.CARDS)
    core.spread(view.turned, 0, turned_in_hand(table), core.CARDS)
    view.trumps[suit_of(table.turned)] = 1
    view.dealer[core.places_left(table, seat, table.dealer)] = 1
    view.leader[core.places_left(table, seat, table.leader)] = 1

    for side in range(2):
        member = core.left(table, seat, side)
        view.tricks[side] = tricks_of_side(table, member) / TRICKS
        view.needed[side] = max(table.target - table.scores[member], 0) / HIGHEST_TARGET

    for suit in range(core.SUITS):
        cards = core.of_suit(suit)
        view.led[suit] = cards == suit_led(table)
        view.lengths[suit] = core.count(hand & cards) / core.RANKS
        view.remaining[suit] = core.count(outstanding & cards) / core.RANKS
        for places in range(PLAYERS):
            view.voids[places, suit] = (table.lacks[core.left(table, seat, places)] & cards) != 0

    for index in range(core.count(hand)):
        card = core.nth(hand, index)
        higher = count_above(card, outstanding)
        view.higher[card] = higher / (core.RANKS - 1)
        view.masters[card] = higher == 0

    if suit_led(table):
        observe_trick(table, seat, view)


@core.rule
def observe_trick(table: Table, seat: int, view: View) -> None:
    for other in range(PLAYERS):
        if table.trick[other]:
            view.trick[core.lowest(table.trick[other])] = 1
    winner = winning_seat(table)
    view.winning[core.places_left(table, seat, winner)] = 1
    best = core.lowest(table.trick[winner])
    view.trump_wins = suit_of(best) == suit_of(table.turned)
    view.above_best = count_above(best, outstanding_cards(table, seat)) / (core.RANKS - 1)
    for card in range(core.CARDS):
        view.beating[card] = core.has(table.hands[seat], card) and beats(table, card, best)


def resample(table: Table, seat: int) -> None:
    """Deal the other three hands again, so that every deal that agrees with what the seat knows is equally likely."""
    hidden = outstanding_cards(table, seat) & ~turned_in_hand(table)
    sizes = core.scratch(PLAYERS)
    choices = core.scratch(PLAYERS)
    for other in range(PLAYERS):
        if other != seat:
            table.hands[other] = turned_in_hand(table) if other == table.dealer else 0
            sizes[other] = TRICKS - core.count(table.played[other]) - core.count(table.hands[other])
            choices[other] = hidden & ~table.lacks[other]
    core.deal_uniformly(table, hidden, sizes, choices, table.hands)
