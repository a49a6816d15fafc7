"""Diamond Club: follow suit or climb into the next, and take the pile when you cannot."""

from dataclasses import dataclass
from typing import Annotated, Any

from parlour_envs.core.cards import (
    ALL_RANKS,
    CARDS,
    CLUBS,
    DIAMONDS,
    HEARTS,
    RANKS,
    SPADES,
    SUITS,
    cards_in,
    has,
    of_suit,
    only,
    push,
    ranks_in_suit,
    size,
    top,
    without_lowest,
)
from parlour_envs.core.game import Game
from parlour_envs.core.hidden import NO_LIMIT, SLOTS, add_slots, deal_hidden
from parlour_envs.core.jit import rule
from parlour_envs.core.layout import Items, Layout, Seen
from parlour_envs.core.machine import count, highest, lowest, scratch, spread, wipe
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.packs import STANDARD, members
from parlour_envs.core.records import CardSet, Floats, SeatCards, SeatSet, Stack
from parlour_envs.core.scene import Pile, Scene, Seat, Viewer, hand_pile, player, plural, sentences
from parlour_envs.core.table import (
    ENDED,
    NOBODY,
    PLAYING,
    BaseTable,
    best_score_wins,
    by_lot,
    deal_out,
    everyone,
    left,
    next_among,
    shuffle_pack,
)

MOST_PLAYERS = 7
GO_OUT = CARDS
TWO_OF_DIAMONDS = RANKS * DIAMONDS
MOST_POINTS = 169
REMOVED = {3: ["2S"], 5: ["2S", "2H"], 6: ["2S", "2H", "2C", "3S"], 7: ["2S", "2H", "2C"]}
NEXT_SUIT = (HEARTS, CLUBS, SPADES, DIAMONDS)  # after clubs, diamonds, hearts and spades


@dataclass(frozen=True)
class Options(BaseOptions):
    num_players: int = player_count(4, 2, MOST_PLAYERS)
    may_go_out: bool = option(False, "you must follow suit, and may go out if you cannot")
    low_wins: bool = option(False, "the lowest score wins")

    def pack(self) -> int:
        return super().pack() & ~STANDARD.set_of(REMOVED.get(self.num_players, []))

    def step_limit(self) -> int:
        return CARDS + MOST_PLAYERS

    def score_span(self) -> float:
        return MOST_POINTS

    def table_fields(self) -> dict[str, Any]:
        return {"score_sign": -1 if self.low_wins else 1}


class Table(BaseTable):
    SEATS = MOST_PLAYERS

    hands: SeatCards
    pile: Stack
    played: CardSet
    out: SeatSet
    lacks: SeatCards  # what everyone knows is not in each hand
    may_go_out: bool
    low_wins: bool
    last_seat: int
    last_action: int
    last_exits: int


class View:
    hand: Annotated[Floats, Seen("your cards", "card")]
    unseen: Annotated[Floats, Seen("cards in the other hands", "card")]
    top: Annotated[Floats, Seen("the card to be followed", "card")]
    my_answers: Annotated[Floats, Seen("for each of your cards, your others that could follow it, over 26", "card")]
    their_answers: Annotated[Floats, Seen("for each of your cards, unseen cards that could follow it, over 26", "card")]
    lacks: Annotated[Floats, Seen("unseen cards that an opponent is known not to hold", "opponent", "card")]
    my_suits: Annotated[Floats, Seen("your cards of each suit, over 13", "suit")]
    my_highest: Annotated[Floats, Seen("your highest rank in each suit plus one, over 13", "suit")]
    unseen_suits: Annotated[Floats, Seen("unseen cards of each suit, over 13", "suit")]
    unseen_highest: Annotated[Floats, Seen("the highest unseen rank in each suit plus one, over 13", "suit")]
    cards: Annotated[Floats, Seen("the size of each hand, over 52", "seat")]
    scores: Annotated[Floats, Seen("points taken, over 169", "seat")]
    still_in: Annotated[Floats, Seen("who is still in", "seat")]
    rivals: Annotated[float, Seen("how many others are still in, over 6")]
    best_score: Annotated[float, Seen("the score to beat among those who are out, over 169")]
    pile_points: Annotated[float, Seen("points in the pile, over 169")]
    hand_points: Annotated[float, Seen("points in your hand, over 169")]
    unseen_points: Annotated[float, Seen("points in the other hands, over 169")]
    players: Annotated[float, Seen("players, over 7")]
    my_turn: Annotated[float, Seen("you are to move")]
    may_go_out: Annotated[float, Seen("the option")]
    low_wins: Annotated[float, Seen("the option")]


@rule
def points(cards: int) -> int:
    return count(cards) + 9 * count(cards & of_suit(DIAMONDS))


@rule
def answers_to(card: int) -> int:
    """Any card of the same suit, or a higher one of the next."""
    higher = (ALL_RANKS << (card % RANKS + 1)) & ALL_RANKS
    return of_suit(card // RANKS) | higher << RANKS * NEXT_SUIT[card // RANKS]


@rule
def playable(table: Table) -> int:
    """The cards that could be played now, whoever holds them."""
    if size(table.pile):
        return answers_to(top(table.pile))
    return table.pack if table.played else only(TWO_OF_DIAMONDS)


@rule
def still_in(table: Table) -> int:
    return everyone(table) & ~table.out


@rule
def go_out(table: Table) -> None:
    seat = table.turn
    table.scores[seat] += points(cards_in(table.pile))
    wipe(table.pile)
    table.out |= only(seat)
    table.last_exits |= only(seat)
    hand, table.hands[seat] = table.hands[seat], 0
    table.turn = next_among(table, seat, still_in(table))
    if count(still_in(table)) == 1:
        table.scores[table.turn] += points(hand | table.hands[table.turn])
        table.played, table.hands[table.turn], table.status = table.pack, 0, ENDED
        return
    receiver = seat
    while hand:
        card, receiver = by_lot(table, hand), next_among(table, receiver, still_in(table))
        hand &= ~only(card)
        table.hands[receiver] |= only(card)
        table.lacks[receiver] &= table.lacks[seat]


@rule
def start(table: Table) -> None:
    shuffle_pack(table)
    deal_out(table, table.hands, size(table.stock))
    while not has(table.hands[table.turn], TWO_OF_DIAMONDS):
        table.turn += 1
    table.last_seat = NOBODY


@rule
def legal(table: Table) -> None:
    cards = table.hands[table.turn] & playable(table)
    if table.may_go_out and size(table.pile):
        cards = cards & of_suit(top(table.pile) // RANKS) or cards | only(GO_OUT)
    table.legal[0] = cards


@rule
def apply(table: Table, action: int) -> None:
    seat = table.turn
    table.last_seat, table.last_action, table.last_exits = seat, action, 0
    if table.may_go_out and size(table.pile) and action // RANKS != top(table.pile) // RANKS:
        table.lacks[seat] |= of_suit(top(table.pile) // RANKS)
    leaving = action == GO_OUT
    if not leaving:
        table.hands[seat] &= ~only(action)
        table.played |= only(action)
        push(table.pile, action)
        table.turn = next_among(table, seat, still_in(table))
    while table.status == PLAYING and (leaving or not table.hands[table.turn] & playable(table)):
        if not leaving:
            table.lacks[table.turn] |= playable(table)
        go_out(table)
        leaving = False


@rule
def observe(table: Table, seat: int, view: View) -> None:
    hand = cards = table.hands[seat]
    unseen = table.pack & ~table.played & ~hand
    spread(view.hand, 0, hand, CARDS)
    spread(view.unseen, 0, unseen, CARDS)
    if size(table.pile):
        view.top[top(table.pile)] = 1
    while cards:
        card = lowest(cards)
        view.my_answers[card] = (count(hand & answers_to(card)) - 1) * (1 / 26)
        view.their_answers[card] = count(unseen & answers_to(card)) * (1 / 26)
        cards = without_lowest(cards)
    for suit in range(SUITS):
        view.my_suits[suit] = count(hand & of_suit(suit)) * (1 / RANKS)
        view.my_highest[suit] = (highest(ranks_in_suit(hand, suit)) + 1) * (1 / RANKS)
        view.unseen_suits[suit] = count(unseen & of_suit(suit)) * (1 / RANKS)
        view.unseen_highest[suit] = (highest(ranks_in_suit(unseen, suit)) + 1) * (1 / RANKS)
    best = MOST_POINTS if table.low_wins else 0.0
    for places in range(table.players):
        other = left(table, seat, places)
        view.cards[places] = count(table.hands[other]) * (1 / CARDS)
        view.scores[places] = table.scores[other] / MOST_POINTS
        view.still_in[places] = not has(table.out, other)
        if has(table.out, other):
            best = min(best, table.scores[other]) if table.low_wins else max(best, table.scores[other])
        elif places:
            spread(view.lacks[places - 1], 0, table.lacks[other] & unseen, CARDS)
    view.rivals = count(still_in(table) & ~only(seat)) / (MOST_PLAYERS - 1)
    view.best_score = best / MOST_POINTS
    view.pile_points = points(cards_in(table.pile)) / MOST_POINTS
    view.hand_points, view.unseen_points = points(hand) / MOST_POINTS, points(unseen) / MOST_POINTS
    view.players = table.players / MOST_PLAYERS
    view.my_turn = table.turn == seat
    view.may_go_out, view.low_wins = table.may_go_out, table.low_wins


@rule
def resample(table: Table, seat: int) -> None:
    slots = scratch(SLOTS)
    for other in range(table.players):
        if other != seat and table.hands[other]:
            can_play = other == table.turn  # or else the mover would have gone out
            add_slots(slots, other, playable(table) & ~table.lacks[other], int(can_play))
            add_slots(slots, other, ~table.lacks[other], count(table.hands[other]) - can_play)
            table.hands[other] = 0
    deal_hidden(table, slots, table.pack & ~table.played & ~table.hands[seat], table.hands, NO_LIMIT)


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


def last_move(table: Table) -> str:
    if table.last_seat == NOBODY:
        return ""
    play = "" if table.last_action == GO_OUT else f"{player(table.last_seat)} plays {STANDARD.names[table.last_action]}"
    exits = [
        f"{player(seat)} goes out with {plural(table.scores[seat], 'point')}" for seat in members(table.last_exits)
    ]
    return sentences([play, *exits])


def scene(table: Table, viewer: Viewer) -> Scene:
    seats = []
    for seat in range(table.players):
        notes = [plural(table.scores[seat], "point")] + ["out"] * bool(has(table.out, seat))
        seats.append(Seat([hand_pile(table.hands[seat], seat, viewer, "card", by_suit=True)], notes))
    pile = Pile(f"pile: {plural(points(cards_in(table.pile)), 'point')}", STANDARD.stacked(table.pile)[::-1])
    return Scene(seats, [pile], last_move(table), "Suits climb from diamonds to clubs, hearts and spades.")


DIAMONDCLUB = Game(
    name="diamondclub",
    title="Diamond Club",
    options=Options,
    table=Table,
    layout=Layout(
        View,
        {"card": CARDS, "suit": SUITS, "seat": MOST_PLAYERS, "opponent": MOST_PLAYERS - 1},
        Items(
            ("card",),
            actions=(0,),
            in_play=("hand",),
            traits=[[card % RANKS / 12, *(card // RANKS == suit for suit in range(SUITS))] for card in range(CARDS)],
        ),
    ),
    actions=GO_OUT + 1,
    row=GO_OUT + 1,
    start=start,
    legal=legal,
    apply=apply,
    observe=observe,
    resample=resample,
    standing=best_score_wins,
    position=position,
    action_name=action_name,
    gesture=gesture,
    scene=scene,
)
