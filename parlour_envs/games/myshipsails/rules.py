"""My Ship Sails: the options, the table and the rules."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from parlour_envs.core.cards import RANKS, SUITS, of_suit, only
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, lowest, scratch, wipe
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.packs import highest_ranks
from parlour_envs.core.records import Doubles, Floats, Ints, SeatCards, SeatInts, Stored
from parlour_envs.core.table import (
    ENDED,
    BaseTable,
    deal_out,
    declare_winners,
    leaders,
    left,
    shuffle_pack,
)

MOST_PLAYERS = 7
HAND = 7


@dataclass(frozen=True)
class Options(BaseOptions):
    num_players: int = player_count(4, 3, MOST_PLAYERS)
    max_ticks: int = option(50, "ticks after which the longest suit wins", 1, 100_000)
    bird_sings: bool = option(False, 'the winner calls "My Bird Sings"')

    def pack(self) -> int:
        return highest_ranks(HAND, self.num_players) if self.num_players <= 4 else super().pack()

    def step_limit(self) -> int:
        return self.max_ticks

    def score_span(self) -> float:
        return 1


class Table(BaseTable):
    SEATS = ROWS = MOST_PLAYERS

    hands: SeatCards
    tick: int
    max_ticks: int
    bird_sings: bool
    # Each seat's own memory.
    passed: SeatInts
    received: SeatInts
    inflow: Annotated[Floats, Stored(np.float32, (MOST_PLAYERS, SUITS))]
    outflow: Annotated[Floats, Stored(np.float32, (MOST_PLAYERS, SUITS))]
    arrived: Annotated[Ints, Stored(np.int64, (MOST_PLAYERS, SUITS))]  # the tick on which each suit last came


@rule
def longest_suit(hand: int) -> int:
    longest = 0
    for suit in range(SUITS):
        longest = max(longest, count(hand & of_suit(suit)))
    return longest


@rule
def launch_ships(table: Table) -> None:
    for seat in range(table.players):
        if longest_suit(table.hands[seat]) == HAND:
            table.scores[seat], table.status = 1, ENDED


@rule
def remember(table: Table, seat: int, passed: int, received: int) -> None:
    table.passed[seat], table.received[seat] = passed, received
    table.arrived[seat, received // RANKS] = table.tick
    for suit in range(SUITS):
        table.inflow[seat, suit] = 0.75 * float(table.inflow[seat, suit]) + 0.25 * (suit == received // RANKS)
        table.outflow[seat, suit] = 0.75 * float(table.outflow[seat, suit]) + 0.25 * (suit == passed // RANKS)


@rule
def start(table: Table) -> None:
    shuffle_pack(table)
    deal_out(table, table.hands, HAND * table.players)
    wipe(table.stock)  # the rest are set aside
    launch_ships(table)


@rule
def legal(table: Table) -> None:
    for seat in range(table.players):
        for suit in range(SUITS):
            table.legal[seat] |= (table.hands[seat] & of_suit(suit) != 0) << suit


@rule
def apply(table: Table, actions: Ints) -> None:
    table.tick += 1
    passing = scratch(MOST_PLAYERS)
    for seat in range(table.players):
        passing[seat] = lowest(table.hands[seat] & of_suit(actions[seat]))
    for seat in range(table.players):
        received = passing[left(table, seat, table.players - 1)]
        table.hands[seat] = table.hands[seat] & ~only(passing[seat]) | only(received)
        remember(table, seat, passing[seat], received)
    launch_ships(table)
    if table.tick == table.max_ticks:
        table.status = ENDED


@rule
def standing(table: Table, payoffs: Doubles) -> None:
    lengths = scratch(MOST_PLAYERS)
    for seat in range(table.players):
        lengths[seat] = longest_suit(table.hands[seat])
    declare_winners(table, leaders(table, lengths, 1), payoffs)
