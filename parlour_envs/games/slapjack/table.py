"""Slap Jack and Snap: the options, the state of a game, and what the players remember."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import ALL_CARDS, CARDS, RANKS, of_rank, only, size
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count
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

    def best_payoff(self) -> float:
        return 1.0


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


# The rules call the functions below to record the cards that everyone can keep track of.


@rule
def note_face_up(table: Table, card: int) -> None:
    table.face_up |= only(card)
    table.in_pack[table.turn] &= ~only(card)


@rule
def note_taken(table: Table, seat: int, cards: int) -> None:
    table.face_up &= ~cards
    table.in_pack[seat] |= cards


@rule
def note_payment(table: Table, payer: int) -> None:
    """A payment moves an unseen card, so everyone loses track of the cards in the payer's pack."""
    table.in_pack[payer] = 0


@rule
def note_redeal(table: Table) -> None:
    table.face_up = 0


@rule
def untracked(table: Table) -> int:
    """The cards of which nobody knows the place."""
    cards = ALL_CARDS & ~table.face_up
    for seat in range(table.players):
        cards &= ~table.in_pack[seat]
    return cards


@rule
def expect_open_card(table: Table) -> None:
    """Work out the chance of each rank for the open card, before anyone has glimpsed it."""
    known = table.in_pack[table.turn]
    pool = untracked(table)
    cards = size(table.hands[table.turn]) + 1
    each_known = 1 / cards
    each_unknown = (cards - count(known)) / (cards * max(1, count(pool)))
    for rank in range(RANKS):
        table.expected[rank] = count(known & of_rank(rank)) * each_known + count(pool & of_rank(rank)) * each_unknown
