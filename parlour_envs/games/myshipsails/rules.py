"""My Ship Sails: the rules, and then the events that they tell to the players."""

from parlour_envs.core.cards import SUITS, of_suit, only, size
from parlour_envs.core.events import Events, tell
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, lowest, scratch, wipe
from parlour_envs.core.records import Doubles, Ints
from parlour_envs.core.table import ENDED, PLAYING, deal_out, declare_winners, leaders, left, shuffle_pack
from parlour_envs.games.myshipsails.table import HAND, MOST_PLAYERS, Table, remember


@rule
def start(table: Table) -> None:
    shuffle_pack(table)
    deal_out(table, table.hands, HAND * table.players)
    tell(table, DEAL_EVENT, table.dealer, size(table.stock))
    for seat in range(table.players):
        tell(table, HAND_EVENT, seat, table.hands[seat])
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
        tell(table, PASS_EVENT, seat, passing[seat], received)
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
    """End the game if any seats hold seven cards of a suit."""
    for seat in range(table.players):
        if longest_suit(table.hands[seat]) == HAND:
            table.scores[seat] = 1
            table.status = ENDED
            tell(table, SAIL_EVENT, seat, table.bird_sings, table.hands[seat])


@rule
def call_time(table: Table) -> None:
    """End the game because `max_ticks` ticks have been played."""
    table.status = ENDED
    tell(table, TIME_EVENT, table.tick)
    for seat in range(table.players):
        tell(table, LENGTH_EVENT, seat, longest_suit(table.hands[seat]))


# The events: each has a name, a sentence for people, and the details that `tell` must give, in order.

EVENTS = Events()
DEAL_EVENT = EVENTS.add(
    "deal", "{seat:deals} seven cards each[, and {aside} are set aside]", seat="seat", aside="number"
)
HAND_EVENT = EVENTS.add("hand", "{seat:is} dealt {cards}", private=True, seat="seat", cards="cards")
PASS_EVENT = EVENTS.add(
    "pass",
    "{seat:passes} {card}, and {seat:~receives} {received}",
    private=True,
    seat="seat",
    card="card",
    received="card",
)
SAIL_EVENT = EVENTS.add(
    "sail",
    '{seat:calls} "{call}!", and {seat:~shows} {cards}',
    seat="seat",
    call=("My Ship Sails", "My Bird Sings"),
    cards="cards",
)
TIME_EVENT = EVENTS.add(
    "time", "nobody has seven of a suit after {ticks:tick}, so the longest suit wins", ticks="number"
)
LENGTH_EVENT = EVENTS.add("length", "{seat:'s} longest suit has {count:card}", seat="seat", count="number")
