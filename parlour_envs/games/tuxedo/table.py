"""Tuxedo: the options, the state of a game, and what the players remember."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import only
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import wipe
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.records import Bookkeeping, Bytes, CardSet, SeatCards, SeatRanks, Stored
from parlour_envs.core.table import BaseTable

VALUES = 14
CARDS = 56
MOST_PLAYERS = 6
ALL_VALUES = (1 << VALUES) - 1  # in a set of values, member 0 is the value 1
SUMS = (1 << VALUES + 1) - 1  # in a set of sums, member 0 is the empty sum
ALL_CARDS = (1 << CARDS) - 1
REDS, YELLOWS = ALL_VALUES, ALL_VALUES << VALUES
# The four cards of value 1. Multiplying a set of values by ONES gives the set of all cards with those values.
ONES = sum(1 << VALUES * colour for colour in range(4))
FIVES = ONES << 4
VALUE_OF = np.arange(CARDS) % VALUES + 1

CAPTURE, BUILD, LAY, PICK, SAY = range(5)  # rows of actions
FINISH, CALL_ORANGE = CARDS * SAY, CARDS * SAY + 1
CAPTURING, BUILDING, CHOOSING, CALLING = range(4)  # phases of a turn

# Points.
ORANGE = 10
BIG_SWEEP = 10
LITTLE_SWEEP = 5
MOST_CARDS = 15
MOST_CARDS_TIED = 5
CARD_WORTH = 0.6  # not a rule: roughly what a captured card is worth, for the heuristic and for search

STEPS_IN_A_DEAL = 52 + 56 + 52 + 26 * MOST_PLAYERS  # plays, picks, finishes and chances to call orange


@dataclass(frozen=True)
class Options(BaseOptions):
    num_players: int = player_count(2, 2, MOST_PLAYERS)
    target: int = option(100, "the total that wins", 1, 1_000_000)
    deals: int | None = option(None, "also end after this many deals", 1, 10_000, int)
    free_lay: bool = option(False, "you may lay down even when you could capture")
    orange_counts_played: bool = option(False, "the played card counts towards an orange")
    call_orange: bool = option(False, "an orange goes to whoever calls it")

    def pack(self) -> int:
        return ALL_CARDS

    def step_limit(self) -> int:
        # Every deal scores at least 10 points in all. The 20 more allow for ties.
        return STEPS_IN_A_DEAL * (self.deals or self.num_players * self.target // 10 + 20)

    def score_span(self) -> float:
        return self.target + 500  # no deal is worth 500

    def table_fields(self) -> dict[str, Any]:
        return {"deals": self.deals or 0}

    def best_payoff(self) -> float:
        return 1.0


class Table(BaseTable):
    SEATS = MOST_PLAYERS
    ROWS = 5
    CARDS = CARDS
    RANKS = VALUES
    STACK = CARDS + 1

    hands: SeatCards
    captured: SeatCards
    loose: CardSet
    builds: CardSet  # the top card of each
    buried: CardSet  # the other cards of builds
    under: Annotated[Bytes, Stored(np.int8, (CARDS,))]  # the card under each card of a build, plus one
    totals: Annotated[Bytes, Stored(np.int8, (CARDS,))]  # of each build, by its top card
    # The move being made, which only the mover sees.
    phase: int
    playing: int
    picked: CardSet
    need: int  # what the unfinished group still lacks, or 0 between groups
    # What everyone knows of a hand: values promised by a build, and values denied by laying down.
    promised: SeatRanks
    denied: SeatRanks
    target: int
    deals: int
    free_lay: bool
    orange_counts_played: bool
    call_orange: bool
    player: Bookkeeping  # whose card was played last: the turn goes on from there, whoever calls an orange


# The rules call the functions below to record the values that everyone knows each hand to hold, and to lack.


@rule
def note_played(table: Table, worth: int) -> None:
    table.promised[table.turn] &= ~only(worth - 1)


@rule
def note_promise(table: Table, total: int) -> None:
    """A builder holds a card of the build's total."""
    table.promised[table.turn] |= only(total - 1)


@rule
def note_denial(table: Table, values: int) -> None:
    """Whoever has to lay down holds none of the values that could capture."""
    table.denied[table.turn] |= values


@rule
def note_new_hands(table: Table) -> None:
    wipe(table.denied)
