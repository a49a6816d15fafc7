"""Authors: the rules, and then the events that they tell to the players."""

from typing import Any

from parlour_envs.core.cards import CARDS, books_in, has, of_rank, only, size
from parlour_envs.core.events import Events, tell
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import lowest
from parlour_envs.core.records import Doubles
from parlour_envs.core.table import (
    ENDED,
    best_score_wins,
    deal_out,
    holding_cards,
    left,
    next_among,
    pay_scores,
    shuffle_pack,
)
from parlour_envs.games.authors.table import Table, in_play, note_ask, note_book, note_foul, note_handed, proper_asks


@rule
def start(table: Table) -> None:
    shuffle_pack(table)
    tell(table, DEAL_EVENT, table.dealer, size(table.stock))
    deal_out(table, table.hands, size(table.stock))
    for seat in range(table.players):
        tell(table, HAND_EVENT, seat, table.hands[seat])
    for seat in range(table.players):
        lay_books(table, seat)
    pass_turn_from(table, 0)


@rule
def legal(table: Table) -> None:
    cards = in_play(table) if table.fouls else proper_asks(table.hands[table.turn])
    for places in range(1, table.players):
        if table.hands[left(table, table.turn, places)]:
            table.legal[places - 1] = cards


@rule
def apply(table: Table, action: int) -> None:
    asker = table.turn
    keeps_turn = False
    asked, card = decode_ask(table, action)
    if has(proper_asks(table.hands[asker]), card):
        keeps_turn = has(table.hands[asked], card)
        tell(table, HIT_EVENT if keeps_turn else MISS_EVENT, asker, asked, card)
        note_ask(table, asker, asked, card)
    else:
        tell(table, FOUL_EVENT, asker, asked, card)
        note_foul(table, asker, card)
        collect_from_others(table, asker, -1)
    if keeps_turn:
        hand_over(table, card, asked, asker)
        lay_books(table, asker)
    pass_turn_from(table, asker if keeps_turn else left(table, asker, 1))


@rule
def standing(table: Table, payoffs: Doubles) -> None:
    if table.stakes:
        pay_scores(table, payoffs)
    else:
        best_score_wins(table, payoffs)


@rule
def decode_ask(table: Table, action: int) -> tuple[int, int]:
    """The seat that an action asks, and the card that it asks for."""
    return left(table, table.turn, 1 + action // CARDS), action % CARDS


@rule
def collect_from_others(table: Table, seat: int, chips: int) -> None:
    for other in range(table.players):
        table.scores[other] -= chips
    table.scores[seat] += chips * table.players


@rule
def hand_over(table: Table, card: int, giver: int, taker: int) -> None:
    table.hands[giver] &= ~only(card)
    table.hands[taker] |= only(card)
    note_handed(table, card, giver, taker)


@rule
def lay_books(table: Table, seat: int) -> None:
    while books_in(table.hands[seat]):
        rank = lowest(books_in(table.hands[seat]))
        table.hands[seat] &= ~of_rank(rank)
        table.booked |= only(rank)
        table.books[seat] |= only(rank)
        if table.stakes:
            collect_from_others(table, seat, 1)
        else:
            table.scores[seat] += 1
        tell(table, BOOK_EVENT, seat, rank, table.players - 1 if table.stakes else 0)
        note_book(table, seat, rank)


@rule
def pass_turn_from(table: Table, seat: int) -> None:
    """Give the turn to this seat, or to the next seat that has cards. The game ends if no cards are left."""
    if in_play(table) == 0:
        table.status = ENDED
        tell(table, ALL_BOOKS_EVENT)
    else:
        table.turn = seat if table.hands[seat] else next_among(table, seat, holding_cards(table, table.hands))


# The events: each has a name, a sentence for people, and the details that `tell` must give, in order.

EVENTS = Events()
DEAL_EVENT = EVENTS.add("deal", "{seat:deals} all {count:card}", seat="seat", count="number")
HAND_EVENT = EVENTS.add("hand", "{seat:is} dealt {cards}", private=True, seat="seat", cards="cards")
_ASK: dict[str, Any] = {"seat": "seat", "asked": "seat", "card": "card"}
HIT_EVENT = EVENTS.add("hit", "{seat:asks} {asked} for {card}, and {seat:~gets} it", **_ASK)
MISS_EVENT = EVENTS.add("miss", "{seat:asks} {asked} for {card}, and {seat:~misses}", **_ASK)
FOUL_EVENT = EVENTS.add(
    "foul", "{seat:asks} {asked} for {card}, which is a foul, and {seat:~pays} each of the others a chip", **_ASK
)
BOOK_EVENT = EVENTS.add(
    "book",
    "{seat:lays} down a book of {rank}[, and {seat:~collects} {chips:chip}]",
    seat="seat",
    rank="rank",
    chips="number",
)
ALL_BOOKS_EVENT = EVENTS.add("all_books", "every book is made")
