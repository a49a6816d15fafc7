"""Go Fish: the options, and what is on the table."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import RANKS, SUITS
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.packs import highest_ranks
from parlour_envs.core.records import Bookkeeping, Bytes, RankSet, SeatCards, SeatRanks, Stored
from parlour_envs.core.table import BaseTable
from parlour_envs.errors import InputError

ENDINGS = ("first_out", "stock_out", "all_books")
FIRST_OUT, STOCK_OUT, ALL_BOOKS = range(3)
MOST_PLAYERS = 5
PADDED_RANKS = 16  # a whole register, so that all of them change in one instruction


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
        if self.dealt > (most := (SUITS * self.ranks - 1) // self.num_players):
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


class Table(BaseTable):
    SEATS = MOST_PLAYERS

    hands: SeatCards
    booked: RankSet
    books: SeatRanks
    went_out: int
    ending: int
    again_on_asked: bool
    again_on_book: bool
    dealt: Bookkeeping  # cards to each
    # What everyone knows of each hand. Only the ranks of `shown` are known, never its suits. `might_be` is how
    # many of the other cards might be of each rank: those are always the ones that the seat drew last.
    shown: SeatCards
    might_be: Annotated[Bytes, Stored(np.int8, (MOST_PLAYERS, PADDED_RANKS))]
