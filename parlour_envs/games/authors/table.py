"""Authors: the options, the state of a game, and what the players remember."""

from dataclasses import dataclass

from parlour_envs.core.cards import RANKS, has, of_rank, of_ranks, only, ranks_in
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

    def best_payoff(self) -> float:
        return super().best_payoff() if self.stakes else 1.0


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
    """The cards that have not been laid down in a book."""
    return table.pack & ~of_ranks(table.booked)


@rule
def proper_asks(hand: int) -> int:
    """The cards that a hand may ask for without a foul: those that it lacks, of the ranks that it holds."""
    return of_ranks(ranks_in(hand)) & ~hand


# The rules call the functions below to record what the asks have told everyone about each hand.


@rule
def known_ranks(table: Table, seat: int) -> int:
    """The ranks that everyone knows a seat to hold."""
    return ranks_in(table.holds[seat]) | table.holds_some[seat]


@rule
def _note_held(table: Table, seat: int, card: int) -> None:
    if not has(table.holds[seat], card):
        table.holds_some[seat] &= ~only(card % RANKS)
    table.holds[seat] |= only(card)


@rule
def note_ask(table: Table, asker: int, asked: int, card: int) -> None:
    """The asker holds the card's rank but not the card. After a hit or a miss, the asked seat lacks the card too."""
    table.holds_some[asker] |= only(card % RANKS) & ~known_ranks(table, asker)
    table.lacks[asker] |= only(card)
    table.lacks[asked] |= only(card)


@rule
def note_foul(table: Table, asker: int, card: int) -> None:
    """A foul means that the asker holds the card, or else none of its rank. Earlier asks may tell which."""
    if has(known_ranks(table, asker), card % RANKS):
        _note_held(table, asker, card)
    elif has(table.lacks[asker], card):
        table.lacks[asker] |= of_rank(card % RANKS)


@rule
def note_handed(table: Table, card: int, giver: int, taker: int) -> None:
    _note_held(table, giver, card)
    table.holds[giver] &= ~only(card)
    table.holds[taker] |= only(card)
    table.lacks[taker] &= ~only(card)


@rule
def note_book(table: Table, seat: int, rank: int) -> None:
    table.holds[seat] &= ~of_rank(rank)
    table.holds_some[seat] &= ~only(rank)
