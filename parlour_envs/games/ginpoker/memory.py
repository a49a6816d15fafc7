"""Gin Poker: the cards that everyone has seen go into a hand, or into the stock."""

from parlour_envs.core.cards import only
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import wipe
from parlour_envs.games.ginpoker.table import Table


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
