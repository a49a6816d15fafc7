"""Tuxedo: capture cards from the centre by their sums, with a Rook pack."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import NO_CARD, has, only, pop, push_all, size, without_lowest
from parlour_envs.core.game import Game
from parlour_envs.core.hidden import NO_LIMIT, SLOTS, add_slots, deal_hidden
from parlour_envs.core.jit import rule
from parlour_envs.core.layout import Items, Layout, Seen
from parlour_envs.core.machine import count, count_suits, highest, lowest, scratch, spread, wipe
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.packs import ROOK, members
from parlour_envs.core.records import Bytes, CardSet, Doubles, Floats, SeatCards, SeatRanks, Stored
from parlour_envs.core.scene import (
    Pile,
    Scene,
    Seat,
    Viewer,
    face_down,
    hand_pile,
    listed,
    player,
    players_in,
    plural,
    sees,
    sentences,
)
from parlour_envs.core.table import (
    ENDED,
    NOBODY,
    BaseTable,
    best_score_wins,
    deal_out,
    holding_cards,
    leaders,
    left,
    move_deal_on,
    shuffle,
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
FOURTEENTHS, QUARTERS = ((np.arange(whole + 1) / whole).astype(np.float32) for whole in (VALUES, 4))

# Four sets of sums share one integer: of any cards, and of cards that include a red, a yellow or a five.
ANY, WITH_RED, WITH_YELLOW, WITH_FIVE = range(0, 60, VALUES + 1)
SETS_JOINED = np.array(
    [1 | has(REDS, c) << WITH_RED | has(YELLOWS, c) << WITH_YELLOW | has(FIVES, c) << WITH_FIVE for c in range(CARDS)]
)
ROOM_FOR = (SUMS >> VALUE_OF) * sum(1 << part for part in (ANY, WITH_RED, WITH_YELLOW, WITH_FIVE))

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
    last_seat: int
    last_row: int
    last_card: int
    last_cards: int
    last_points: int
    last_caller: int
    last_most_cards: int


class View:
    hand: Annotated[Floats, Seen("your cards", "card")]
    loose: Annotated[Floats, Seen("loose cards in the centre", "card")]
    build: Annotated[Floats, Seen("the top card of each build", "card")]
    gone: Annotated[Floats, Seen("cards captured in this deal, or under a build", "card")]
    worth: Annotated[Floats, Seen("the value of a card in your hand, or of the pile under a top card, over 14", "card")]
    depth: Annotated[Floats, Seen("cards in the pile, over 14", "card")]
    fives: Annotated[Floats, Seen("fives in the pile, over 2", "card")]
    red: Annotated[Floats, Seen("the pile holds a red card", "card")]
    yellow: Annotated[Floats, Seen("the pile holds a yellow card", "card")]
    matched: Annotated[Floats, Seen("your other cards of the same worth, over 4", "card")]
    threat: Annotated[Floats, Seen("unseen cards of the same worth, over 4", "card")]
    risk: Annotated[Floats, Seen("about what unseen cards could score if you lay this card, or pick this pile", "card")]
    risk_after: Annotated[Floats, Seen("the same if this card of yours takes all that it can", "card")]
    haul: Annotated[Floats, Seen("the cards that this card of yours might take, over 8, at most 1", "card")]
    playing: Annotated[Floats, Seen("the card that you are playing", "card")]
    picked: Annotated[Floats, Seen("piles that you have picked so far", "card")]
    unseen: Annotated[Floats, Seen("unseen cards of each value, over 4", "value")]
    takes: Annotated[Floats, Seen("values that could capture from the piles not picked", "value")]
    takes_orange: Annotated[Floats, Seen("values that could take a red card, and a yellow one", "value")]
    takes_five: Annotated[Floats, Seen("values that could take a five", "value")]
    sweeps: Annotated[Floats, Seen("the value that equals everything not picked", "value")]
    need: Annotated[Floats, Seen("what your unfinished group still lacks", "value")]
    promised: Annotated[Floats, Seen("values that an opponent's builds show they hold", "opponent", "value")]
    denied: Annotated[Floats, Seen("values that an opponent lacked when laying down", "opponent", "value")]
    phase: Annotated[Floats, Seen("you are capturing, building, choosing a card, or may call orange", "phase")]
    risk_now: Annotated[float, Seen("about what unseen cards could score from the piles not picked")]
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
def value(card: int) -> int:
    return VALUE_OF[card]


@rule
def of_value(worth: int) -> int:
    return ONES << (worth - 1)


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


@rule
def gone_cards(table: Table) -> int:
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
    sums, total = 1, 0
    while loose:
        sums, total, loose = with_card(sums, lowest(loose)), total + value(lowest(loose)), without_lowest(loose)
    return sums, total


@rule
def build_sums(table: Table, builds: int) -> int:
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
    sums, totals = (loose | built) >> 1, only(min(total, VALUES + 1)) >> 1 | (built & SUMS) >> 1
    orange = sums >> WITH_RED & sums >> WITH_YELLOW & ALL_VALUES
    return sums & ALL_VALUES, orange, sums >> WITH_FIVE, totals & ALL_VALUES * (count(totals) == 1)


@rule
def risk_of(loose: int, total: int, built: int, unseen: int) -> float:
    """From 0 to 1: the points that a centre offers to the average unseen card."""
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
    loose, builds = table.loose & ~picked, table.builds & ~picked
    (sums, total), built = loose_sums(loose), build_sums(table, builds)
    takes, orange, five, sweeps = on_offer(sums, total, built)
    spread(view.takes, 0, takes, VALUES)
    spread(view.takes_orange, 0, orange, VALUES)
    spread(view.takes_five, 0, five, VALUES)
    spread(view.sweeps, 0, sweeps, VALUES)
    view.risk_now = risk_of(sums, total, built, unseen)
    if view.phase[CHOOSING]:
        cards, capturers = hand, hand & ONES * takes
        while cards:
            card, cards = lowest(cards), without_lowest(cards)
            view.risk[card] = risk_of(with_card(sums, card), total + value(card), built, unseen)
        while capturers:
            card, capturers = lowest(capturers), without_lowest(capturers)
            taken = can_join_group(loose, value(card)) | builds_worth(table, builds, value(card))
            view.haul[card] = min(8, count(cards_under(table, taken))) / 8
            view.risk_after[card] = risk_without(table, taken, loose, builds, built, unseen)
    elif view.phase[table.phase]:
        tops = table.legal[PICK]
        while tops:
            top, tops = lowest(tops), without_lowest(tops)
            view.risk[top] = risk_without(table, only(top), loose, builds, built, unseen)


@rule
def observe_pile(top: int, pile: int, worth: int, hand: int, unseen: int, view: View) -> None:
    view.worth[top], view.depth[top] = FOURTEENTHS[worth], FOURTEENTHS[count(pile)]
    view.fives[top] = QUARTERS[2 * count(pile & FIVES)]
    view.matched[top] = QUARTERS[count(hand & of_value(worth) & ~pile)]
    view.threat[top] = QUARTERS[count(unseen & of_value(worth))]


@rule
def observe_cards(table: Table, hand: int, unseen: int, picked: int, view: View) -> None:
    """The fields that describe each card in the hand and each pile in the centre."""
    singles, builds, left_over = hand | table.loose, table.builds, 0
    spread(view.red, 0, singles & REDS, VALUES)
    spread(view.yellow, VALUES, (singles & YELLOWS) >> VALUES, VALUES)
    while singles:
        card, singles = lowest(singles), without_lowest(singles)
        observe_pile(card, only(card), value(card), hand, unseen, view)
        left_over += value(card) * (not has(hand | picked, card))
    while builds:
        top, builds = lowest(builds), without_lowest(builds)
        pile = cards_under(table, only(top))
        observe_pile(top, pile, worth_of(table, top), hand, unseen, view)
        view.red[top], view.yellow[top] = pile & REDS != 0, pile & YELLOWS != 0
        left_over += worth_of(table, top) * (not has(picked, top))
    view.left_over = min(1.0, left_over * (1 / CARDS))


@rule
def observe(table: Table, seat: int, view: View) -> None:
    hand, gone, moving = table.hands[seat], gone_cards(table), table.turn == seat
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
    view.free_lay, view.call_orange = table.free_lay, table.call_orange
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


def pile_names(table: Table, top: int) -> list[str]:
    cards = [top]
    while has(table.builds, top) and table.under[cards[-1]]:
        cards.append(int(table.under[cards[-1]]) - 1)
    return [ROOK.names[card] for card in cards]


def position(table: Table) -> dict[str, Any]:
    return {
        "hands": [ROOK.named(hand) for hand in table.hands],
        "stock": ROOK.stacked(table.stock),
        "centre": [pile_names(table, top) for top in members(table.loose | table.builds)],
        "captured": [ROOK.named(cards) for cards in table.captured[: table.players]],
    }


def action_name(table: Table, action: int) -> str:
    if action == FINISH:
        return "keep silent" if table.phase == CALLING else "finish the capture"
    if action == CALL_ORANGE:
        return "call orange"
    return f"{('capture with', 'build with', 'lay down', 'pick')[action // CARDS]} {ROOK.names[action % CARDS]}"


def gesture(table: Table, action: int) -> tuple[str, ...]:
    row, card = divmod(action, CARDS)
    if row == SAY:
        return (f"say:{action_name(table, action)}",)
    clicked = f"card:{ROOK.names[card]}"
    return (clicked,) if row == PICK else (clicked, f"say:{('capture', 'build', 'lay down')[row]}")


def last_move(table: Table) -> str:
    if table.last_seat == NOBODY:
        return ""
    who, card, cards = player(table.last_seat), ROOK.names[table.last_card], listed(ROOK.named(table.last_cards))
    scoring = f", for {table.last_points} points" if table.last_points else ""
    move = {
        CAPTURE: f"{who} captures {cards} with {card}{scoring}",
        BUILD: f"{who} builds {table.last_points} with {card} on {cards}",
        LAY: f"{who} lays down {card}",
        SAY: f"{player(table.last_caller)} " + (f"calls orange{scoring}" if scoring else "keeps silent"),
    }[int(table.last_row)]
    most = table.last_most_cards
    return sentences([move, f"The deal ends, with most cards to {players_in(most)}" if most else ""])


def scene(table: Table, viewer: Viewer) -> Scene:
    making = table.picked | only(table.playing) if table.playing != NO_CARD and sees(viewer, table.turn) else 0
    seats = []
    for seat in range(table.players):
        hand = hand_pile(table.hands[seat], seat, viewer, "card", ROOK)
        hand.marked = ROOK.named(making & table.hands[seat])
        seats.append(Seat([hand], [plural(table.scores[seat], "point"), f"{count(table.captured[seat])} captured"]))
    centre = [face_down("stock", size(table.stock))]
    for top in sorted(members(table.loose | table.builds), key=lambda top: worth_of(table, top)):
        label = f"build of {worth_of(table, top)}" if has(table.builds, top) else ""
        names = pile_names(table, top)[::-1]
        centre.append(Pile(label, names, target=f"card:{names[-1]}", marked=names if has(making, top) else ()))
    return Scene(seats, centre, last_move(table), f"Deal {table.deal + 1}, playing to {table.target}.")


TUXEDO = Game(
    name="tuxedo",
    title="Tuxedo",
    options=Options,
    table=Table,
    pack=ROOK,
    layout=Layout(
        View,
        {"card": CARDS, "value": VALUES, "seat": MOST_PLAYERS, "opponent": MOST_PLAYERS - 1, "phase": 4},
        Items(
            ("card",),
            actions=tuple(CARDS * row for row in (CAPTURE, BUILD, LAY, PICK)),
            in_play=("worth",),
            traits=np.tile(np.eye(VALUES), (4, 1)).tolist(),
        ),
    ),
    actions=CALL_ORANGE + 1,
    row=CARDS,
    start=start,
    legal=legal,
    apply=apply,
    observe=observe,
    resample=resample,
    standing=best_score_wins,
    horizon=10,
    prospects=prospects,
    position=position,
    action_name=action_name,
    gesture=gesture,
    scene=scene,
)
