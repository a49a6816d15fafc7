"""My Ship Sails: what a seat observes, and how to resample what it cannot see."""

from typing import Annotated

from parlour_envs.core.cards import CARDS, RANKS, SUITS, of_suit, only
from parlour_envs.core.jit import rule
from parlour_envs.core.layout import Remembered, Seen
from parlour_envs.core.machine import count, spread, wipe
from parlour_envs.core.records import Floats
from parlour_envs.core.table import ENDED, by_lot, left
from parlour_envs.games.myshipsails.rules import longest_suit
from parlour_envs.games.myshipsails.table import HAND, MOST_PLAYERS, Table, remember

PATIENCE = 16  # the longest wait for a suit that an observation tells apart


class View:
    hand: Annotated[Floats, Seen("your cards", "card")]
    suits: Annotated[Floats, Seen("your cards of each suit, over 7", "suit")]
    passed: Annotated[Floats, Remembered("the suit that you passed on the last tick", "suit")]
    received: Annotated[Floats, Remembered("the suit that reached you on the last tick", "suit")]
    inflow: Annotated[Floats, Remembered("a running mean of the suits received, with weight 1/4 on the latest", "suit")]
    outflow: Annotated[Floats, Remembered("the same for the suits passed", "suit")]
    waited: Annotated[Floats, Remembered("ticks since each suit last reached you, over 16, at most 1", "suit")]
    tick: Annotated[float, Seen("ticks played `t`, as `t / (t + 10)`")]
    ticks_left: Annotated[float, Seen("ticks left, over 50, at most 1")]
    full_pack: Annotated[float, Seen("all 52 cards were shuffled")]
    players: Annotated[float, Seen("players, over 7")]


@rule
def observe(table: Table, seat: int, view: View) -> None:
    spread(view.hand, 0, table.hands[seat], CARDS)
    for suit in range(SUITS):
        view.suits[suit] = count(table.hands[seat] & of_suit(suit)) * (1 / HAND)
        view.inflow[suit] = table.inflow[seat, suit]
        view.outflow[suit] = table.outflow[seat, suit]
        view.waited[suit] = min(PATIENCE, table.tick - table.arrived[seat, suit]) * (1 / PATIENCE)
    if table.tick:
        view.passed[table.passed[seat] // RANKS] = view.received[table.received[seat] // RANKS] = 1
    view.tick = table.tick / (table.tick + 10)
    view.ticks_left = min(50, table.max_ticks - table.tick) * (1 / 50)
    view.full_pack = table.players > 4
    view.players = table.players * (1 / MOST_PLAYERS)


@rule
def resample(table: Table, seat: int) -> None:
    passed = only(table.passed[seat]) if table.tick else 0
    sailing = True
    while sailing:
        sailing = False
        unseen = table.pack & ~table.hands[seat] & ~passed
        for places in range(1, table.players):
            hand = passed if places == 1 else 0
            while count(hand) < HAND:
                hand |= only(by_lot(table, unseen & ~hand))
            table.hands[left(table, seat, places)] = hand
            unseen &= ~hand
            sailing |= longest_suit(hand) == HAND and table.status != ENDED
    received = table.passed[seat]
    for places in range(1, table.players if table.tick else 0):
        other = left(table, seat, places)
        after = left(table, seat, places + 1)
        gave = table.received[seat] if after == seat else by_lot(table, table.hands[after])
        wipe(table.inflow[other])
        wipe(table.outflow[other])
        wipe(table.arrived[other])
        remember(table, other, gave, received)
        received = gave
