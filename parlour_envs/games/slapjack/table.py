"""Slap Jack and Snap: the options, and what is on the table."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import CARDS, RANKS
from parlour_envs.core.jit import rule
from parlour_envs.core.options import Allowed, BaseOptions, option, player_count
from parlour_envs.core.records import Bytes, Doubles, Floats, SeatCards, SeatStacks, Stored
from parlour_envs.core.table import BaseTable, everyone
from parlour_envs.errors import InputError

MOST_PLAYERS = 8
MOST_TICKS = 4
WAIT, CLAIM = range(2)
CENTRE = 0  # Slap Jack's one pile is the first of `piles`


@dataclass(frozen=True)
class SlapJackOptions(BaseOptions):
    num_players: int = player_count(4, 3, MOST_PLAYERS)
    clarity: tuple[float, ...] = option((0.35, 1.0), "the chance of a true glimpse on each tick that a card is open")

    def check(self) -> None:
        if not 1 <= len(self.clarity) <= MOST_TICKS:
            raise InputError(f"clarity must hold one to four chances, not {len(self.clarity)}.")
        chance = Allowed("", float, 0, 1)
        object.__setattr__(self, "clarity", tuple(chance.check("Each chance in clarity", c) for c in self.clarity))

    def step_limit(self) -> int:
        return 100_000 * len(self.clarity)

    def score_span(self) -> float:
        return CARDS

    def eliminated_payoff(self) -> float:
        return -1 / (self.num_players - 1)  # one seat wins, and the rest share the loss

    def table_fields(self) -> dict[str, Any]:
        return {"ticks": len(self.clarity), "clarity": (*self.clarity, 0, 0, 0)[:MOST_TICKS]}


@dataclass(frozen=True)
class SnapOptions(SlapJackOptions):
    def table_fields(self) -> dict[str, Any]:
        return super().table_fields() | {"snap": True}


class Table(BaseTable):
    SEATS = ROWS = MOST_PLAYERS

    hands: SeatStacks
    piles: SeatStacks  # without the open card
    owned: SeatCards  # each seat's pack, its open card, and in Snap its pile
    open_card: int
    tick: int
    glimpses: Annotated[Bytes, Stored(np.int8, (MOST_PLAYERS, MOST_TICKS))]
    snap: bool
    ticks: int
    clarity: Annotated[Doubles, Stored(np.float64, (MOST_TICKS,))]
    # What everyone knows.
    in_pack: SeatCards
    face_up: Annotated[int, Stored(np.int64, state="set")]
    expected: Annotated[Floats, Stored(np.float32, (RANKS,), "omit")]  # the chance of each rank, before any glimpse
    stakes: Annotated[Bytes, Stored(np.int8, (RANKS,), "omit")]  # the cards that a claim wins, if the rank is this


@rule
def still_in(table: Table) -> int:
    return everyone(table) & ~table.eliminated


@rule
def turners_pile(table: Table) -> int:
    return table.turn if table.snap else CENTRE
