"""Diamond Club: what a seat observes, and how to resample what it cannot see."""

from typing import Annotated

from parlour_envs.core.cards import (
    CARDS,
    RANKS,
    SUITS,
    cards_in,
    has,
    of_suit,
    only,
    ranks_in_suit,
    size,
    top,
    without_lowest,
)
from parlour_envs.core.hidden import NO_LIMIT, SLOTS, add_slots, deal_hidden
from parlour_envs.core.jit import rule
from parlour_envs.core.layout import Remembered, Seen
from parlour_envs.core.machine import count, highest, lowest, scratch, spread
from parlour_envs.core.records import Floats
from parlour_envs.core.table import left
from parlour_envs.games.diamondclub.rules import answers_to, playable, points
from parlour_envs.games.diamondclub.table import MOST_PLAYERS, MOST_POINTS, Table, still_in


class View:
    hand: Annotated[Floats, Seen("your cards", "card")]
    unseen: Annotated[Floats, Remembered("cards in the other hands", "card")]
    top: Annotated[Floats, Seen("the card to be followed", "card")]
    my_answers: Annotated[Floats, Seen("for each of your cards, your others that could follow it, over 26", "card")]
    their_answers: Annotated[
        Floats, Remembered("for each of your cards, unseen cards that could follow it, over 26", "card")
    ]
    lacks: Annotated[Floats, Remembered("unseen cards that an opponent is known not to hold", "opponent", "card")]
    my_suits: Annotated[Floats, Seen("your cards of each suit, over 13", "suit")]
    my_highest: Annotated[Floats, Seen("your highest rank in each suit plus one, over 13", "suit")]
    unseen_suits: Annotated[Floats, Remembered("unseen cards of each suit, over 13", "suit")]
    unseen_highest: Annotated[Floats, Remembered("the highest unseen rank in each suit plus one, over 13", "suit")]
    cards: Annotated[Floats, Seen("the size of each hand, over 52", "seat")]
    scores: Annotated[Floats, Seen("points taken, over 169", "seat")]
    still_in: Annotated[Floats, Seen("who is still in", "seat")]
    rivals: Annotated[float, Seen("how many others are still in, over 6")]
    best_score: Annotated[float, Seen("the score to beat among those who are out, over 169")]
    pile_points: Annotated[float, Seen("points in the pile, over 169")]
    hand_points: Annotated[float, Seen("points in your hand, over 169")]
    unseen_points: Annotated[float, Remembered("points in the other hands, over 169")]
    players: Annotated[float, Seen("players, over 7")]
    my_turn: Annotated[float, Seen("you are to move")]
    may_go_out: Annotated[float, Seen("the option")]
    low_wins: Annotated[float, Seen("the option")]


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
    view.hand_points = points(hand) / MOST_POINTS
    view.unseen_points = points(unseen) / MOST_POINTS
    view.players = table.players / MOST_PLAYERS
    view.my_turn = table.turn == seat
    view.may_go_out = table.may_go_out
    view.low_wins = table.low_wins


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
