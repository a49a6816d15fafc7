"""Diamond Club: the options, the state of a game, and what the players remember."""

from dataclasses import dataclass
from typing import Any

from parlour_envs.core.cards import CARDS, CLUBS, DIAMONDS, HEARTS, RANKS, SPADES, SUITS, of_ranks
from parlour_envs.core.jit import rule
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.packs import STANDARD
from parlour_envs.core.records import CardSet, SeatCards, SeatSet, Stack
from parlour_envs.core.table import BaseTable, everyone

MOST_PLAYERS = 7
GO_OUT = CARDS
TWO_OF_DIAMONDS = RANKS * DIAMONDS
MOST_POINTS = 169
SPARES = ("2S", "2H", "2C", "3S", "3H", "3C")  # removed in this order, until the deal is even
NEXT_SUIT = (HEARTS, CLUBS, SPADES, DIAMONDS)  # after clubs, diamonds, hearts and spades


@dataclass(frozen=True)
class Options(BaseOptions):
    num_players: int = player_count(4, 2, MOST_PLAYERS)
    may_go_out: bool = option(False, "you must follow suit, and may go out if you cannot")
    low_wins: bool = option(False, "the lowest score wins")
    ranks: int = option(RANKS, "how many of the lowest ranks to use", 2, RANKS, added=True)

    @property
    def removed(self) -> tuple[str, ...]:
        return SPARES[: SUITS * self.ranks % self.num_players]

    def pack(self) -> int:
        return of_ranks((1 << self.ranks) - 1) & ~STANDARD.set_of(self.removed)

    def step_limit(self) -> int:
        return CARDS + MOST_PLAYERS

    def score_span(self) -> float:
        return MOST_POINTS

    def table_fields(self) -> dict[str, Any]:
        return {"score_sign": -1 if self.low_wins else 1}

    def best_payoff(self) -> float:
        return 1.0


class Table(BaseTable):
    SEATS = MOST_PLAYERS

    hands: SeatCards
    pile: Stack
    played: CardSet
    out: SeatSet
    lacks: SeatCards  # what everyone knows is not in each hand
    may_go_out: bool
    low_wins: bool


@rule
def still_in(table: Table) -> int:
    return everyone(table) & ~table.out


# The rules call the functions below to record the cards that everyone knows each hand to lack.


@rule
def note_lacking(table: Table, seat: int, cards: int) -> None:
    table.lacks[seat] |= cards


@rule
def note_shared_card(table: Table, giver: int, receiver: int) -> None:
    """The receiver gets an unseen card, which might be any card that the giver might have held."""
    table.lacks[receiver] &= table.lacks[giver]
