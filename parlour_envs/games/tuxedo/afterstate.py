"""Tuxedo: the view by which a seat judges the position that its move leaves.

Most of it is about the next turn: what each value of card could take, how likely the next player is to hold that value,
and what the seat could take in reply. A *gain* is the points for a capture, with a little more for each card.

The agent td-v0 reads this view, so it is as fixed as the observation.
"""

from typing import Annotated

import numpy as np

from parlour_envs.core.afterstates import AfterstateView
from parlour_envs.core.cards import has, only, size, without_lowest
from parlour_envs.core.jit import rule
from parlour_envs.core.layout import Items, Layout, Remembered, Seen
from parlour_envs.core.machine import count, lowest, scratch
from parlour_envs.core.records import Floats, Ints
from parlour_envs.core.table import left, places_left
from parlour_envs.games.tuxedo.captures import (
    LISTS,
    best_capture,
    best_with_laid_card,
    can_capture,
    list_captures,
    list_groups,
)
from parlour_envs.games.tuxedo.observation import gone_cards, of_value
from parlour_envs.games.tuxedo.piles import builds_worth, cards_under, value, values_in
from parlour_envs.games.tuxedo.table import (
    ALL_CARDS,
    CALLING,
    CARDS,
    MOST_PLAYERS,
    ONES,
    REDS,
    VALUES,
    YELLOWS,
    Table,
)

POINTS = 40  # Points are divided by this, which is more than nearly any capture scores.


class View:
    hand: Annotated[Floats, Seen("your cards of the value, over 4", "value")]
    hand_red: Annotated[Floats, Seen("you hold the red card of the value", "value")]
    hand_yellow: Annotated[Floats, Seen("you hold the yellow card of the value", "value")]
    loose: Annotated[Floats, Seen("loose cards of the value, over 4", "value")]
    loose_red: Annotated[Floats, Seen("the red card of the value is loose", "value")]
    loose_yellow: Annotated[Floats, Seen("the yellow card of the value is loose", "value")]
    built: Annotated[Floats, Seen("cards in builds of the value, over 14", "value")]
    unseen: Annotated[Floats, Remembered("unseen cards of the value, over 4", "value")]
    unseen_coloured: Annotated[Floats, Remembered("unseen red and yellow cards of the value, over 2", "value")]
    held_next: Annotated[Floats, Remembered("the chance that the next player holds the value", "value")]
    held_later: Annotated[Floats, Remembered("about the chance that a later player holds it", "value")]
    haul: Annotated[Floats, Seen("the cards that the value could take, over 14", "value")]
    gain: Annotated[Floats, Seen("what the best such capture gains, over 40", "value")]
    cleared: Annotated[Floats, Seen("that capture empties the centre", "value")]
    risk: Annotated[Floats, Remembered("what an unseen card could then gain on average, over 40", "value")]
    lay_risk: Annotated[Floats, Remembered("the same from your card of the value, if you laid it now", "value")]
    own_gain: Annotated[Floats, Seen("the gain, if you hold the value", "value")]
    threat: Annotated[Floats, Remembered("the gain, times the chance that the next player holds the value", "value")]
    played_next: Annotated[Floats, Remembered("the chance that a greedy next player captures with it", "value")]
    reply: Annotated[Floats, Remembered("what you could gain after the next player plays it, over 40", "value")]
    best_gain: Annotated[float, Seen("the most that one of your cards could gain now, over 40")]
    expected_loss: Annotated[float, Remembered("what a greedy next player can expect to gain, over 40")]
    expected_reply: Annotated[float, Remembered("what you can expect to gain after that, over 40")]
    no_capture: Annotated[float, Remembered("the chance that the next player cannot capture")]
    piles: Annotated[float, Seen("piles in the centre, over 14, at most 1")]
    reds: Annotated[float, Remembered("red cards that are not yet captured, over 14")]
    yellows: Annotated[float, Remembered("yellow cards that are not yet captured, over 14")]
    lead: Annotated[float, Seen("your lead in captured cards over your nearest rival, over 56", low=-1)]
    safety: Annotated[float, Seen("that lead, over the cards that are not yet captured, at most 1", low=-1)]
    cards: Annotated[Floats, Seen("the number of cards in your hand", "count")]
    stock: Annotated[float, Seen("cards in the stock, over 56")]
    last_hand: Annotated[float, Seen("the stock is empty")]
    place: Annotated[Floats, Seen("how far to the left of the dealer you sit", "seat")]
    players: Annotated[Floats, Seen("the number of players, less 1", "seat")]
    calling: Annotated[Floats, Seen("who may call an orange now", "seat")]
    free_lay: Annotated[float, Seen("the option")]
    orange_counts_played: Annotated[float, Seen("the option")]


@rule
def is_foreseeable(table: Table) -> bool:
    """New cards are dealt only after the last card in all the hands has been played."""
    cards = 0
    for seat in range(table.players):
        cards += count(table.hands[seat])
    return cards > 1


@rule
def chance_of_none(wanted: int, pool: int, drawn: int) -> float:
    """The chance that `drawn` cards from the set `pool` include none of the set `wanted`."""
    ways = every_way = 1
    for earlier in range(drawn):
        ways *= max(0, count(pool & ~wanted) - earlier)
        every_way *= max(1, count(pool) - earlier)
    return ways / every_way


@rule
def chance_of_holding(table: Table, seat: int, values: int, unseen: int) -> float:
    """The chance that a seat holds any of this set of values, from what everyone knows of its hand."""
    if table.promised[seat] & values:
        return 1.0
    drawn = count(table.hands[seat]) - count(table.promised[seat])
    return 1 - chance_of_none(ONES * values, unseen & ~(ONES * table.denied[seat]), drawn)


@rule
def observe_capture(captures: Ints, member: int, centre: int, own_values: int, unseen: int, view: View) -> None:
    """The best capture that a value could make, and what it would leave."""
    gain, taken = best_capture(captures, member + 1, centre)
    view.gain[member] = min(1.0, gain / POINTS)
    view.haul[member] = min(1.0, count(taken) / VALUES)
    view.cleared[member] = taken == centre
    for other in range(VALUES):
        if can_capture(captures, other + 1):
            next_gain = min(1.0, best_capture(captures, other + 1, centre & ~taken)[0] / POINTS)
            view.risk[member] += next_gain * count(unseen & of_value(other + 1)) / max(1, count(unseen))
            view.reply[member] = max(view.reply[member], next_gain * has(own_values, other))


@rule
def reply_to_lay(groups: Ints, captures: Ints, laid: int, centre: int, own_values: int, view: View) -> float:
    """The most that the seat could gain after the next player lays this card."""
    best = view.best_gain
    values = own_values >> (value(laid) - 1) << (value(laid) - 1)
    while values:
        best = max(best, best_with_laid_card(groups, captures, lowest(values) + 1, centre, laid) / POINTS)
        values = without_lowest(values)
    return min(1.0, best)


@rule
def observe_next_turn(table: Table, hand: int, unseen: int, view: View) -> int:
    """What each value would do if it were played next. Returns the set of the values that can capture."""
    centre = table.loose | table.builds | table.buried
    own_values = values_in(hand)
    groups = scratch(LISTS)
    captures = scratch(LISTS)
    list_groups(table.loose, groups)
    list_captures(table, groups, captures)
    takes = 0
    for member in range(VALUES):
        if can_capture(captures, member + 1):
            takes |= only(member)
            observe_capture(captures, member, centre, own_values, unseen, view)
            view.own_gain[member] = view.gain[member] * has(own_values, member)
            view.best_gain = max(view.best_gain, view.own_gain[member])

    cards = unseen & ~(ONES * takes)
    while cards:
        laid = lowest(cards)
        cards = without_lowest(cards)
        reply = reply_to_lay(groups, captures, laid, centre, own_values, view)
        view.reply[value(laid) - 1] += reply / count(unseen & of_value(value(laid)))

    while hand:
        laid = lowest(hand)
        hand = without_lowest(hand)
        risk = 0.0
        for worth in range(value(laid), VALUES + 1):
            risk += best_with_laid_card(groups, captures, worth, centre, laid) * count(unseen & of_value(worth))
        risk = min(1.0, risk / (POINTS * max(1, count(unseen))))
        view.lay_risk[value(laid) - 1] = max(view.lay_risk[value(laid) - 1], risk)
    return takes


@rule
def observe_greedy_opponent(table: Table, opponent: int, takes: int, unseen: int, view: View) -> None:
    """What to expect if the opponent makes the capture that gains most, or else lays down any card."""
    better = 0
    chance_of_better = 0.0
    while takes & ~better:
        best = lowest(takes & ~better)
        for member in range(VALUES):
            if view.gain[member] > view.gain[best] and not has(better, member):
                best = member
        better |= only(best)
        chance = chance_of_holding(table, opponent, better, unseen)
        view.played_next[best] = max(0.0, chance - chance_of_better)
        view.expected_loss += view.played_next[best] * view.gain[best]
        view.expected_reply += view.played_next[best] * view.reply[best]
        chance_of_better = chance
    view.no_capture = 1 - chance_of_better

    replies = weights = 0.0
    for member in range(VALUES):
        if not has(takes, member):
            replies += view.held_next[member] * view.reply[member]
            weights += view.held_next[member]
    view.expected_reply += view.no_capture * replies / max(weights, 1e-6)


@rule
def observe_values(table: Table, seat: int, unseen: int, view: View) -> None:
    """Where the cards of each value are. The gains must have been written already."""
    hand = table.hands[seat]
    for member in range(VALUES):
        cards = of_value(member + 1)
        view.hand[member] = count(hand & cards) / 4
        view.hand_red[member] = has(hand, member)
        view.hand_yellow[member] = has(hand, VALUES + member)
        view.loose[member] = count(table.loose & cards) / 4
        view.loose_red[member] = has(table.loose, member)
        view.loose_yellow[member] = has(table.loose, VALUES + member)
        view.built[member] = min(1.0, count(cards_under(table, builds_worth(table, table.builds, member + 1))) / VALUES)
        view.unseen[member] = count(unseen & cards) / 4
        view.unseen_coloured[member] = count(unseen & cards & (REDS | YELLOWS)) / 2
        view.held_next[member] = chance_of_holding(table, left(table, seat, 1), only(member), unseen)
        held_by_none = 1.0
        for places in range(2, table.players):
            held_by_none *= 1 - chance_of_holding(table, left(table, seat, places), only(member), unseen)
        view.held_later[member] = 1 - held_by_none
        view.threat[member] = view.held_next[member] * view.gain[member]


@rule
def observe_deal(table: Table, seat: int, view: View) -> None:
    """How far the deal has gone, and who is winning the race for most cards."""
    uncaptured = ALL_CARDS
    most_of_others = 0
    for other in range(table.players):
        uncaptured &= ~table.captured[other]
        if other != seat:
            most_of_others = max(most_of_others, count(table.captured[other]))
    lead = count(table.captured[seat]) - most_of_others
    view.lead = lead / CARDS
    view.safety = max(-1.0, min(1.0, lead / max(1, count(uncaptured))))
    view.reds = count(uncaptured & REDS) / VALUES
    view.yellows = count(uncaptured & YELLOWS) / VALUES
    view.piles = min(1.0, count(table.loose | table.builds) / VALUES)
    view.cards[min(4, count(table.hands[seat]))] = 1  # A variant may deal more than four.
    view.stock = size(table.stock) / CARDS
    view.last_hand = size(table.stock) == 0
    view.place[places_left(table, table.dealer, seat)] = 1
    view.players[table.players - 1] = 1
    if table.phase == CALLING:
        view.calling[places_left(table, seat, table.turn)] = 1
    view.free_lay = table.free_lay
    view.orange_counts_played = table.orange_counts_played


@rule
def observe(table: Table, seat: int, view: View) -> None:
    hand = table.hands[seat]
    unseen = ALL_CARDS & ~(hand | gone_cards(table) | table.loose | table.builds)
    takes = observe_next_turn(table, hand, unseen, view)
    observe_values(table, seat, unseen, view)
    observe_greedy_opponent(table, left(table, seat, 1), takes, unseen, view)
    observe_deal(table, seat, view)


AFTERSTATE = AfterstateView(
    layout=Layout(
        View,
        {"value": VALUES, "seat": MOST_PLAYERS, "count": 5},
        Items(("value",), actions=(), in_play=(), traits=np.eye(VALUES).tolist()),
    ),
    observe=observe,
    is_foreseeable=is_foreseeable,
)
