"""Tuxedo: the options, the table and the rules."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import NO_CARD, has, only, pop, size, without_lowest
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, highest, lowest, scratch, wipe
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.records import Bookkeeping, Bytes, CardSet, Doubles, SeatCards, SeatRanks, Stored
from parlour_envs.core.table import (
    ENDED,
    NOBODY,
    BaseTable,
    deal_out,
    holding_cards,
    leaders,
    left,
    move_deal_on,
    shuffle_pack,
    subtract_mean,
)

VALUES = 14
CARDS = 56
MOST_PLAYERS = 6
ALL_VALUES = (1 << VALUES) - 1  # in a set of values, member 0 is the value 1
SUMS = (1 << VALUES + 1) - 1  # in a set of sums, member 0 is the empty sum
ALL_CARDS = (1 << CARDS) - 1
REDS, YELLOWS = ALL_VALUES, ALL_VALUES << VALUES
ONES = sum(1 << VALUES * colour for colour in range(4))
FIVES = ONES << 4
VALUE_OF = np.arange(CARDS) % VALUES + 1

CAPTURE, BUILD, LAY, PICK, SAY = range(5)  # rows of actions
FINISH, CALL_ORANGE = CARDS * SAY, CARDS * SAY + 1
CAPTURING, BUILDING, CHOOSING, CALLING = range(4)  # phases of a turn
ORANGE, BIG_SWEEP, LITTLE_SWEEP, MOST_CARDS, MOST_CARDS_TIED = 10, 10, 5, 15, 5
CARD_WORTH = 0.6
STEPS_IN_A_DEAL = 52 + 56 + 52 + 26 * MOST_PLAYERS  # plays, picks, finishes and chances to call orange


@dataclass(frozen=True)
class Options(BaseOptions):
    num_players: int = player_count(2, 2, MOST_PLAYERS)
    target: int = option(100, "the total that wins", 1, 1_000_000)
    deals: int | None = option(None, "also end after this many deals", 1, 10_000, int)
    free_lay: bool = option(False, "you may lay down even when you could capture")
    orange_counts_played: bool = option(False, "the played card counts towards an orange")
    call_orange: bool = option(False, "an orange goes to whoever calls it")

    def pack(self) -> int:
        return ALL_CARDS

    def step_limit(self) -> int:
        # Every deal scores at least 10 points in all. The 20 more allow for ties.
        return STEPS_IN_A_DEAL * (self.deals or self.num_players * self.target // 10 + 20)

    def score_span(self) -> float:
        return self.target + 500  # no deal is worth 500

    def table_fields(self) -> dict[str, Any]:
        return {"deals": self.deals or 0}


class Table(BaseTable):
    SEATS = MOST_PLAYERS
    ROWS = 5
    CARDS = CARDS
    RANKS = VALUES
    STACK = CARDS + 1

    hands: SeatCards
    captured: SeatCards
    loose: CardSet
    builds: CardSet  # the top card of each
    buried: CardSet  # the other cards of builds
    under: Annotated[Bytes, Stored(np.int8, (CARDS,))]  # the card under each card of a build, plus one
    totals: Annotated[Bytes, Stored(np.int8, (CARDS,))]  # of each build, by its top card
    # The move being made, which only the mover sees.
    phase: int
    playing: int
    picked: CardSet
    need: int  # what the unfinished group still lacks, or 0 between groups
    # What everyone knows of a hand: values promised by a build, and values denied by laying down.
    promised: SeatRanks
    denied: SeatRanks
    target: int
    deals: int
    free_lay: bool
    orange_counts_played: bool
    call_orange: bool
    last_seat: Bookkeeping
    last_row: Bookkeeping
    last_card: Bookkeeping
    last_cards: Bookkeeping
    last_points: Bookkeeping
    last_caller: Bookkeeping
    last_most_cards: Bookkeeping


@rule
def value(card: int) -> int:
    return VALUE_OF[card]


@rule
def values_in(cards: int) -> int:
    return (cards | cards >> VALUES | cards >> 2 * VALUES | cards >> 3 * VALUES) & ALL_VALUES


@rule
def sums_of(cards: int) -> int:
    """Every total up to 14 that some of these cards add up to."""
    sums = 1
    while cards:
        sums = (sums | sums << value(lowest(cards))) & SUMS
        cards = without_lowest(cards)
    return sums


@rule
def can_join_group(loose: int, need: int) -> int:
    """The loose cards that are part of some group worth `need`."""
    loose &= ONES * (only(need) - 1)
    # Going up, note what the earlier cards can add up to. Coming down, track what the later ones leave wanting.
    earlier, cards, rest = scratch(CARDS), 0, loose
    earlier[0] = 1
    for place in range(count(loose) - 1):
        earlier[place + 1] = (earlier[place] | earlier[place] << value(lowest(rest))) & SUMS
        rest = without_lowest(rest)
    wanting = only(need)
    for place in range(count(loose) - 1, -1, -1):
        card = highest(loose)
        cards |= (earlier[place] & wanting >> value(card) != 0) << card
        wanting, loose = wanting | wanting >> value(card), loose & ~only(card)
    return cards


@rule
def worth_of(table: Table, top: int) -> int:
    return int(table.totals[top]) if has(table.builds, top) else value(top)


@rule
def cards_under(table: Table, tops: int) -> int:
    """Every card of the piles with these top cards."""
    cards, builds = tops, tops & table.builds
    while builds:
        card = lowest(builds)
        while table.under[card]:
            card = int(table.under[card]) - 1
            cards |= only(card)
        builds = without_lowest(builds)
    return cards


@rule
def capturing_values(table: Table, picked: int) -> int:
    return sums_of(table.loose & ~picked) >> 1 | build_totals(table, table.builds & ~picked)


@rule
def builds_worth(table: Table, builds: int, worth: int) -> int:
    matching = 0
    while builds:
        matching |= (worth_of(table, lowest(builds)) == worth) << lowest(builds)
        builds = without_lowest(builds)
    return matching


@rule
def piles_to_capture(table: Table) -> int:
    worth = value(table.playing)
    piles = can_join_group(table.loose & ~table.picked, table.need or worth)
    return piles if table.need else piles | builds_worth(table, table.builds & ~table.picked, worth)


@rule
def worths_to_build_on(hand: int, card: int) -> int:
    """The worths that this card would raise to the value of another card in the hand."""
    return values_in(hand & ~only(card)) >> value(card)


@rule
def piles_to_build_on(table: Table, card: int) -> int:
    worths = worths_to_build_on(table.hands[table.turn], card)
    piles, builds = table.loose & ONES * worths, table.builds
    while builds:
        piles |= has(worths, worth_of(table, lowest(builds)) - 1) << lowest(builds)
        builds = without_lowest(builds)
    return piles


@rule
def build_totals(table: Table, builds: int) -> int:
    totals = 0
    while builds:
        totals |= only(table.totals[lowest(builds)] - 1)
        builds = without_lowest(builds)
    return totals


@rule
def is_orange(cards: int) -> bool:
    return cards & REDS != 0 and cards & YELLOWS != 0


@rule
def sweep_points(cards: int) -> int:
    return BIG_SWEEP if cards >= 4 else LITTLE_SWEEP


@rule
def turn_up(table: Table, cards: int) -> None:
    for _ in range(cards):
        table.loose |= only(pop(table.stock))


@rule
def begin_turn(table: Table, seat: int) -> None:
    table.turn, table.phase, table.playing, table.picked, table.need = seat, CHOOSING, NO_CARD, 0, 0


@rule
def deal(table: Table) -> None:
    shuffle_pack(table)
    table.loose = table.builds = table.buried = 0
    wipe(table.captured)
    wipe(table.under)
    wipe(table.totals)
    deal_out(table, table.hands, 4 * table.players)
    turn_up(table, 4)
    begin_turn(table, left(table, table.dealer, 1))


@rule
def refill_hands(table: Table) -> None:
    wipe(table.denied)
    each = min(4, size(table.stock) // table.players)
    deal_out(table, table.hands, each * table.players)
    if each < 4:
        turn_up(table, size(table.stock))


@rule
def end_deal(table: Table) -> None:
    cards = scratch(MOST_PLAYERS)
    for seat in range(table.players):
        cards[seat] = count(table.captured[seat])
    most = table.last_most_cards = leaders(table, cards, 1)
    for seat in range(table.players):
        if has(most, seat):
            table.scores[seat] += MOST_CARDS if count(most) == 1 else MOST_CARDS_TIED
    ahead = leaders(table, table.scores, 1)
    if table.deal + 1 == table.deals or (count(ahead) == 1 and table.scores[lowest(ahead)] >= table.target):
        table.status = ENDED
    else:
        move_deal_on(table)
        deal(table)


@rule
def end_turn(table: Table) -> None:
    begin_turn(table, left(table, table.last_seat, 1))
    if not holding_cards(table, table.hands):
        refill_hands(table)
    if not holding_cards(table, table.hands):
        end_deal(table)


@rule
def play_card(table: Table, row: int, card: int, onto: int) -> None:
    """A card leaves the mover's hand, and everyone sees it."""
    table.hands[table.turn] &= ~only(card)
    table.promised[table.turn] &= ~only(value(card) - 1)
    table.last_seat, table.last_row, table.last_card, table.last_cards = table.turn, row, card, onto
    table.last_points, table.last_caller, table.last_most_cards = 0, NOBODY, 0


@rule
def lay_down(table: Table, card: int) -> None:
    if not table.free_lay:
        table.denied[table.turn] |= capturing_values(table, 0)
    play_card(table, LAY, card, 0)
    table.loose |= only(card)


@rule
def build(table: Table, top: int) -> None:
    card, total = table.playing, worth_of(table, top) + value(table.playing)
    play_card(table, BUILD, card, only(top))
    table.last_points = table.totals[card] = total
    table.under[card] = top + 1
    table.loose &= ~only(top)
    table.builds = table.builds & ~only(top) | only(card)
    table.buried |= only(top)
    table.promised[table.turn] |= only(total - 1)


@rule
def capture(table: Table) -> bool:
    """Take the picked piles and score them. Says whether an orange is now waiting to be called."""
    taken, played = cards_under(table, table.picked), only(table.playing)
    play_card(table, CAPTURE, table.playing, taken)
    table.loose &= ~taken
    table.builds &= ~taken
    table.buried &= ~taken
    table.captured[table.turn] |= taken | played
    points = 5 * count((taken | played) & FIVES)
    if table.loose | table.builds == 0:
        points += sweep_points(count(taken))
    orange = is_orange(taken | played if table.orange_counts_played else taken)
    if orange and not table.call_orange:
        points += ORANGE
    table.scores[table.turn] += points
    table.last_points = points
    return orange and table.call_orange


@rule
def pick_for_capture(table: Table, top: int) -> bool:
    """Add a pile to the capture. Says whether that finishes it."""
    table.need = (table.need or value(table.playing)) - worth_of(table, top)
    table.picked |= only(top)
    return table.need == 0 and not has(capturing_values(table, table.picked), value(table.playing) - 1)


@rule
def answer_orange(table: Table, calls: bool) -> bool:
    """Call or keep silent. Says whether that settles the orange."""
    table.last_row, table.last_caller, table.last_points = SAY, table.turn, ORANGE * calls
    table.scores[table.turn] += ORANGE * calls
    table.turn = left(table, table.turn, 1)
    return calls or table.turn == table.last_seat


@rule
def start(table: Table) -> None:
    table.last_seat = NOBODY
    deal(table)


@rule
def legal(table: Table) -> None:
    if table.phase == CALLING:
        table.legal[SAY] = 0b11
    elif table.phase == BUILDING:
        table.legal[PICK] = piles_to_build_on(table, table.playing)
    elif table.phase == CAPTURING:
        table.legal[PICK] = piles_to_capture(table)
        table.legal[SAY] = table.picked != 0 and table.need == 0
    else:
        hand = cards = table.hands[table.turn]
        table.legal[CAPTURE] = hand & ONES * capturing_values(table, 0)
        worths = values_in(table.loose) | build_totals(table, table.builds)
        while cards:
            table.legal[BUILD] |= (worths_to_build_on(hand, lowest(cards)) & worths != 0) << lowest(cards)
            cards = without_lowest(cards)
        if table.free_lay or table.legal[CAPTURE] == 0:
            table.legal[LAY] = hand


@rule
def apply(table: Table, action: int) -> None:
    row, card = action // CARDS, action % CARDS
    turn_over = True
    if row in (CAPTURE, BUILD):
        table.phase, table.playing, turn_over = (CAPTURING if row == CAPTURE else BUILDING), card, False
    elif row == LAY:
        lay_down(table, card)
    elif table.phase == BUILDING:
        build(table, card)
    elif table.phase == CALLING:
        turn_over = answer_orange(table, action == CALL_ORANGE)
    elif action != FINISH and not pick_for_capture(table, card):
        turn_over = False
    elif capture(table):
        begin_turn(table, table.turn)
        table.phase, turn_over = CALLING, False
    if turn_over:
        end_turn(table)


@rule
def prospects(table: Table, payoffs: Doubles) -> None:
    """The standing by degrees, with each captured card counted as a share of the points for most cards."""
    for seat in range(table.players):
        payoffs[seat] = table.scores[seat] + CARD_WORTH * count(table.captured[seat])
    subtract_mean(table, payoffs)
    for seat in range(table.players):
        payoffs[seat] /= abs(payoffs[seat]) + 50
