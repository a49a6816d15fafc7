"""Donkey, Pig and Spoons: the options, the table and the rules."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import (
    ALL_CARDS,
    CARDS,
    NO_CARD,
    RANKS,
    card_at,
    has,
    move_all,
    only,
    pop,
    push,
    remove_at,
    size,
)
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, lowest, wipe
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.packs import highest_ranks
from parlour_envs.core.records import (
    Bookkeeping,
    BookkeepingFlag,
    Bytes,
    Doubles,
    Ints,
    SeatDoubles,
    SeatInts,
    SeatSet,
    Stack,
    Stored,
)
from parlour_envs.core.table import (
    ENDED,
    NOBODY,
    BaseTable,
    best_score_wins,
    by_lot,
    everyone,
    leaders,
    left,
    move_deal_on,
    next_among,
    places_left,
    random_below,
    random_fraction,
    share_out,
    shuffle,
    shuffle_pack,
)

MOST_PLAYERS = 13
WATCH, CLAIM = RANKS, RANKS + 1
DONKEY_RULES, PIG_RULES, SPOONS_RULES = range(3)
REMEMBERED = 4  # ticks of cues in an observation
HAZARD = 0.05  # the chance of a first claim on any tick, as `suspicion` assumes it
LOSSES = "lost deals that lose the game"


@dataclass(frozen=True)
class DonkeyOptions(BaseOptions):
    num_players: int = player_count(5, 3, MOST_PLAYERS)
    losses: int = option(6, LOSSES, 1, 1000)
    max_ticks: int = option(200, "ticks after which a deal is thrown in", 1, 100_000)
    notice_passing: float = option(0.15, "the chance to notice each claimer while passing", 0, 1)
    notice_watching: float = option(0.6, "the chance to notice each claimer while watching", 0, 1)
    false_alarm: float = option(0.02, "the chance of a cue with no cause", 0, 1)

    def pack(self) -> int:
        return highest_ranks(self.num_players)

    def step_limit(self) -> int:
        # With few ticks to a deal, most deals are thrown in.
        return self.num_players * self.losses * (2 * self.max_ticks + 100_000 // self.max_ticks)

    def score_span(self) -> float:
        return self.losses


@dataclass(frozen=True)
class PigOptions(DonkeyOptions):
    losses: int = option(10, LOSSES, 1, 1000)

    def table_fields(self) -> dict[str, Any]:
        return {"rules": PIG_RULES}


@dataclass(frozen=True)
class SpoonsOptions(DonkeyOptions):
    num_players: int = player_count(4, 2, MOST_PLAYERS)
    losses: int = option(1, "lost deals that put a player out", 1, 1000)
    packs: int | None = option(None, "how many packs: 1, or 2 above eight players", 1, 2, int)

    def check(self) -> None:
        if self.packs == 1 and self.num_players > 10:
            raise ValueError(f"One pack serves at most ten players, so {self.num_players} need packs=2.")

    def pack(self) -> int:
        return ALL_CARDS

    def eliminated_payoff(self) -> float:
        return -1 / (self.num_players - 1)  # one seat wins, and the rest share the loss

    def table_fields(self) -> dict[str, Any]:
        return {"rules": SPOONS_RULES, "packs": self.packs or (1 if self.num_players <= 8 else 2)}


class Table(BaseTable):
    SEATS = ROWS = MOST_PLAYERS
    STACK = 2 * CARDS + 1

    hands: Annotated[Bytes, Stored(np.int8, (MOST_PLAYERS, 6))]  # stacks, since two packs repeat cards
    claimed: SeatSet
    tick: int
    waste: Stack
    rules: int
    losses: int
    max_ticks: int
    notice_passing: float
    notice_watching: float
    false_alarm: float
    # Each seat's own memory of this deal.
    passed: SeatInts
    received: SeatInts
    arrivals: Annotated[Bytes, Stored(np.int8, (MOST_PLAYERS, RANKS))]  # cards received of each rank, up to 8
    cues: Annotated[Ints, Stored(np.int64, (MOST_PLAYERS,), "set", REMEMBERED)]  # member 0 is the latest tick
    watched: Annotated[Ints, Stored(np.int64, (MOST_PLAYERS,), "set", REMEMBERED)]
    suspicion: SeatDoubles
    last_loser: Bookkeeping
    last_false_start: BookkeepingFlag


@rule
def still_in(table: Table) -> int:
    return everyone(table) & ~table.eliminated


@rule
def unclaimed(table: Table) -> int:
    return still_in(table) & ~table.claimed


@rule
def ranks_held(hand: Bytes) -> int:
    ranks = 0
    for place in range(size(hand)):
        ranks |= only(card_at(hand, place) % RANKS)
    return ranks


@rule
def longest_run(hand: Bytes) -> int:
    """The most cards of one rank."""
    tallies = longest = 0  # four bits for each rank
    for place in range(size(hand)):
        shift = 4 * (card_at(hand, place) % RANKS)
        tallies += 1 << shift
        longest = max(longest, (tallies >> shift) & 15)
    return longest


@rule
def holding_sets(table: Table, seats: int) -> int:
    holders = 0
    for seat in range(table.players):
        if has(seats, seat) and longest_run(table.hands[seat]) >= 4:
            holders |= only(seat)
    return holders


@rule
def may_pass(table: Table, seat: int) -> bool:
    return size(table.hands[seat]) == (5 if table.rules == SPOONS_RULES else 4)


@rule
def first_in_line(table: Table) -> int:
    return next_among(table, left(table, table.dealer, table.players - 1), unclaimed(table))


@rule
def receive(table: Table, seat: int, card: int) -> None:
    push(table.hands[seat], card)
    table.received[seat] = card
    table.arrivals[seat, card % RANKS] = min(8, table.arrivals[seat, card % RANKS] + 1)


@rule
def draw_for_line(table: Table) -> None:
    if table.rules == SPOONS_RULES and size(table.hands[first_in_line(table)]) == 4:
        if size(table.stock) == 0:
            move_all(table.waste, table.stock)
            shuffle(table, table.stock)
        receive(table, first_in_line(table), pop(table.stock))


@rule
def forget(table: Table, seat: int) -> None:
    table.passed[seat] = table.received[seat] = NO_CARD
    table.cues[seat] = table.watched[seat] = 0
    table.suspicion[seat] = 0
    wipe(table.arrivals[seat])


@rule
def deal(table: Table) -> None:
    shuffle_pack(table)
    wipe(table.hands)
    wipe(table.waste)
    table.claimed = table.tick = 0
    seat = table.dealer
    for _ in range(4 * count(still_in(table))):
        seat = next_among(table, seat, still_in(table))
        push(table.hands[seat], pop(table.stock))
    for seat in range(table.players):
        forget(table, seat)
    draw_for_line(table)


@rule
def judge_claims(table: Table, claimers: int) -> int:
    """Returns the loser of the deal, if these claims make one."""
    first, with_sets = table.claimed == 0, holding_sets(table, claimers)
    table.claimed |= claimers
    table.last_false_start = first and with_sets == 0
    if table.last_false_start or unclaimed(table) == 0:
        return by_lot(table, claimers & ~with_sets or claimers)
    return lowest(unclaimed(table)) if count(unclaimed(table)) == 1 else NOBODY


@rule
def take_out(table: Table, hand: Bytes, action: int) -> int:
    """The lowest suit of the chosen rank, or for a watcher any card."""
    if action == WATCH:
        return remove_at(hand, random_below(table, size(hand)))
    chosen, least = 0, CARDS
    for place in range(size(hand)):
        card = card_at(hand, place)
        if card % RANKS == action and card < least:
            chosen, least = place, card
    return remove_at(hand, chosen)


@rule
def receiver_from(table: Table, seat: int) -> int:
    """Who gets this seat's card. At the end of the line in Spoons it is nobody: the card goes to the waste."""
    receiver = next_among(table, seat, unclaimed(table))
    wraps = places_left(table, table.dealer, receiver) <= places_left(table, table.dealer, seat)
    return NOBODY if table.rules == SPOONS_RULES and wraps else receiver


@rule
def pass_cards(table: Table, actions: Ints) -> None:
    for seat in range(table.players):
        passes = has(unclaimed(table), seat) and may_pass(table, seat)
        table.passed[seat] = take_out(table, table.hands[seat], actions[seat]) if passes else NO_CARD
        table.received[seat] = NO_CARD
    for seat in range(table.players):
        if table.passed[seat] != NO_CARD:
            receiver = receiver_from(table, seat)
            if receiver == NOBODY:
                push(table.waste, table.passed[seat])
            else:
                receive(table, receiver, table.passed[seat])


@rule
def give_cue(table: Table, seat: int, watching: bool) -> None:
    notice = own_notice = table.notice_watching if watching else table.notice_passing
    if table.rules == PIG_RULES and has(table.claimed, left(table, seat, table.players - 1)):
        notice = table.notice_watching
    quiet = 1 - table.false_alarm
    for _ in range(count(table.claimed)):
        quiet *= 1 - notice
    cue = random_fraction(table) >= quiet
    table.cues[seat] = (table.cues[seat] << 1 | cue) & (only(REMEMBERED) - 1)
    table.watched[seat] = (table.watched[seat] << 1 | watching) & (only(REMEMBERED) - 1)
    # Bayes' rule, on nothing but the seat's own choice and cue.
    prior = table.suspicion[seat] + (1 - table.suspicion[seat]) * HAZARD
    quiet_if_claimed = (1 - table.false_alarm) * (1 - own_notice)
    claimed = prior * (1 - quiet_if_claimed if cue else quiet_if_claimed)
    either = claimed + (1 - prior) * (table.false_alarm if cue else 1 - table.false_alarm)
    table.suspicion[seat] = claimed / either if either > 0 else 1.0


@rule
def lose_deal(table: Table, loser: int) -> None:
    table.last_loser = loser
    table.scores[loser] -= 1
    if -table.scores[loser] == table.losses:
        if table.rules == SPOONS_RULES:
            table.eliminated |= only(loser)
        if table.rules != SPOONS_RULES or count(still_in(table)) == 1:
            table.status = ENDED


@rule
def start(table: Table) -> None:
    table.last_loser = NOBODY
    deal(table)


@rule
def legal(table: Table) -> None:
    for seat in range(table.players):
        table.legal[seat] = only(WATCH)
        if has(unclaimed(table), seat):
            table.legal[seat] |= only(CLAIM) | (ranks_held(table.hands[seat]) if may_pass(table, seat) else 0)


@rule
def apply(table: Table, actions: Ints) -> None:
    claimers = 0
    for seat in range(table.players):
        claimers |= (actions[seat] == CLAIM) << seat
    table.tick += 1
    table.last_loser = loser = judge_claims(table, claimers) if claimers else NOBODY
    if loser != NOBODY:
        lose_deal(table, loser)
    if table.status == ENDED:
        return
    if loser != NOBODY or table.tick == table.max_ticks:
        move_deal_on(table)
        deal(table)
        return
    pass_cards(table, actions)
    for seat in range(table.players):
        if has(unclaimed(table), seat):
            give_cue(table, seat, actions[seat] == WATCH)
        else:
            table.cues[seat] = 0
    draw_for_line(table)


@rule
def standing(table: Table, payoffs: Doubles) -> None:
    if table.rules == SPOONS_RULES:
        best_score_wins(table, payoffs)
    else:
        losers = leaders(table, table.scores, -1)
        share_out(table, everyone(table) & ~losers, losers, payoffs)
