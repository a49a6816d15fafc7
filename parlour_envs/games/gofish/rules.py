"""Go Fish: the options, the table and the rules."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import (
    ALL_RANKS,
    RANKS,
    books_in,
    of_rank,
    only,
    pop,
    ranks_in,
    size,
)
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import add_to_each, close_gap, count, lowest
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.records import (
    Bookkeeping,
    BookkeepingFlag,
    Bytes,
    Doubles,
    RankSet,
    SeatCards,
    SeatRanks,
    Stored,
)
from parlour_envs.core.table import (
    ENDED,
    NOBODY,
    BaseTable,
    best_score_wins,
    deal_out,
    declare_winners,
    holding_cards,
    left,
    shuffle_pack,
)

ENDINGS = ("first_out", "stock_out", "all_books")
FIRST_OUT, STOCK_OUT, ALL_BOOKS = range(3)
MOST_PLAYERS = 5
PADDED_RANKS = 16  # a whole register, so that all of them change in one instruction


@dataclass(frozen=True)
class Options(BaseOptions):
    num_players: int = player_count(3, 2, MOST_PLAYERS)
    ending: str = option("first_out", "when the game ends", choices=ENDINGS)
    again_on_asked: bool = option(False, "go again when you draw the rank that you asked for")
    again_on_book: bool = option(False, "go again when you draw another rank and it makes a book")

    def step_limit(self) -> int:
        # With no stock, `all_books` lets players miss for ever. Otherwise each step draws or joins cards.
        return 3000 if self.ending == "all_books" else 500

    def score_span(self) -> float:
        return RANKS

    def table_fields(self) -> dict[str, Any]:
        return {"ending": ENDINGS.index(self.ending)}


class Table(BaseTable):
    SEATS = MOST_PLAYERS

    hands: SeatCards
    booked: RankSet
    books: SeatRanks
    went_out: int
    ending: int
    again_on_asked: bool
    again_on_book: bool
    # What everyone knows of each hand. Only the ranks of `shown` are known, never its suits. `might_be` is how
    # many of the other cards might be of each rank: those are always the ones that the seat drew last.
    shown: SeatCards
    might_be: Annotated[Bytes, Stored(np.int8, (MOST_PLAYERS, PADDED_RANKS))]
    last_asker: Bookkeeping
    last_asked: Bookkeeping
    last_rank: Bookkeeping
    last_handed: Bookkeeping
    last_drew: BookkeepingFlag
    last_lucky: BookkeepingFlag
    last_book: Bookkeeping


@rule
def decode_ask(table: Table, action: int) -> tuple[int, int]:
    return left(table, table.turn, 1 + action // RANKS), action % RANKS


@rule
def show(table: Table, seat: int, rank: int, cards: int) -> None:
    """Everyone learns that these cards of a hand, which may be none, are of this rank."""
    learnt = count(cards & ~table.shown[seat])
    table.shown[seat] |= cards
    close_gap(table.might_be[seat], table.might_be[seat, rank] - learnt, learnt, PADDED_RANKS)


@rule
def give_up(table: Table, seat: int, rank: int) -> int:
    """Take all of a rank out of a hand, in the sight of everyone."""
    cards = table.hands[seat] & of_rank(rank)
    show(table, seat, rank, cards)
    table.hands[seat] &= ~cards
    table.shown[seat] &= ~cards
    table.might_be[seat, rank] = 0
    return cards


@rule
def lay_books(table: Table, seat: int) -> None:
    while books_in(table.hands[seat]):
        rank = table.last_book = lowest(books_in(table.hands[seat]))
        give_up(table, seat, rank)
        table.booked |= only(rank)
        table.books[seat] |= only(rank)
        table.scores[seat] += 1


@rule
def draw(table: Table, seat: int, shown_if: int) -> int:
    """Draw a card and return its rank. It is seen if it makes a book, or if its rank is `shown_if`."""
    card = pop(table.stock)
    table.hands[seat] |= only(card)
    if card % RANKS == shown_if or books_in(table.hands[seat]):
        table.shown[seat] |= only(card)
    else:
        add_to_each(table.might_be[seat], 1, PADDED_RANKS)
    return card % RANKS


@rule
def go_fish(table: Table, asked_for: int) -> bool:
    """Draw after a miss, and say whether that keeps the turn."""
    if size(table.stock) == 0:
        return False
    drawn = draw(table, table.turn, asked_for if table.again_on_asked else -1)
    table.last_drew, table.last_lucky = True, table.again_on_asked and drawn == asked_for
    if drawn == asked_for:
        return table.again_on_asked
    return table.again_on_book and books_in(table.hands[table.turn]) != 0


@rule
def is_over(table: Table) -> bool:
    if table.ending == ALL_BOOKS:
        return table.booked == ALL_RANKS
    return table.went_out != NOBODY or size(table.stock) == 0


@rule
def find_asker(table: Table) -> None:
    """Move the turn on until it rests with a player who has cards and someone to ask, or the game ends."""
    while not is_over(table):
        if table.hands[table.turn] == 0 and size(table.stock):
            draw(table, table.turn, -1)
        elif table.hands[table.turn] and holding_cards(table, table.hands) != only(table.turn):
            return
        else:
            table.turn = left(table, table.turn, 1)
    table.status = ENDED


@rule
def start(table: Table) -> None:
    shuffle_pack(table)
    each = 7 if table.players == 2 else 5
    deal_out(table, table.hands, each * table.players)
    for seat in range(table.players):
        add_to_each(table.might_be[seat], each, PADDED_RANKS)
        lay_books(table, seat)
    table.went_out = table.last_asker = NOBODY


@rule
def legal(table: Table) -> None:
    ranks = ranks_in(table.hands[table.turn])
    for places in range(1, table.players):
        if table.hands[left(table, table.turn, places)]:
            table.legal[0] |= ranks << RANKS * (places - 1)


@rule
def apply(table: Table, action: int) -> None:
    asker = table.turn
    asked, rank = decode_ask(table, action)
    held = table.hands[asker] & of_rank(rank)
    show(table, asker, rank, (held & -held) * (table.shown[asker] & held == 0))
    handed = give_up(table, asked, rank)
    table.last_asker, table.last_asked, table.last_rank, table.last_handed = asker, asked, rank, count(handed)
    table.last_drew, table.last_lucky, table.last_book = False, False, -1
    table.hands[asker] |= handed
    table.shown[asker] |= handed
    goes_again = handed != 0 or go_fish(table, rank)
    lay_books(table, asker)
    if table.ending == FIRST_OUT and table.hands[asker] == 0:
        table.went_out = asker
    if not goes_again:
        table.turn = left(table, asker, 1)
    find_asker(table)


@rule
def standing(table: Table, payoffs: Doubles) -> None:
    if table.went_out == NOBODY:
        best_score_wins(table, payoffs)
    else:
        declare_winners(table, only(table.went_out), payoffs)
