"""Authors: the options, the table and the rules."""

from dataclasses import dataclass

from parlour_envs.core.cards import (
    CARDS,
    RANKS,
    books_in,
    has,
    of_rank,
    of_ranks,
    only,
    ranks_in,
    size,
)
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.packs import highest_ranks
from parlour_envs.core.records import Bookkeeping, BookkeepingFlag, Doubles, RankSet, SeatCards, SeatRanks
from parlour_envs.core.table import (
    ENDED,
    NOBODY,
    BaseTable,
    best_score_wins,
    deal_out,
    holding_cards,
    left,
    next_among,
    pay_scores,
    shuffle_pack,
)

MOST_PLAYERS = 6
HIT, MISS, FOUL = range(3)


@dataclass(frozen=True)
class Options(BaseOptions):
    num_players: int = player_count(4, 3, MOST_PLAYERS)
    ranks: int = option(13, "how many of the highest ranks to use", 3, RANKS)
    stakes: bool = option(False, "each book collects a chip from every other player")
    fouls: bool = option(False, "allow improper asks, at a chip to every other player")

    def check(self) -> None:
        if self.num_players == MOST_PLAYERS and self.ranks < RANKS:
            raise ValueError(f"With six players ranks must be 13, not {self.ranks}. Fewer players may lower it.")
        if self.ranks < self.num_players:
            raise ValueError(
                f"With {self.num_players} players ranks must be {self.num_players} to 13, not {self.ranks}."
            )
        if self.fouls and not self.stakes:
            raise ValueError("fouls=True needs stakes=True, since a foul costs chips.")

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
    last_asker: Bookkeeping
    last_asked: Bookkeeping
    last_card: Bookkeeping
    last_outcome: Bookkeeping
    last_book: BookkeepingFlag


@rule
def decode_ask(table: Table, action: int) -> tuple[int, int]:
    return left(table, table.turn, 1 + action // CARDS), action % CARDS


@rule
def in_play(table: Table) -> int:
    return table.pack & ~of_ranks(table.booked)


@rule
def proper_asks(hand: int) -> int:
    return of_ranks(ranks_in(hand)) & ~hand


@rule
def collect_from_others(table: Table, seat: int, chips: int) -> None:
    for other in range(table.players):
        table.scores[other] -= chips
    table.scores[seat] += chips * table.players


@rule
def lay_books(table: Table, seat: int) -> None:
    books = books_in(table.hands[seat])
    table.hands[seat] &= ~of_ranks(books)
    table.holds[seat] &= ~of_ranks(books)
    table.holds_some[seat] &= ~books
    table.booked |= books
    table.books[seat] |= books
    table.last_book = books != 0
    if table.stakes:
        collect_from_others(table, seat, count(books))
    else:
        table.scores[seat] += count(books)


@rule
def pass_turn_from(table: Table, seat: int) -> None:
    """The turn goes to this seat, or to the next that has cards."""
    if in_play(table) == 0:
        table.status = ENDED
    else:
        table.turn = seat if table.hands[seat] else next_among(table, seat, holding_cards(table, table.hands))


@rule
def known_ranks(table: Table, seat: int) -> int:
    return ranks_in(table.holds[seat]) | table.holds_some[seat]


@rule
def mark_held(table: Table, seat: int, card: int) -> None:
    if not has(table.holds[seat], card):
        table.holds_some[seat] &= ~only(card % RANKS)
    table.holds[seat] |= only(card)


@rule
def foul(table: Table, card: int) -> None:
    """The asker holds the card, or none of its rank. If earlier asks rule one out, the other is known."""
    asker, rank = table.turn, card % RANKS
    collect_from_others(table, asker, -1)
    if has(known_ranks(table, asker), rank):
        mark_held(table, asker, card)
    elif has(table.lacks[asker], card):
        table.lacks[asker] |= of_rank(rank)


@rule
def hand_over(table: Table, card: int, giver: int, taker: int) -> None:
    mark_held(table, giver, card)
    table.hands[giver] &= ~only(card)
    table.holds[giver] &= ~only(card)
    table.hands[taker] |= only(card)
    table.holds[taker] |= only(card)
    table.lacks[taker] &= ~only(card)


@rule
def start(table: Table) -> None:
    shuffle_pack(table)
    deal_out(table, table.hands, size(table.stock))
    for seat in range(table.players):
        lay_books(table, seat)
    table.last_asker = NOBODY
    pass_turn_from(table, 0)


@rule
def legal(table: Table) -> None:
    cards = in_play(table) if table.fouls else proper_asks(table.hands[table.turn])
    for places in range(1, table.players):
        if table.hands[left(table, table.turn, places)]:
            table.legal[places - 1] = cards


@rule
def apply(table: Table, action: int) -> None:
    asker = table.turn
    asked, card = decode_ask(table, action)
    table.last_asker, table.last_asked, table.last_card, table.last_book = asker, asked, card, False
    if not has(proper_asks(table.hands[asker]), card):
        table.last_outcome = FOUL
        foul(table, card)
    else:
        table.holds_some[asker] |= only(card % RANKS) & ~known_ranks(table, asker)
        table.lacks[asker] |= only(card)
        table.lacks[asked] |= only(card)
        table.last_outcome = HIT if has(table.hands[asked], card) else MISS
    if table.last_outcome == HIT:
        hand_over(table, card, asked, asker)
        lay_books(table, asker)
    pass_turn_from(table, asker if table.last_outcome == HIT else left(table, asker, 1))


@rule
def standing(table: Table, payoffs: Doubles) -> None:
    if table.stakes:
        pay_scores(table, payoffs)
    else:
        best_score_wins(table, payoffs)
