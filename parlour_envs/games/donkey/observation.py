"""Donkey, Pig and Spoons: what a seat observes, and how to resample what it cannot see."""

from typing import Annotated

import numpy as np

from parlour_envs.core.cards import CARDS, NO_CARD, RANKS, card_at, has, only, pop, push, push_all, remove_at, size
from parlour_envs.core.jit import rule
from parlour_envs.core.layout import Remembered, Seen
from parlour_envs.core.machine import count, scale, scratch, spread, wipe
from parlour_envs.core.records import Bytes, Floats
from parlour_envs.core.table import NOBODY, by_lot, left, places_left, random_fraction, seen_from, shuffle
from parlour_envs.games.donkey.rules import give_cue, longest_run, receive, receiver_from
from parlour_envs.games.donkey.table import MOST_PLAYERS, REMEMBERED, SPOONS_RULES, Table, forget, still_in, unclaimed


class View:
    hand: Annotated[Floats, Seen("your cards of each rank, over 5", "rank")]
    passed: Annotated[Floats, Remembered("the rank that you passed on the last tick", "rank")]
    received: Annotated[Floats, Remembered("the rank that reached you on the last tick", "rank")]
    arrivals: Annotated[
        Floats, Remembered("cards of each rank that have reached you in this deal, over 8, at most 1", "rank")
    ]
    longest: Annotated[Floats, Seen("you hold at most one, two, three or four of a rank", "length")]
    cues: Annotated[Floats, Remembered("your cues on the last four ticks, latest first", "tick")]
    watched: Annotated[Floats, Remembered("whether you watched on those ticks", "tick")]
    suspicion: Annotated[float, Remembered("the chance that someone has claimed, judged from your cues alone")]
    claimed: Annotated[float, Seen("you have claimed")]
    fifth_card: Annotated[float, Seen("you hold five cards")]
    tick: Annotated[float, Seen("ticks in this deal `t`, as `t / (t + 10)`")]
    time_used: Annotated[float, Seen("ticks in this deal, over `max_ticks`")]
    losses: Annotated[Floats, Seen("lost deals, over `losses`", "seat")]
    still_in: Annotated[Floats, Seen("who is in the game", "seat")]
    rivals: Annotated[float, Seen("one over the number of others in the game")]
    place: Annotated[float, Seen("how many places left of the dealer you sit, over 13")]
    pack: Annotated[float, Seen("cards in the game, over 104")]
    notice_passing: Annotated[float, Seen("the option")]
    notice_watching: Annotated[float, Seen("the option")]
    false_alarm: Annotated[float, Seen("the option")]


@rule
def observe(table: Table, seat: int, view: View) -> None:
    hand = table.hands[seat]
    for place in range(size(hand)):
        view.hand[card_at(hand, place) % RANKS] += np.float32(0.2)
    if size(hand):
        view.longest[min(longest_run(hand), 4) - 1] = 1
    if table.passed[seat] != NO_CARD:
        view.passed[table.passed[seat] % RANKS] = 1
    if table.received[seat] != NO_CARD:
        view.received[table.received[seat] % RANKS] = 1
    scale(view.arrivals, table.arrivals[seat], 0.125, RANKS)
    spread(view.cues, 0, table.cues[seat], REMEMBERED)
    spread(view.watched, 0, table.watched[seat], REMEMBERED)
    view.suspicion = table.suspicion[seat]
    view.claimed = has(table.claimed, seat)
    view.fifth_card = size(hand) == 5
    view.tick = table.tick / (table.tick + 10)
    view.time_used = table.tick / table.max_ticks
    per_loss = 1 / table.losses
    for places in range(table.players):
        view.losses[places] = abs(table.scores[left(table, seat, places)]) * per_loss
    spread(view.still_in, 0, seen_from(table, seat, still_in(table)), MOST_PLAYERS)
    view.rivals = 1 / max(1, count(still_in(table)) - 1)
    view.place = places_left(table, table.dealer, seat) * (1 / MOST_PLAYERS)
    view.pack = count(table.pack) * table.packs * (1 / (2 * CARDS))
    view.notice_passing = table.notice_passing
    view.notice_watching = table.notice_watching
    view.false_alarm = table.false_alarm


@rule
def take_from(pool: Bytes, card: int) -> int:
    """Remove one copy of a card from the pool, and return it. Returns NO_CARD if the pool has none."""
    for place in range(size(pool)):
        if card_at(pool, place) == card:
            return remove_at(pool, place)
    return NO_CARD


@rule
def imagine_claimer(table: Table, seat: int, pool: Bytes) -> None:
    """Give another seat a set and a claim, if the viewer's cues suggest one and the cards allow it."""
    mine = table.claimed
    others = still_in(table) & ~only(seat)
    follower = mine != 0 and longest_run(table.hands[seat]) < 4
    believed = follower or (has(unclaimed(table), seat) and random_fraction(table) < table.suspicion[seat])
    tallies = scratch(RANKS)
    ranks = 0
    for place in range(size(pool)):
        tallies[card_at(pool, place) % RANKS] += 1
    for rank in range(RANKS):
        ranks |= (tallies[rank] >= 4) << rank
    if believed and ranks and count(unclaimed(table)) > 2:
        claimer = by_lot(table, others)
        rank = by_lot(table, ranks)
        table.claimed |= only(claimer)
        for place in range(size(pool) - 1, -1, -1):
            if card_at(pool, place) % RANKS == rank and size(table.hands[claimer]) < 4:
                push(table.hands[claimer], remove_at(pool, place))


@rule
def resample(table: Table, seat: int) -> None:
    pool = table.stock
    passed = table.passed[seat]
    wipe(pool)
    wipe(table.waste)
    for _ in range(table.packs):
        push_all(pool, table.pack)
    for place in range(size(table.hands[seat])):
        take_from(pool, card_at(table.hands[seat], place))
    passed = take_from(pool, passed)
    shuffle(table, pool)
    table.claimed &= only(seat)
    for other in range(table.players):
        if other != seat:
            wipe(table.hands[other])
            forget(table, other)
    imagine_claimer(table, seat, pool)
    if passed != NO_CARD:
        receiver = receiver_from(table, seat)
        if receiver in (NOBODY, seat):
            push(table.waste, passed)
        else:
            receive(table, receiver, passed)
    in_line = 0
    for places in range(table.players):
        other = left(table, table.dealer, places)
        waiting = has(unclaimed(table), other)
        # In Spoons the fifth cards reach one more seat on each tick.
        cards = 5 if table.rules == SPOONS_RULES and waiting and in_line <= table.tick else 4
        in_line += waiting
        while other != seat and has(still_in(table), other) and size(table.hands[other]) < cards:
            push(table.hands[other], pop(pool))
        if other != seat and waiting and table.tick:
            give_cue(table, other, False)
    # All that has been drawn and is in no hand lies in the waste, which is remade as it runs round.
    spare = size(pool) + size(table.waste)
    for _ in range(min(size(pool), max(0, table.tick + 1 - in_line) % max(1, spare))):
        push(table.waste, pop(pool))
