"""Authors: the options, and what is on the table."""

from dataclasses import dataclass

from parlour_envs.core.cards import RANKS, of_ranks, ranks_in
from parlour_envs.core.jit import rule
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.packs import highest_ranks
from parlour_envs.core.records import RankSet, SeatCards, SeatRanks
from parlour_envs.core.table import BaseTable
from parlour_envs.errors import InputError

MOST_PLAYERS = 6


@dataclass(frozen=True)
class Options(BaseOptions):
    num_players: int = player_count(4, 3, MOST_PLAYERS)
    ranks: int = option(13, "how many of the highest ranks to use", 3, RANKS)
    stakes: bool = option(False, "each book collects a chip from every other player")
    fouls: bool = option(False, "allow improper asks, at a chip to every other player")

    def check(self) -> None:
        if self.num_players == MOST_PLAYERS and self.ranks < RANKS:
            raise InputError(f"With six players ranks must be 13, not {self.ranks}. Fewer players may lower it.")
        if self.ranks < self.num_players:
            raise InputError(
                f"With {self.num_players} players ranks must be {self.num_players} to 13, not {self.ranks}."
            )
        if self.fouls and not self.stakes:
            raise InputError("fouls=True needs stakes=True, since a foul costs chips.")

    def pack(self) -> int:
        return highest_ranks(self.ranks)

    def step_limit(self) -> int:
        return (3000 if self.fouls else 250) * self.ranks * self.num_players // 2

    def worst_payoff(self) -> float:
        if not self.stakes:
            return -1.0
        return -self.ranks - self.fouls * (self.num_players - 1) * (self.max_cycles or self.step_limit())

    def score_span(self) -> float:
        return -self.worst_payoff() if self.stakes else self.ranks


class Table(BaseTable):
    SEATS = MOST_PLAYERS
    ROWS = MOST_PLAYERS - 1

    hands: SeatCards
    booked: RankSet
    books: SeatRanks
    stakes: bool
    fouls: bool
    # What the asks have told everyone about each hand.
    holds: SeatCards
    lacks: SeatCards
    holds_some: SeatRanks  # ranks of which it has a card that is not in `holds`


@rule
def in_play(table: Table) -> int:
    return table.pack & ~of_ranks(table.booked)


@rule
def proper_asks(hand: int) -> int:
    return of_ranks(ranks_in(hand)) & ~hand
