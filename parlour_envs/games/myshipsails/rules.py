"""My Ship Sails: the rules."""

from parlour_envs.core.cards import SUITS, of_suit, only, size
from parlour_envs.core.events import tell
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, lowest, scratch, wipe
from parlour_envs.core.records import Doubles, Ints
from parlour_envs.core.table import ENDED, PLAYING, deal_out, declare_winners, leaders, left, shuffle_pack
from parlour_envs.games.myshipsails import events
from parlour_envs.games.myshipsails.memory import remember
from parlour_envs.games.myshipsails.table import HAND, MOST_PLAYERS, Table


@rule
def start(table: Table) -> None:
    shuffle_pack(table)
    deal_out(table, table.hands, HAND * table.players)
    tell(table, events.DEAL, table.dealer, size(table.stock))
    for seat in range(table.players):
        tell(table, events.HAND, seat, table.hands[seat])
    wipe(table.stock)  # the rest are set aside
    launch_ships(table)


@rule
def legal(table: Table) -> None:
    for seat in range(table.players):
        for suit in range(SUITS):
            table.legal[seat] |= (table.hands[seat] & of_suit(suit) != 0) << suit


@rule
def apply(table: Table, actions: Ints) -> None:
    table.tick += 1
    passing = scratch(MOST_PLAYERS)
    for seat in range(table.players):
        passing[seat] = lowest(table.hands[seat] & of_suit(actions[seat]))
    for seat in range(table.players):
        received = passing[left(table, seat, table.players - 1)]
        table.hands[seat] = table.hands[seat] & ~only(passing[seat]) | only(received)
        tell(table, events.PASS, seat, passing[seat], received)
        remember(table, seat, passing[seat], received)
    launch_ships(table)
    if table.tick == table.max_ticks and table.status == PLAYING:
        call_time(table)


@rule
def standing(table: Table, payoffs: Doubles) -> None:
    lengths = scratch(MOST_PLAYERS)
    for seat in range(table.players):
        lengths[seat] = longest_suit(table.hands[seat])
    declare_winners(table, leaders(table, lengths, 1), payoffs)


@rule
def longest_suit(hand: int) -> int:
    longest = 0
    for suit in range(SUITS):
        longest = max(longest, count(hand & of_suit(suit)))
    return longest


@rule
def launch_ships(table: Table) -> None:
    for seat in range(table.players):
        if longest_suit(table.hands[seat]) == HAND:
            table.scores[seat], table.status = 1, ENDED
            tell(table, events.SAIL, seat, table.bird_sings, table.hands[seat])


@rule
def call_time(table: Table) -> None:
    table.status = ENDED
    tell(table, events.TIME, table.tick)
    for seat in range(table.players):
        tell(table, events.LENGTH, seat, longest_suit(table.hands[seat]))
