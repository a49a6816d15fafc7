"""Tuxedo: what a seat observes, and how to resample what it cannot see."""

from typing import Annotated

import numpy as np

from parlour_envs.core.cards import NO_CARD, has, only, push_all, size, without_lowest
from parlour_envs.core.hidden import NO_LIMIT, SLOTS, add_slots, deal_hidden
from parlour_envs.core.jit import rule
from parlour_envs.core.layout import Remembered, Seen
from parlour_envs.core.machine import count, count_suits, lowest, scratch, spread, wipe
from parlour_envs.core.records import Floats
from parlour_envs.core.table import left, shuffle
from parlour_envs.games.tuxedo.piles import builds_worth, can_join_group, cards_under, value, worth_of
from parlour_envs.games.tuxedo.rules import begin_turn
from parlour_envs.games.tuxedo.table import (
    ALL_CARDS,
    ALL_VALUES,
    CALLING,
    CARDS,
    CHOOSING,
    FIVES,
    LITTLE_SWEEP,
    MOST_PLAYERS,
    ONES,
    ORANGE,
    PICK,
    REDS,
    SUMS,
    VALUE_OF,
    VALUES,
    YELLOWS,
    Table,
)

FOURTEENTHS, QUARTERS = ((np.arange(whole + 1) / whole).astype(np.float32) for whole in (VALUES, 4))

# Four sets of sums share one integer: of any cards, and of cards that include a red, a yellow or a five.
ANY, WITH_RED, WITH_YELLOW, WITH_FIVE = range(0, 60, VALUES + 1)
SETS_JOINED = np.array(
    [1 | has(REDS, c) << WITH_RED | has(YELLOWS, c) << WITH_YELLOW | has(FIVES, c) << WITH_FIVE for c in range(CARDS)]
)
ROOM_FOR = (SUMS >> VALUE_OF) * sum(1 << part for part in (ANY, WITH_RED, WITH_YELLOW, WITH_FIVE))


class View:
    hand: Annotated[Floats, Seen("your cards", "card")]
    loose: Annotated[Floats, Seen("loose cards in the centre", "card")]
    build: Annotated[Floats, Seen("the top card of each build", "card")]
    gone: Annotated[Floats, Remembered("cards captured in this deal, or under a build", "card")]
    worth: Annotated[Floats, Seen("the value of a card in your hand, or of the pile under a top card, over 14", "card")]
    depth: Annotated[Floats, Seen("cards in the pile, over 14", "card")]
    fives: Annotated[Floats, Seen("fives in the pile, over 2", "card")]
    red: Annotated[Floats, Seen("the pile holds a red card", "card")]
    yellow: Annotated[Floats, Seen("the pile holds a yellow card", "card")]
    matched: Annotated[Floats, Seen("your other cards of the same worth, over 4", "card")]
    threat: Annotated[Floats, Remembered("unseen cards of the same worth, over 4", "card")]
    risk: Annotated[
        Floats, Remembered("about what unseen cards could score if you lay this card, or pick this pile", "card")
    ]
    risk_after: Annotated[Floats, Remembered("the same if this card of yours takes all that it can", "card")]
    haul: Annotated[Floats, Seen("the cards that this card of yours might take, over 8, at most 1", "card")]
    playing: Annotated[Floats, Seen("the card that you are playing", "card")]
    picked: Annotated[Floats, Seen("piles that you have picked so far", "card")]
    unseen: Annotated[Floats, Remembered("unseen cards of each value, over 4", "value")]
    takes: Annotated[Floats, Seen("values that could capture from the piles not picked", "value")]
    takes_orange: Annotated[Floats, Seen("values that could take a red card, and a yellow one", "value")]
    takes_five: Annotated[Floats, Seen("values that could take a five", "value")]
    sweeps: Annotated[Floats, Seen("the value that equals everything not picked", "value")]
    need: Annotated[Floats, Seen("what your unfinished group still lacks", "value")]
    promised: Annotated[Floats, Remembered("values that an opponent's builds show they hold", "opponent", "value")]
    denied: Annotated[Floats, Remembered("values that an opponent lacked when laying down", "opponent", "value")]
    phase: Annotated[Floats, Seen("you are capturing, building, choosing a card, or may call orange", "phase")]
    risk_now: Annotated[float, Remembered("about what unseen cards could score from the piles not picked")]
    left_over: Annotated[float, Seen("the total of the piles not picked, over 56, at most 1")]
    cards: Annotated[Floats, Seen("cards in each hand, over 4", "seat")]
    captured: Annotated[Floats, Seen("cards captured in this deal, over 56", "seat")]
    scores: Annotated[Floats, Seen("totals over twice the target, at most 1", "seat")]
    dealer: Annotated[Floats, Seen("the dealer", "seat")]
    stock: Annotated[float, Seen("cards in the stock, over 56")]
    players: Annotated[float, Seen("players, over 6")]
    last_deal: Annotated[float, Seen("`deals` makes this deal the last")]
    free_lay: Annotated[float, Seen("the option")]
    orange_counts_played: Annotated[float, Seen("the option")]
    call_orange: Annotated[float, Seen("the option")]


@rule
def of_value(worth: int) -> int:
    """The four cards that have this value."""
    return ONES << (worth - 1)


@rule
def gone_cards(table: Table) -> int:
    """The cards that have been captured in this deal, or lie under the top card of a build."""
    cards = table.buried
    for seat in range(table.players):
        cards |= table.captured[seat]
    return cards


@rule
def with_card(sums: int, card: int) -> int:
    """The four sets of sums, once this loose card may be used too."""
    return sums | ((sums | (sums & SUMS) * SETS_JOINED[card]) & ROOM_FOR[card]) << value(card)


@rule
def loose_sums(loose: int) -> tuple[int, int]:
    """The four sets of sums of these cards, and their total."""
    sums = 1
    total = 0
    while loose:
        sums = with_card(sums, lowest(loose))
        total = total + value(lowest(loose))
        loose = without_lowest(loose)
    return sums, total


@rule
def build_sums(table: Table, builds: int) -> int:
    """The four sets of sums of these builds. A build counts only alone, and never as part of a sum."""
    sums = 0
    while builds:
        pile = cards_under(table, only(lowest(builds)))
        sets = 1 | (pile & REDS != 0) << WITH_RED | (pile & YELLOWS != 0) << WITH_YELLOW
        sums |= (sets | (pile & FIVES != 0) << WITH_FIVE) << int(table.totals[lowest(builds)])
        builds = without_lowest(builds)
    return sums


@rule
def on_offer(loose: int, total: int, built: int) -> tuple[int, int, int, int]:
    """From the sums of a centre, the values that could take: anything, red and yellow, a five, and everything."""
    sums = (loose | built) >> 1
    totals = only(min(total, VALUES + 1)) >> 1 | (built & SUMS) >> 1
    orange = sums >> WITH_RED & sums >> WITH_YELLOW & ALL_VALUES
    return sums & ALL_VALUES, orange, sums >> WITH_FIVE, totals & ALL_VALUES * (count(totals) == 1)


@rule
def risk_of(loose: int, total: int, built: int, unseen: int) -> float:
    """The points that a centre offers to the average unseen card, scaled to between 0 and 1."""
    takes, orange, five, sweeps = on_offer(loose, total, built)
    points = count(unseen & ONES * takes) + ORANGE * count(unseen & ONES * orange)
    points += 5 * count(unseen & ONES * five) + LITTLE_SWEEP * count(unseen & ONES * sweeps)
    return points * (1 / (21 * max(1, count(unseen))))


@rule
def risk_without(table: Table, taken: int, loose: int, builds: int, built: int, unseen: int) -> float:
    """The risk of these piles once some are taken. `built` is the sums of all of `builds`."""
    sums, total = loose_sums(loose & ~taken)
    return risk_of(sums, total, build_sums(table, builds & ~taken) if builds & taken else built, unseen)


@rule
def observe_prospects(table: Table, hand: int, unseen: int, picked: int, view: View) -> None:
    """What the centre offers, now and after each choice that the mover has."""
    loose = table.loose & ~picked
    builds = table.builds & ~picked
    (sums, total) = loose_sums(loose)
    built = build_sums(table, builds)
    takes, orange, five, sweeps = on_offer(sums, total, built)
    spread(view.takes, 0, takes, VALUES)
    spread(view.takes_orange, 0, orange, VALUES)
    spread(view.takes_five, 0, five, VALUES)
    spread(view.sweeps, 0, sweeps, VALUES)
    view.risk_now = risk_of(sums, total, built, unseen)
    if view.phase[CHOOSING]:
        cards = hand
        capturers = hand & ONES * takes
        while cards:
            card = lowest(cards)
            cards = without_lowest(cards)
            view.risk[card] = risk_of(with_card(sums, card), total + value(card), built, unseen)
        while capturers:
            card = lowest(capturers)
            capturers = without_lowest(capturers)
            taken = can_join_group(loose, value(card)) | builds_worth(table, builds, value(card))
            view.haul[card] = min(8, count(cards_under(table, taken))) / 8
            view.risk_after[card] = risk_without(table, taken, loose, builds, built, unseen)
    elif view.phase[table.phase]:
        tops = table.legal[PICK]
        while tops:
            top = lowest(tops)
            tops = without_lowest(tops)
            view.risk[top] = risk_without(table, only(top), loose, builds, built, unseen)


@rule
def observe_pile(top: int, pile: int, worth: int, hand: int, unseen: int, view: View) -> None:
    view.worth[top] = FOURTEENTHS[worth]
    view.depth[top] = FOURTEENTHS[count(pile)]
    view.fives[top] = QUARTERS[2 * count(pile & FIVES)]
    view.matched[top] = QUARTERS[count(hand & of_value(worth) & ~pile)]
    view.threat[top] = QUARTERS[count(unseen & of_value(worth))]


@rule
def observe_cards(table: Table, hand: int, unseen: int, picked: int, view: View) -> None:
    """The fields that describe each card in the hand and each pile in the centre."""
    singles = hand | table.loose
    builds = table.builds
    left_over = 0
    spread(view.red, 0, singles & REDS, VALUES)
    spread(view.yellow, VALUES, (singles & YELLOWS) >> VALUES, VALUES)
    while singles:
        card = lowest(singles)
        singles = without_lowest(singles)
        observe_pile(card, only(card), value(card), hand, unseen, view)
        left_over += value(card) * (not has(hand | picked, card))
    while builds:
        top = lowest(builds)
        builds = without_lowest(builds)
        pile = cards_under(table, only(top))
        observe_pile(top, pile, worth_of(table, top), hand, unseen, view)
        view.red[top] = pile & REDS != 0
        view.yellow[top] = pile & YELLOWS != 0
        left_over += worth_of(table, top) * (not has(picked, top))
    view.left_over = min(1.0, left_over * (1 / CARDS))


@rule
def observe(table: Table, seat: int, view: View) -> None:
    hand = table.hands[seat]
    gone = gone_cards(table)
    moving = table.turn == seat
    unseen = ALL_CARDS & ~(hand | gone | table.loose | table.builds)
    picked = table.picked if moving else 0
    spread(view.hand, 0, hand, CARDS)
    spread(view.loose, 0, table.loose, CARDS)
    spread(view.build, 0, table.builds, CARDS)
    spread(view.gone, 0, gone, CARDS)
    spread(view.picked, 0, picked, CARDS)
    observe_cards(table, hand, unseen, picked, view)
    count_suits(view.unseen, unseen, VALUES)
    if moving:
        view.phase[table.phase] = 1
        if table.playing != NO_CARD:
            view.playing[table.playing] = 1
        if table.need:
            view.need[table.need - 1] = 1
    observe_prospects(table, hand, unseen, picked, view)
    for places in range(table.players):
        other = left(table, seat, places)
        view.cards[places] = count(table.hands[other]) / 4
        view.captured[places] = count(table.captured[other]) * (1 / CARDS)
        view.scores[places] = min(1.0, table.scores[other] / (2 * table.target))
        view.dealer[places] = other == table.dealer
        if places:
            spread(view.promised[places - 1], 0, table.promised[other], VALUES)
            spread(view.denied[places - 1], 0, table.denied[other], VALUES)
    view.stock = size(table.stock) * (1 / CARDS)
    view.players = table.players * (1 / MOST_PLAYERS)
    view.last_deal = table.deal + 1 == table.deals
    view.free_lay = table.free_lay
    view.call_orange = table.call_orange
    view.orange_counts_played = table.orange_counts_played


@rule
def resample(table: Table, seat: int) -> None:
    if table.turn != seat and table.phase != CALLING:
        begin_turn(table, table.turn)  # a half-made move is the mover's secret
    slots = scratch(SLOTS)
    for other in range(table.players):
        if other != seat:
            promised = table.promised[other]
            add_slots(slots, other, ~(ONES * table.denied[other]), count(table.hands[other]) - count(promised))
            while promised:
                add_slots(slots, other, of_value(lowest(promised) + 1), 1)
                promised = without_lowest(promised)
            table.hands[other] = 0
    unseen = ALL_CARDS & ~(table.hands[seat] | gone_cards(table) | table.loose | table.builds)
    wipe(table.stock)
    push_all(table.stock, deal_hidden(table, slots, unseen, table.hands, NO_LIMIT))
    shuffle(table, table.stock)
