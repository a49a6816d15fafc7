"""Go Fish: the rules, and then the events that they tell to the players."""

from parlour_envs.core.cards import RANKS, SUITS, books_in, has, of_rank, only, pop, ranks_in, size
from parlour_envs.core.events import Events, tell
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, lowest
from parlour_envs.core.records import Doubles
from parlour_envs.core.table import (
    ENDED,
    NOBODY,
    best_score_wins,
    deal_out,
    declare_winners,
    holding_cards,
    left,
    shuffle_pack,
)
from parlour_envs.games.gofish.table import (
    ALL_BOOKS,
    FIRST_OUT,
    Table,
    note_ask,
    note_rank_gone,
    note_seen_cards,
    note_unseen_cards,
)


@rule
def start(table: Table) -> None:
    shuffle_pack(table)
    deal_out(table, table.hands, table.dealt * table.players)
    tell(table, DEAL_EVENT, table.dealer, table.dealt)
    for seat in range(table.players):
        tell_hand(table, seat)
        note_unseen_cards(table, seat, table.dealt)
    table.went_out = NOBODY
    for seat in range(table.players):
        lay_books(table, seat)
    find_asker(table)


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
    tell(table, ASK_EVENT, asker, asked, rank)
    note_ask(table, asker, rank)
    goes_again = hand_over(table, rank, asked, asker) or go_fish(table, rank)
    lay_books(table, asker)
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
def decode_ask(table: Table, action: int) -> tuple[int, int]:
    """The seat that an action asks, and the rank that it asks for."""
    return left(table, table.turn, 1 + action // RANKS), action % RANKS


@rule
def give_up(table: Table, seat: int, rank: int) -> int:
    """Take all of a rank out of a hand, in the sight of everyone."""
    cards = table.hands[seat] & of_rank(rank)
    table.hands[seat] &= ~cards
    note_rank_gone(table, seat, rank, cards)
    return cards


@rule
def hand_over(table: Table, rank: int, giver: int, taker: int) -> bool:
    """The giver hands over every card of this rank. Returns whether there were any."""
    cards = give_up(table, giver, rank)
    table.hands[taker] |= cards
    note_seen_cards(table, taker, cards)
    if cards:
        tell(table, GIVE_EVENT, giver, taker, rank, count(cards), cards)
    return cards != 0


@rule
def draw(table: Table, seat: int, shown_if: int) -> int:
    """Draw a card and return it. Everyone learns its rank if it makes a book, or if the rank is `shown_if`."""
    card = pop(table.stock)
    table.hands[seat] |= only(card)
    if card % RANKS == shown_if or books_in(table.hands[seat]):
        note_seen_cards(table, seat, only(card))
    else:
        note_unseen_cards(table, seat, 1)
    return card


@rule
def go_fish(table: Table, asked_for: int) -> bool:
    """Draw a card after a miss. Returns whether the asker keeps the turn."""
    seat = table.turn
    if size(table.stock) == 0:
        tell(table, MISS_EVENT, seat)
        return False
    card = draw(table, seat, asked_for if table.again_on_asked else -1)
    tell(table, FISH_EVENT, seat, card)
    if table.again_on_asked and card % RANKS == asked_for:
        tell(table, LUCKY_EVENT, seat, asked_for)
        return True
    if table.again_on_book and card % RANKS != asked_for and books_in(table.hands[seat]):
        tell(table, AGAIN_EVENT, seat)
        return True
    return False


@rule
def lay_books(table: Table, seat: int) -> None:
    while books_in(table.hands[seat]):
        rank = lowest(books_in(table.hands[seat]))
        give_up(table, seat, rank)
        table.booked |= only(rank)
        table.books[seat] |= only(rank)
        table.scores[seat] += 1
        tell(table, BOOK_EVENT, seat, rank)
        if table.ending == FIRST_OUT and table.hands[seat] == 0:
            table.went_out = seat


@rule
def is_over(table: Table) -> bool:
    if table.ending == ALL_BOOKS:
        return table.booked == ranks_in(table.pack)
    return table.went_out != NOBODY or size(table.stock) == 0


@rule
def find_asker(table: Table) -> None:
    """Move the turn on until it rests with a player who has cards and someone to ask, or the game ends."""
    while not is_over(table):
        if table.hands[table.turn] == 0 and size(table.stock):
            tell(table, DRAW_EVENT, table.turn, draw(table, table.turn, -1))
        elif table.hands[table.turn] and holding_cards(table, table.hands) != only(table.turn):
            return
        else:
            table.turn = left(table, table.turn, 1)
    table.status = ENDED
    if table.went_out != NOBODY:
        tell(table, OUT_EVENT, table.went_out)
    else:
        tell(table, ALL_BOOKS_EVENT if table.ending == ALL_BOOKS else STOCK_OUT_EVENT)


@rule
def tell_hand(table: Table, seat: int) -> None:
    """Tell a seat its cards in order of rank, so that the order says nothing about their suits."""
    for rank in range(RANKS):
        for suit in range(SUITS):
            if has(table.hands[seat], RANKS * suit + rank):
                tell(table, HAND_EVENT, seat, RANKS * suit + rank)


# The events: each has a name, a sentence for people, and the details that `tell` must give, in order.

EVENTS = Events()
DEAL_EVENT = EVENTS.add("deal", "{seat:deals} {count:card} each", seat="seat", count="number")
HAND_EVENT = EVENTS.add("hand", "{seat:is} dealt {card}", private=True, seat="seat", card="card")
ASK_EVENT = EVENTS.add("ask", "{seat:asks} {asked} for {rank}", seat="seat", asked="seat", rank="rank")
GIVE_EVENT = EVENTS.add(
    "give",
    "{seat:gives} {taker} {count:card}[: {cards}]",
    secret="cards",
    redundant="cards",
    seat="seat",
    taker="seat",
    rank="rank",
    count="number",
    cards="cards",
)
FISH_EVENT = EVENTS.add(
    "fish", "{seat:goes} fishing, and {seat:~draws} {card}", secret="card", seat="seat", card="card"
)
LUCKY_EVENT = EVENTS.add(
    "lucky", "{seat:shows} that it is {rank:one}, and {seat:~goes} again", seat="seat", rank="rank"
)
MISS_EVENT = EVENTS.add("miss", "{seat:misses}, and there is no stock to draw from", seat="seat")
DRAW_EVENT = EVENTS.add(
    "draw", "{seat:has} no cards, and {seat:~draws} {card}", secret="card", seat="seat", card="card"
)
BOOK_EVENT = EVENTS.add("book", "{seat:lays} down a book of {rank}", seat="seat", rank="rank")
AGAIN_EVENT = EVENTS.add("again", "{seat:goes} again, for making a book", seat="seat")
OUT_EVENT = EVENTS.add("out", "{seat:has} no cards left, and {seat:~goes} out", seat="seat")
STOCK_OUT_EVENT = EVENTS.add("stock_out", "the stock has run out, so most books wins")
ALL_BOOKS_EVENT = EVENTS.add("all_books", "every book is made, so most books wins")
