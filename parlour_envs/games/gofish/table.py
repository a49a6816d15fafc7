"""Go Fish: the options, the state of a game, and what the players remember."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import RANKS, SUITS, of_rank
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import add_to_each, close_gap, count
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.packs import highest_ranks
from parlour_envs.core.records import Bookkeeping, Bytes, RankSet, SeatCards, SeatRanks, Stored
from parlour_envs.core.table import BaseTable
from parlour_envs.errors import InputError

ENDINGS = ("first_out", "stock_out", "all_books")
FIRST_OUT, STOCK_OUT, ALL_BOOKS = range(3)
MOST_PLAYERS = 5
PADDED_RANKS = 16  # 13 ranks padded to fill a vector register, so that one instruction updates them all


@dataclass(frozen=True)
class Options(BaseOptions):
    num_players: int = player_count(3, 2, MOST_PLAYERS)
    ending: str = option("first_out", "when the game ends", choices=ENDINGS)
    again_on_asked: bool = option(False, "go again when you draw the rank that you asked for")
    again_on_book: bool = option(False, "go again when you draw another rank and it makes a book")
    ranks: int = option(RANKS, "how many of the highest ranks to use", 2, RANKS, added=True)
    hand: int | None = option(None, "cards dealt to each: 7 for two players, or else 5", 1, 25, int, added=True)

    @property
    def dealt(self) -> int:
        return self.hand or (7 if self.num_players == 2 else 5)

    def check(self) -> None:
        most = (SUITS * self.ranks - 1) // self.num_players
        if self.dealt > most:
            raise InputError(
                f"The deal must leave a stock, so with {self.num_players} players and ranks={self.ranks}, hand must be "
                f"from 1 to {most}, not {self.dealt}."
            )

    def pack(self) -> int:
        return highest_ranks(self.ranks)

    def step_limit(self) -> int:
        # With no stock, `all_books` lets players miss for ever. Otherwise each step draws or joins cards.
        return 3000 if self.ending == "all_books" else 500

    def score_span(self) -> float:
        return self.ranks

    def table_fields(self) -> dict[str, Any]:
        return {"ending": ENDINGS.index(self.ending), "dealt": self.dealt}

    def best_payoff(self) -> float:
        return 1.0


class Table(BaseTable):
    SEATS = MOST_PLAYERS

    hands: SeatCards
    booked: RankSet
    books: SeatRanks
    went_out: int
    ending: int
    again_on_asked: bool
    again_on_book: bool
    dealt: Bookkeeping  # cards dealt to each player
    # What everyone knows of each hand. Only the ranks of `shown` are known, never its suits. `might_be` is how
    # many of the other cards might be of each rank: those are always the ones that the seat drew last.
    shown: SeatCards
    might_be: Annotated[Bytes, Stored(np.int8, (MOST_PLAYERS, PADDED_RANKS))]


# The rules call the functions below to record what everyone can tell of each hand, kept up as the cards move.


@rule
def _note_shown(table: Table, seat: int, rank: int, cards: int) -> None:
    """Everyone learns that these cards of a hand, which may be none, are of this rank."""
    learnt = count(cards & ~table.shown[seat])
    table.shown[seat] |= cards
    close_gap(table.might_be[seat], table.might_be[seat, rank] - learnt, learnt, PADDED_RANKS)


@rule
def note_unseen_cards(table: Table, seat: int, cards: int) -> None:
    """This many unseen cards have joined a hand, and each might be of any rank."""
    add_to_each(table.might_be[seat], cards, PADDED_RANKS)


@rule
def note_seen_cards(table: Table, seat: int, cards: int) -> None:
    """These cards have joined a hand, and everyone knows their rank."""
    table.shown[seat] |= cards


@rule
def note_ask(table: Table, asker: int, rank: int) -> None:
    """An ask reveals that the asker holds a card of the rank, unless such a card was known already."""
    held = table.hands[asker] & of_rank(rank)
    _note_shown(table, asker, rank, (held & -held) * (table.shown[asker] & held == 0))


@rule
def note_rank_gone(table: Table, seat: int, rank: int, cards: int) -> None:
    """These cards, which may be none, were all that a hand had of this rank."""
    _note_shown(table, seat, rank, cards)
    table.shown[seat] &= ~cards
    table.might_be[seat, rank] = 0
