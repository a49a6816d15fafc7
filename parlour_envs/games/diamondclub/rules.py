"""Diamond Club: the options, the table and the rules."""

from dataclasses import dataclass
from typing import Any

from parlour_envs.core.cards import (
    ALL_RANKS,
    CARDS,
    CLUBS,
    DIAMONDS,
    HEARTS,
    RANKS,
    SPADES,
    cards_in,
    has,
    of_suit,
    only,
    push,
    size,
    top,
)
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, wipe
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.packs import STANDARD
from parlour_envs.core.records import Bookkeeping, CardSet, SeatCards, SeatSet, Stack
from parlour_envs.core.table import (
    ENDED,
    NOBODY,
    PLAYING,
    BaseTable,
    by_lot,
    deal_out,
    everyone,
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
    last_seat: Bookkeeping
    last_action: Bookkeeping
    last_exits: Bookkeeping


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
