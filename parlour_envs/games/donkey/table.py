"""Donkey, Pig and Spoons: the options, the state of a game, and what the players remember."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import ALL_CARDS, CARDS, NO_CARD, RANKS, only
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import wipe
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.packs import highest_ranks
from parlour_envs.core.records import Bytes, Ints, SeatDoubles, SeatInts, SeatSet, Stack, Stored
from parlour_envs.core.table import BaseTable, everyone
from parlour_envs.errors import InputError

MOST_PLAYERS = 13
WATCH, CLAIM = RANKS, RANKS + 1  # the actions below these pass a card of that rank
DONKEY_RULES, PIG_RULES, SPOONS_RULES = range(3)
REMEMBERED = 4  # how many of the latest ticks an observation shows the cues of
LOSSES = "lost deals that lose the game"


@dataclass(frozen=True)
class DonkeyOptions(BaseOptions):
    num_players: int = player_count(5, 3, MOST_PLAYERS)
    losses: int = option(6, LOSSES, 1, 1000)
    max_ticks: int = option(200, "ticks after which a deal is abandoned", 1, 100_000)
    notice_passing: float = option(0.15, "the chance to notice each claimer while passing", 0, 1)
    notice_watching: float = option(0.6, "the chance to notice each claimer while watching", 0, 1)
    false_alarm: float = option(0.02, "the chance of a cue with no cause", 0, 1)

    def pack(self) -> int:
        return highest_ranks(self.num_players)

    def step_limit(self) -> int:
        # With few ticks to a deal, most deals are thrown in.
        return self.num_players * self.losses * (2 * self.max_ticks + 100_000 // self.max_ticks)

    def score_span(self) -> float:
        return self.losses

    def best_payoff(self) -> float:
        # A finished game has one loser. A game that is cut short may have one winner.
        return 1.0 if self.max_cycles else 1 / (self.num_players - 1)


@dataclass(frozen=True)
class PigOptions(DonkeyOptions):
    losses: int = option(10, LOSSES, 1, 1000)

    def table_fields(self) -> dict[str, Any]:
        return {"rules": PIG_RULES}


@dataclass(frozen=True)
class SpoonsOptions(DonkeyOptions):
    num_players: int = player_count(4, 2, MOST_PLAYERS)
    losses: int = option(1, "lost deals that put a player out", 1, 1000)
    packs: int | None = option(None, "how many packs: 1, or 2 above eight players", 1, 2, int)

    def check(self) -> None:
        if self.packs == 1 and self.num_players > 10:
            raise InputError(f"One pack serves at most ten players, so {self.num_players} need packs=2.")

    def pack(self) -> int:
        return ALL_CARDS

    def eliminated_payoff(self) -> float:
        return -1 / (self.num_players - 1)  # one seat wins, and the rest share the loss

    def table_fields(self) -> dict[str, Any]:
        return {"rules": SPOONS_RULES, "packs": self.packs or (1 if self.num_players <= 8 else 2)}

    def best_payoff(self) -> float:
        return 1.0


class Table(BaseTable):
    SEATS = ROWS = MOST_PLAYERS
    STACK = 2 * CARDS + 1

    hands: Annotated[Bytes, Stored(np.int8, (MOST_PLAYERS, 6))]  # stacks, since two packs repeat cards
    claimed: SeatSet
    tick: int
    waste: Stack
    rules: int
    losses: int
    max_ticks: int
    notice_passing: float
    notice_watching: float
    false_alarm: float
    # Each seat's own memory of this deal.
    passed: SeatInts
    received: SeatInts
    arrivals: Annotated[Bytes, Stored(np.int8, (MOST_PLAYERS, RANKS))]  # cards received of each rank, up to 8
    cues: Annotated[Ints, Stored(np.int64, (MOST_PLAYERS,), "set", REMEMBERED)]  # member 0 is the latest tick
    watched: Annotated[Ints, Stored(np.int64, (MOST_PLAYERS,), "set", REMEMBERED)]
    suspicion: SeatDoubles


@rule
def still_in(table: Table) -> int:
    return everyone(table) & ~table.eliminated


@rule
def unclaimed(table: Table) -> int:
    """The seats that are still in the game and have not claimed in this deal."""
    return still_in(table) & ~table.claimed


# The rules call the functions below to record what each seat remembers of this deal, and what its cues suggest.


HAZARD = 0.05  # `suspicion` assumes this chance of a first claim on each tick


@rule
def forget(table: Table, seat: int) -> None:
    table.passed[seat] = table.received[seat] = NO_CARD
    table.cues[seat] = table.watched[seat] = 0
    table.suspicion[seat] = 0
    wipe(table.arrivals[seat])


@rule
def note_arrival(table: Table, seat: int, card: int) -> None:
    table.received[seat] = card
    table.arrivals[seat, card % RANKS] = min(8, table.arrivals[seat, card % RANKS] + 1)


@rule
def note_cue(table: Table, seat: int, watching: bool, cue: bool) -> None:
    """Record whether a seat watched and got a cue, and update its belief that someone has claimed."""
    table.cues[seat] = (table.cues[seat] << 1 | cue) & (only(REMEMBERED) - 1)
    table.watched[seat] = (table.watched[seat] << 1 | watching) & (only(REMEMBERED) - 1)
    # Bayes' rule, on nothing but the seat's own choice and cue.
    prior = table.suspicion[seat] + (1 - table.suspicion[seat]) * HAZARD
    quiet_if_claimed = (1 - table.false_alarm) * (1 - (table.notice_watching if watching else table.notice_passing))
    claimed = prior * (1 - quiet_if_claimed if cue else quiet_if_claimed)
    either = claimed + (1 - prior) * (table.false_alarm if cue else 1 - table.false_alarm)
    table.suspicion[seat] = claimed / either if either > 0 else 1.0
