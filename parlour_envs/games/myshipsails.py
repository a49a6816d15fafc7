"""My Ship Sails: everyone passes a card left at once, until someone holds seven of a suit."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import CARDS, RANKS, SUITS, of_suit, only
from parlour_envs.core.game import Game
from parlour_envs.core.jit import rule
from parlour_envs.core.layout import Items, Layout, Seen
from parlour_envs.core.machine import count, lowest, scratch, spread, wipe
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.packs import STANDARD, SUIT_LETTERS, SUIT_WORDS, highest_ranks
from parlour_envs.core.records import Doubles, Floats, Ints, SeatCards, SeatInts, Stored
from parlour_envs.core.scene import Scene, Seat, Viewer, hand_pile, players_in
from parlour_envs.core.table import (
    ENDED,
    BaseTable,
    by_lot,
    deal_out,
    declare_winners,
    leaders,
    left,
    shuffle_pack,
)

MOST_PLAYERS = 7
HAND = 7
PATIENCE = 16  # the longest wait for a suit that an observation tells apart


@dataclass(frozen=True)
class Options(BaseOptions):
    num_players: int = player_count(4, 3, MOST_PLAYERS)
    max_ticks: int = option(50, "ticks after which the longest suit wins", 1, 100_000)
    bird_sings: bool = option(False, 'the winner calls "My Bird Sings"')

    def pack(self) -> int:
        return highest_ranks(HAND, self.num_players) if self.num_players <= 4 else super().pack()

    def step_limit(self) -> int:
        return self.max_ticks

    def score_span(self) -> float:
        return 1


class Table(BaseTable):
    SEATS = ROWS = MOST_PLAYERS

    hands: SeatCards
    tick: int
    max_ticks: int
    bird_sings: bool
    # Each seat's own memory.
    passed: SeatInts
    received: SeatInts
    inflow: Annotated[Floats, Stored(np.float32, (MOST_PLAYERS, SUITS))]
    outflow: Annotated[Floats, Stored(np.float32, (MOST_PLAYERS, SUITS))]
    arrived: Annotated[Ints, Stored(np.int64, (MOST_PLAYERS, SUITS))]  # the tick on which each suit last came


class View:
    hand: Annotated[Floats, Seen("your cards", "card")]
    suits: Annotated[Floats, Seen("your cards of each suit, over 7", "suit")]
    passed: Annotated[Floats, Seen("the suit that you passed on the last tick", "suit")]
    received: Annotated[Floats, Seen("the suit that reached you on the last tick", "suit")]
    inflow: Annotated[Floats, Seen("a running mean of the suits received, with weight 1/4 on the latest", "suit")]
    outflow: Annotated[Floats, Seen("the same for the suits passed", "suit")]
    waited: Annotated[Floats, Seen("ticks since each suit last reached you, over 16, at most 1", "suit")]
    tick: Annotated[float, Seen("ticks played `t`, as `t / (t + 10)`")]
    ticks_left: Annotated[float, Seen("ticks left, over 50, at most 1")]
    full_pack: Annotated[float, Seen("all 52 cards were shuffled")]
    players: Annotated[float, Seen("players, over 7")]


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


@rule
def remember(table: Table, seat: int, passed: int, received: int) -> None:
    table.passed[seat], table.received[seat] = passed, received
    table.arrived[seat, received // RANKS] = table.tick
    for suit in range(SUITS):
        table.inflow[seat, suit] = 0.75 * float(table.inflow[seat, suit]) + 0.25 * (suit == received // RANKS)
        table.outflow[seat, suit] = 0.75 * float(table.outflow[seat, suit]) + 0.25 * (suit == passed // RANKS)


@rule
def start(table: Table) -> None:
    shuffle_pack(table)
    deal_out(table, table.hands, HAND * table.players)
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
        remember(table, seat, passing[seat], received)
    launch_ships(table)
    if table.tick == table.max_ticks:
        table.status = ENDED


@rule
def standing(table: Table, payoffs: Doubles) -> None:
    lengths = scratch(MOST_PLAYERS)
    for seat in range(table.players):
        lengths[seat] = longest_suit(table.hands[seat])
    declare_winners(table, leaders(table, lengths, 1), payoffs)


@rule
def observe(table: Table, seat: int, view: View) -> None:
    spread(view.hand, 0, table.hands[seat], CARDS)
    for suit in range(SUITS):
        view.suits[suit] = count(table.hands[seat] & of_suit(suit)) * (1 / HAND)
        view.inflow[suit], view.outflow[suit] = table.inflow[seat, suit], table.outflow[seat, suit]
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
        sailing, unseen = False, table.pack & ~table.hands[seat] & ~passed
        for places in range(1, table.players):
            hand = passed if places == 1 else 0
            while count(hand) < HAND:
                hand |= only(by_lot(table, unseen & ~hand))
            table.hands[left(table, seat, places)] = hand
            unseen &= ~hand
            sailing |= longest_suit(hand) == HAND and table.status != ENDED
    received = table.passed[seat]
    for places in range(1, table.players if table.tick else 0):
        other, after = left(table, seat, places), left(table, seat, places + 1)
        gave = table.received[seat] if after == seat else by_lot(table, table.hands[after])
        wipe(table.inflow[other])
        wipe(table.outflow[other])
        wipe(table.arrived[other])
        remember(table, other, gave, received)
        received = gave


def position(table: Table) -> dict[str, Any]:
    return {"hands": [STANDARD.named(hand) for hand in table.hands]}


def action_name(table: Table, suit: int) -> str:
    return f"pass a {SUIT_WORDS[suit][:-1]}"


def gesture(table: Table, suit: int) -> tuple[str, ...]:
    return (f"suit:{SUIT_LETTERS[suit]}",)


def last_move(table: Table, viewer: Viewer) -> str:
    if sailed := sum(only(seat) for seat in range(table.players) if table.scores[seat]):
        return f'"My {"Bird Sings" if table.bird_sings else "Ship Sails"}!" from {players_in(sailed)}.'
    if table.tick == 0 or viewer is None:
        return "Cards move left." if table.tick else ""
    return f"You pass {STANDARD.names[table.passed[viewer]]}. {STANDARD.names[table.received[viewer]]} reaches you."


def scene(table: Table, viewer: Viewer) -> Scene:
    seats = [
        Seat([hand_pile(hand, seat, viewer, "suit", by_suit=True)], ["seven of a suit"] * bool(table.scores[seat]))
        for seat, hand in enumerate(table.hands[: table.players])
    ]
    return Scene(seats, last=last_move(table, viewer), note=f"Tick {table.tick} of {table.max_ticks}.")


MYSHIPSAILS = Game(
    name="myshipsails",
    title="My Ship Sails",
    simultaneous=True,
    options=Options,
    table=Table,
    layout=Layout(View, {"card": CARDS, "suit": SUITS}, Items(("suit",), actions=(0,), in_play=("suits",))),
    actions=SUITS,
    row=SUITS,
    start=start,
    legal=legal,
    apply=apply,
    observe=observe,
    resample=resample,
    standing=standing,
    position=position,
    action_name=action_name,
    gesture=gesture,
    scene=scene,
)
