"""Go Fish: what a seat observes, and how to resample what it cannot see."""

from typing import Annotated

from parlour_envs.core.cards import (
    RANKS,
    of_rank,
    of_ranks,
    only,
    push_all,
    ranks_in,
    size,
    write_rank_counts,
)
from parlour_envs.core.hidden import SLOTS, add_slots, deal_hidden
from parlour_envs.core.jit import rule
from parlour_envs.core.layout import Remembered, Seen
from parlour_envs.core.machine import count, scale, scratch, spread, wipe
from parlour_envs.core.records import Floats
from parlour_envs.core.table import by_lot, left, shuffle
from parlour_envs.games.gofish.table import MOST_PLAYERS, Table

MOST_IN_HAND = 39  # three of every rank


class View:
    hand: Annotated[Floats, Seen("your cards of each rank, over 4", "rank")]
    booked: Annotated[Floats, Seen("ranks that have been laid down", "rank")]
    unplaced: Annotated[Floats, Remembered("cards of the rank whose place you do not know, over 4", "rank")]
    my_shown: Annotated[Floats, Remembered("cards that everyone knows you hold, over 4", "rank")]
    my_might_be: Annotated[
        Floats, Remembered("your other cards that might be of the rank, to the others, over 39", "rank")
    ]
    shown: Annotated[Floats, Remembered("cards that an opponent is known to hold, over 4", "opponent", "rank")]
    might_be: Annotated[Floats, Remembered("their other cards that might be of the rank, over 39", "opponent", "rank")]
    cards: Annotated[Floats, Seen("the size of an opponent's hand, over 39", "opponent")]
    books: Annotated[Floats, Seen("an opponent's books, over 13", "opponent")]
    my_cards: Annotated[float, Seen("the size of your hand, over 39")]
    my_books: Annotated[float, Seen("your books, over 13")]
    stock: Annotated[float, Seen("cards in the stock, over 52")]
    last_turn: Annotated[float, Seen("the stock has no more cards than there are players")]
    last_draw: Annotated[Floats, Seen("who gets the stock's last card, if each turn from yours on draws one", "seat")]
    lead: Annotated[float, Seen("your books less the best opponent's, over 13", low=-1)]
    open_ranks: Annotated[float, Remembered("one over one more than your ranks that have unplaced cards")]
    players: Annotated[float, Seen("players, over 5")]
    my_turn: Annotated[float, Seen("you are to move")]
    ending: Annotated[Floats, Seen("the `ending` option", "ending")]
    again_on_asked: Annotated[float, Seen("the option")]
    again_on_book: Annotated[float, Seen("the option")]


@rule
def unseen_by(table: Table, seat: int) -> int:
    return table.pack & ~table.hands[seat] & ~of_ranks(table.booked)


@rule
def observe(table: Table, seat: int, view: View) -> None:
    write_rank_counts(view.hand, table.hands[seat])
    spread(view.booked, 0, table.booked, RANKS)
    write_rank_counts(view.my_shown, table.shown[seat])
    scale(view.my_might_be, table.might_be[seat], 1 / MOST_IN_HAND, RANKS)
    most_books = 0.0
    unplaced = unseen_by(table, seat)
    for opponent in range(table.players - 1):
        other = left(table, seat, opponent + 1)
        most_books = max(most_books, table.scores[other])
        write_rank_counts(view.shown[opponent], table.shown[other])
        scale(view.might_be[opponent], table.might_be[other], 1 / MOST_IN_HAND, RANKS)
        unplaced &= ~table.shown[other]
        view.cards[opponent] = count(table.hands[other]) * (1 / MOST_IN_HAND)
        view.books[opponent] = table.scores[other] * (1 / RANKS)
    view.my_cards = count(table.hands[seat]) * (1 / MOST_IN_HAND)
    view.my_books = table.scores[seat] * (1 / RANKS)
    view.stock = size(table.stock) * (1 / 52)
    view.last_turn = size(table.stock) <= table.players
    view.last_draw[(size(table.stock) + table.players - 1) % table.players] = 1
    view.lead = (table.scores[seat] - most_books) * (1 / RANKS)
    write_rank_counts(view.unplaced, unplaced)
    view.open_ranks = 1 / (1 + count(ranks_in(table.hands[seat]) & ranks_in(unplaced)))
    view.players = table.players * (1 / MOST_PLAYERS)
    view.my_turn = table.turn == seat
    view.ending[table.ending] = 1
    view.again_on_asked = table.again_on_asked
    view.again_on_book = table.again_on_book


@rule
def resample(table: Table, seat: int) -> None:
    slots = scratch(SLOTS)
    unseen = unseen_by(table, seat)
    for other in range(table.players):
        if other == seat:
            continue
        shown = 0
        cards = count(table.hands[other])
        for rank in range(RANKS):
            for _ in range(count(table.shown[other] & of_rank(rank))):
                shown |= only(by_lot(table, unseen & of_rank(rank) & ~shown))
        table.hands[other] = table.shown[other] = shown
        unseen &= ~shown
        for age in range(cards - count(shown)):
            ranks = 0
            for rank in range(RANKS):
                ranks |= int(table.might_be[other, rank] > age) << rank
            add_slots(slots, other, of_ranks(ranks), 1)
    wipe(table.stock)
    push_all(table.stock, deal_hidden(table, slots, unseen, table.hands, 3))
    shuffle(table, table.stock)
