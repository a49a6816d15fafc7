"""My Ship Sails: what each seat remembers of the cards that it has passed and received."""

from parlour_envs.core.cards import RANKS, SUITS
from parlour_envs.core.jit import rule
from parlour_envs.games.myshipsails.table import Table


@rule
def remember(table: Table, seat: int, passed: int, received: int) -> None:
    table.passed[seat], table.received[seat] = passed, received
    table.arrived[seat, received // RANKS] = table.tick
    for suit in range(SUITS):
        table.inflow[seat, suit] = 0.75 * float(table.inflow[seat, suit]) + 0.25 * (suit == received // RANKS)
        table.outflow[seat, suit] = 0.75 * float(table.outflow[seat, suit]) + 0.25 * (suit == passed // RANKS)
