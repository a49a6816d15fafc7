"""Go Fish: the rules."""

from parlour_envs.core.cards import RANKS, SUITS, books_in, has, of_rank, only, pop, ranks_in, size
from parlour_envs.core.events import tell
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
from parlour_envs.games.gofish import events
from parlour_envs.games.gofish.memory import note_ask, note_rank_gone, note_seen_cards, note_unseen_cards
from parlour_envs.games.gofish.table import ALL_BOOKS, FIRST_OUT, Table


@rule
def start(table: Table) -> None:
    shuffle_pack(table)
    deal_out(table, table.hands, table.dealt * table.players)
    tell(table, events.DEAL, table.dealer, table.dealt)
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
    tell(table, events.ASK, asker, asked, rank)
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
    """Says whether there were any to give."""
    cards = give_up(table, giver, rank)
    table.hands[taker] |= cards
    note_seen_cards(table, taker, cards)
    if cards:
        tell(table, events.GIVE, giver, taker, rank, count(cards), cards)
    return cards != 0


@rule
def draw(table: Table, seat: int, shown_if: int) -> int:
    """Everyone learns the card's rank if it makes a book, or if it is `shown_if`."""
    card = pop(table.stock)
    table.hands[seat] |= only(card)
    if card % RANKS == shown_if or books_in(table.hands[seat]):
        note_seen_cards(table, seat, only(card))
    else:
        note_unseen_cards(table, seat, 1)
    return card


@rule
def go_fish(table: Table, asked_for: int) -> bool:
    """Draw after a miss, and say whether that keeps the turn."""
    seat = table.turn
    if size(table.stock) == 0:
        tell(table, events.MISS, seat)
        return False
    card = draw(table, seat, asked_for if table.again_on_asked else -1)
    tell(table, events.FISH, seat, card)
    if table.again_on_asked and card % RANKS == asked_for:
        tell(table, events.LUCKY, seat, asked_for)
        return True
    if table.again_on_book and card % RANKS != asked_for and books_in(table.hands[seat]):
        tell(table, events.AGAIN, seat)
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
        tell(table, events.BOOK, seat, rank)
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
            tell(table, events.DRAW, table.turn, draw(table, table.turn, -1))
        elif table.hands[table.turn] and holding_cards(table, table.hands) != only(table.turn):
            return
        else:
            table.turn = left(table, table.turn, 1)
    table.status = ENDED
    if table.went_out != NOBODY:
        tell(table, events.OUT, table.went_out)
    else:
        tell(table, events.ALL_BOOKS if table.ending == ALL_BOOKS else events.STOCK_OUT)


@rule
def tell_hand(table: Table, seat: int) -> None:
    """By rank, so that the order says nothing of suits."""
    for rank in range(RANKS):
        for suit in range(SUITS):
            if has(table.hands[seat], RANKS * suit + rank):
                tell(table, events.HAND, seat, RANKS * suit + rank)
