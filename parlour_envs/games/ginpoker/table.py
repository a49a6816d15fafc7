"""Gin Poker: the options, the state of a game, and what the players remember."""

from dataclasses import dataclass
from typing import Any

from parlour_envs.core.cards import CARDS, only
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, wipe
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.records import CardSet, SeatCards, SeatSet, Stack
from parlour_envs.core.table import ENDED, BaseTable

MOST_PLAYERS = 8
DISCARD, KNOCK, OTHER = range(3)  # rows of actions
TAKE, DRAW, IN, OUT = range(CARDS * OTHER, CARDS * OTHER + 4)  # the actions in the row OTHER
DECLARING, DRAWING, DISCARDING = range(3)  # the phases


@dataclass(frozen=True)
class Options(BaseOptions):
    num_players: int = player_count(4, 2, MOST_PLAYERS)
    deals: int | None = option(None, "how many deals: 1, or 10 with `guts`", 1, 10_000, int)
    guts: bool = option(False, "declare In or Out; losers who were In match the pot")
    kitty: bool = option(False, "a face-down dummy hand also competes")
    high_low: bool = option(False, "half the pot goes to the best ace-to-five low")
    max_rounds: int = option(20, "turns each before hands are shown anyway", 1, 10_000)
    max_match: int = option(100, "the most that a loser pays with `guts`", 0, 1_000_000)

    def deal_count(self) -> int:
        return self.deals or (10 if self.guts else 1)

    def step_limit(self) -> int:
        return self.deal_count() * self.num_players * (2 * self.max_rounds + 3)

    def worst_payoff(self) -> float:
        """The payoff for losing every deal while the pot grows as fast as it can."""
        paid = pot = 0
        for _ in range(self.deal_count()):
            pot += self.num_players
            match = min(pot, self.max_match) if self.guts else 0
            paid += 1 + match
            pot = pot + match * self.num_players if self.kitty else match * (self.num_players - 1)
        return -paid

    def score_span(self) -> float:
        return -self.worst_payoff()

    def table_fields(self) -> dict[str, Any]:
        return {"deals": self.deal_count()}


class Table(BaseTable):
    SEATS = MOST_PLAYERS
    ROWS = 3

    hands: SeatCards
    discards: Stack
    kitty_cards: CardSet
    pot: float
    phase: int
    playing: SeatSet  # who is In; a secret until all have declared
    turns: int
    knocker: int
    taken: SeatCards  # cards that everyone saw go into each hand
    restocked: CardSet  # the discards that made the present stock, less those seen since
    deals: int
    guts: bool
    kitty: bool
    high_low: bool
    max_rounds: int
    max_match: int


@rule
def is_contested(table: Table) -> bool:
    """Whether hands must be shown. A lone player shows a hand only if there is a kitty to beat."""
    return count(table.playing) + table.kitty > 1


@rule
def is_shown_down(table: Table) -> bool:
    """Whether the last deal's hands lie face up."""
    return table.status == ENDED and not table.offenders and is_contested(table)


# The rules call the functions below to record the cards that everyone has seen go into a hand, or into the stock.


@rule
def forget_deal(table: Table) -> None:
    wipe(table.taken)
    table.restocked = 0


@rule
def note_held(table: Table, seat: int, cards: int) -> None:
    table.taken[seat] |= cards


@rule
def note_discard(table: Table, seat: int, card: int) -> None:
    table.taken[seat] &= ~only(card)
    table.restocked &= ~only(card)


@rule
def note_restock(table: Table, cards: int) -> None:
    table.restocked = cards
