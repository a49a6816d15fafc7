"""My Ship Sails: the options, the state of a game, and what the players remember."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from parlour_envs.core.cards import RANKS, SUITS
from parlour_envs.core.jit import rule
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.packs import highest_ranks
from parlour_envs.core.records import Floats, Ints, SeatCards, SeatInts, Stored
from parlour_envs.core.table import BaseTable

MOST_PLAYERS = 7
HAND = 7  # cards in each hand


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

    def best_payoff(self) -> float:
        return 1.0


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


# The rules call the functions below to record what each seat remembers of the cards that it has passed and received.


@rule
def remember(table: Table, seat: int, passed: int, received: int) -> None:
    table.passed[seat] = passed
    table.received[seat] = received
    table.arrived[seat, received // RANKS] = table.tick
    for suit in range(SUITS):
        table.inflow[seat, suit] = 0.75 * float(table.inflow[seat, suit]) + 0.25 * (suit == received // RANKS)
        table.outflow[seat, suit] = 0.75 * float(table.outflow[seat, suit]) + 0.25 * (suit == passed // RANKS)
