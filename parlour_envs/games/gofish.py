"""Go Fish: ask for ranks, and collect books of four."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import (
    ALL_CARDS,
    ALL_RANKS,
    RANKS,
    books_in,
    of_rank,
    of_ranks,
    only,
    pop,
    push_all,
    ranks_in,
    size,
    write_rank_counts,
)
from parlour_envs.core.game import Game
from parlour_envs.core.hidden import SLOTS, add_slots, deal_hidden
from parlour_envs.core.jit import rule
from parlour_envs.core.layout import Items, Layout, Seen
from parlour_envs.core.machine import count, lowest, scale, scratch, spread, wipe
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.packs import RANK_LETTERS, RANK_PLURALS, STANDARD, members
from parlour_envs.core.records import Bytes, Doubles, Floats, RankSet, SeatCards, SeatRanks, Stored
from parlour_envs.core.scene import Scene, Seat, Viewer, face_down, hand_pile, player, plural, sentences
from parlour_envs.core.table import (
    ENDED,
    NOBODY,
    BaseTable,
    best_score_wins,
    by_lot,
    deal_out,
    declare_winners,
    holding_cards,
    left,
    shuffle,
    shuffle_pack,
)

ENDINGS = ("first_out", "stock_out", "all_books")
FIRST_OUT, STOCK_OUT, ALL_BOOKS = range(3)
MOST_PLAYERS = 5
PADDED_RANKS = 16  # a whole register, so that a loop over ranks is one instruction
MOST_IN_HAND = 39  # three of every rank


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
    last_asker: int
    last_asked: int
    last_rank: int
    last_handed: int
    last_drew: bool
    last_lucky: bool
    last_book: int


class View:
    hand: Annotated[Floats, Seen("your cards of each rank, over 4", "rank")]
    booked: Annotated[Floats, Seen("ranks that have been laid down", "rank")]
    unplaced: Annotated[Floats, Seen("cards of the rank whose place you do not know, over 4", "rank")]
    my_shown: Annotated[Floats, Seen("cards that everyone knows you hold, over 4", "rank")]
    my_might_be: Annotated[Floats, Seen("your other cards that might be of the rank, to the others, over 39", "rank")]
    shown: Annotated[Floats, Seen("cards that an opponent is known to hold, over 4", "opponent", "rank")]
    might_be: Annotated[Floats, Seen("their other cards that might be of the rank, over 39", "opponent", "rank")]
    cards: Annotated[Floats, Seen("the size of an opponent's hand, over 39", "opponent")]
    books: Annotated[Floats, Seen("an opponent's books, over 13", "opponent")]
    my_cards: Annotated[float, Seen("the size of your hand, over 39")]
    my_books: Annotated[float, Seen("your books, over 13")]
    stock: Annotated[float, Seen("cards in the stock, over 52")]
    last_turn: Annotated[float, Seen("the stock has no more cards than there are players")]
    last_draw: Annotated[Floats, Seen("who gets the stock's last card, if each turn from yours on draws one", "seat")]
    lead: Annotated[float, Seen("your books less the best opponent's, over 13", low=-1)]
    open_ranks: Annotated[float, Seen("one over one more than your ranks that have unplaced cards")]
    players: Annotated[float, Seen("players, over 5")]
    my_turn: Annotated[float, Seen("you are to move")]
    ending: Annotated[Floats, Seen("the `ending` option", "ending")]
    again_on_asked: Annotated[float, Seen("the option")]
    again_on_book: Annotated[float, Seen("the option")]


@rule
def decode_ask(table: Table, action: int) -> tuple[int, int]:
    return left(table, table.turn, 1 + action // RANKS), action % RANKS


@rule
def show(table: Table, seat: int, card: int) -> None:
    """Everyone learns the rank of one more card in this hand."""
    table.shown[seat] |= only(card)
    newest = table.might_be[seat, card % RANKS]
    for rank in range(PADDED_RANKS):
        table.might_be[seat, rank] -= table.might_be[seat, rank] >= newest


@rule
def give_up(table: Table, seat: int, rank: int) -> int:
    """Take all of a rank out of a hand, in the sight of everyone."""
    cards = table.hands[seat] & of_rank(rank)
    while cards & ~table.shown[seat]:
        show(table, seat, lowest(cards & ~table.shown[seat]))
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
        for rank in range(PADDED_RANKS):
            table.might_be[seat, rank] += 1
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
        for rank in range(PADDED_RANKS):
            table.might_be[seat, rank] = each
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
    if not table.shown[asker] & of_rank(rank):
        show(table, asker, lowest(table.hands[asker] & of_rank(rank)))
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


@rule
def unseen_by(table: Table, seat: int) -> int:
    return ALL_CARDS & ~table.hands[seat] & ~of_ranks(table.booked)


@rule
def observe(table: Table, seat: int, view: View) -> None:
    write_rank_counts(view.hand, table.hands[seat])
    spread(view.booked, 0, table.booked, RANKS)
    write_rank_counts(view.my_shown, table.shown[seat])
    scale(view.my_might_be, table.might_be[seat], 1 / MOST_IN_HAND, RANKS)
    most_books, unplaced = 0.0, unseen_by(table, seat)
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
    view.again_on_asked, view.again_on_book = table.again_on_asked, table.again_on_book


@rule
def resample(table: Table, seat: int) -> None:
    slots, unseen = scratch(SLOTS), unseen_by(table, seat)
    for other in range(table.players):
        if other == seat:
            continue
        shown, cards = 0, count(table.hands[other])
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


def position(table: Table) -> dict[str, Any]:
    return {"hands": [STANDARD.named(hand) for hand in table.hands], "stock": STANDARD.stacked(table.stock)}


def action_name(table: Table, action: int) -> str:
    if action // RANKS >= table.players - 1:
        return f"ask an empty seat for {RANK_PLURALS[action % RANKS]}"
    asked, rank = decode_ask(table, action)
    return f"ask {player(asked)} for {RANK_PLURALS[rank]}"


def gesture(table: Table, action: int) -> tuple[str, ...]:
    asked, rank = decode_ask(table, action)
    return f"rank:{RANK_LETTERS[rank]}", f"seat:{asked}"


def last_move(table: Table) -> str:
    if table.last_asker == NOBODY:
        return ""
    asker = player(table.last_asker)
    ask = f"{asker} asks {player(table.last_asked)} for {RANK_PLURALS[table.last_rank]}"
    miss = "fishes one up" if table.last_lucky else "goes fishing" if table.last_drew else "misses"
    book = f"{asker} lays down the {RANK_PLURALS[table.last_book]}" if table.last_book >= 0 else ""
    return sentences([f"{ask} and " + (f"gets {table.last_handed}" if table.last_handed else miss), book])


def scene(table: Table, viewer: Viewer) -> Scene:
    seats = []
    for seat in range(table.players):
        books = " ".join(RANK_LETTERS[rank] for rank in members(table.books[seat]))
        notes = [plural(table.scores[seat], "book") + (f": {books}" if books else "")]
        seats.append(Seat([hand_pile(table.hands[seat], seat, viewer, "rank")], notes))
    return Scene(seats, [face_down("stock", size(table.stock))], last_move(table))


GOFISH = Game(
    name="gofish",
    title="Go Fish",
    options=Options,
    table=Table,
    layout=Layout(
        View,
        {"rank": RANKS, "seat": MOST_PLAYERS, "opponent": MOST_PLAYERS - 1, "ending": len(ENDINGS)},
        Items(("opponent", "rank"), actions=(0,), in_play=("hand", "cards")),
    ),
    actions=52,
    row=52,
    start=start,
    legal=legal,
    apply=apply,
    observe=observe,
    resample=resample,
    standing=standing,
    position=position,
    action_name=action_name,
    gesture=gesture,
    scene=scene,
)
