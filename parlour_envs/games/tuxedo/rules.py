"""Tuxedo: the rules, and then the events that they tell to the players."""

from typing import Any

from parlour_envs.core.cards import NO_CARD, has, only, pop, size, without_lowest
from parlour_envs.core.events import Events, tell
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, lowest, scratch, wipe
from parlour_envs.core.records import Doubles
from parlour_envs.core.table import (
    ENDED,
    deal_out,
    holding_cards,
    leaders,
    left,
    move_deal_on,
    shuffle_pack,
    subtract_mean,
)
from parlour_envs.games.tuxedo.piles import (
    build_totals,
    capturing_values,
    cards_under,
    piles_to_build_on,
    piles_to_capture,
    value,
    values_in,
    worth_of,
    worths_to_build_on,
)
from parlour_envs.games.tuxedo.table import (
    BIG_SWEEP,
    BUILD,
    BUILDING,
    CALL_ORANGE,
    CALLING,
    CAPTURE,
    CAPTURING,
    CARD_WORTH,
    CARDS,
    CHOOSING,
    FINISH,
    FIVES,
    LAY,
    LITTLE_SWEEP,
    MOST_CARDS,
    MOST_CARDS_TIED,
    MOST_PLAYERS,
    ONES,
    ORANGE,
    PICK,
    REDS,
    SAY,
    VALUES,
    YELLOWS,
    Table,
    note_denial,
    note_new_hands,
    note_played,
    note_promise,
)


@rule
def start(table: Table) -> None:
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
        table.phase = CAPTURING if row == CAPTURE else BUILDING
        table.playing = card
        turn_over = False
        tell(table, BEGIN_EVENT, table.turn, row == BUILD, card)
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
        table.phase = CALLING
        turn_over = False
    if turn_over:
        end_turn(table)


@rule
def play_card(table: Table, card: int) -> None:
    """A card leaves the mover's hand, and everyone sees it."""
    table.hands[table.turn] &= ~only(card)
    table.player = table.turn
    note_played(table, value(card))


@rule
def lay_down(table: Table, card: int) -> None:
    tell(table, LAY_EVENT, table.turn, card)
    if not table.free_lay:
        note_denial(table, capturing_values(table, 0))
    play_card(table, card)
    table.loose |= only(card)


@rule
def build(table: Table, top: int) -> None:
    card = table.playing
    total = worth_of(table, top) + value(table.playing)
    tell(table, BUILD_EVENT, table.turn, card, top, total)
    play_card(table, card)
    table.totals[card] = total
    table.under[card] = top + 1
    table.loose &= ~only(top)
    table.builds = table.builds & ~only(top) | only(card)
    table.buried |= only(top)
    note_promise(table, total)


@rule
def pick_for_capture(table: Table, top: int) -> bool:
    """Add a pile to the capture. Returns whether the capture is finished, since no more can be added."""
    tell(table, PICK_EVENT, table.turn, top)
    table.need = (table.need or value(table.playing)) - worth_of(table, top)
    table.picked |= only(top)
    return table.need == 0 and not has(capturing_values(table, table.picked), value(table.playing) - 1)


@rule
def capture(table: Table) -> bool:
    """Take the picked piles and score them. Returns whether an orange is waiting to be called."""
    seat = table.turn
    taken = cards_under(table, table.picked)
    played = only(table.playing)
    tell(table, CAPTURE_EVENT, seat, table.playing, taken)
    play_card(table, table.playing)
    table.loose &= ~taken
    table.builds &= ~taken
    table.buried &= ~taken
    table.captured[seat] |= taken | played
    score_fives(table, (taken | played) & FIVES)
    if table.loose | table.builds == 0:
        table.scores[seat] += sweep_points(count(taken))
        tell(table, SWEEP_EVENT, seat, sweep_points(count(taken)), sweep_points(count(taken)) == BIG_SWEEP)
    orange = is_orange(taken | played if table.orange_counts_played else taken)
    if orange and table.call_orange:
        tell(table, UNCALLED_EVENT)
    elif orange:
        score_orange(table)
    return orange and table.call_orange


@rule
def score_fives(table: Table, fives: int) -> None:
    table.scores[table.turn] += 5 * count(fives)
    for colour in range(4):
        if has(fives, VALUES * colour + 4):
            tell(table, FIVE_EVENT, table.turn, 5, VALUES * colour + 4)


@rule
def score_orange(table: Table) -> None:
    table.scores[table.turn] += ORANGE
    tell(table, ORANGE_EVENT, table.turn, ORANGE)


@rule
def is_orange(cards: int) -> bool:
    return cards & REDS != 0 and cards & YELLOWS != 0


@rule
def sweep_points(cards: int) -> int:
    return BIG_SWEEP if cards >= 4 else LITTLE_SWEEP


@rule
def answer_orange(table: Table, calls: bool) -> bool:
    """Call the orange or keep silent. Returns whether the orange is settled."""
    tell(table, CALL_EVENT if calls else SILENT_EVENT, table.turn)
    if calls:
        score_orange(table)
    table.turn = left(table, table.turn, 1)
    return calls or table.turn == table.player


@rule
def begin_turn(table: Table, seat: int) -> None:
    table.turn = seat
    table.phase = CHOOSING
    table.playing = NO_CARD
    table.picked = 0
    table.need = 0


@rule
def end_turn(table: Table) -> None:
    begin_turn(table, left(table, table.player, 1))
    if not holding_cards(table, table.hands):
        refill_hands(table)
    if not holding_cards(table, table.hands):
        end_deal(table)


@rule
def deal(table: Table) -> None:
    shuffle_pack(table)
    tell(table, DEAL_EVENT, table.dealer, table.deal + 1)
    table.loose = table.builds = table.buried = 0
    wipe(table.captured)
    wipe(table.under)
    wipe(table.totals)
    deal_hands(table, 4)
    turn_up(table, 4)
    begin_turn(table, left(table, table.dealer, 1))


@rule
def refill_hands(table: Table) -> None:
    note_new_hands(table)
    each = min(4, size(table.stock) // table.players)
    deal_hands(table, each)
    if each < 4:
        turn_up(table, size(table.stock))


@rule
def deal_hands(table: Table, each: int) -> None:
    deal_out(table, table.hands, each * table.players)
    for seat in range(table.players if each else 0):
        tell(table, HAND_EVENT, seat, table.hands[seat])


@rule
def turn_up(table: Table, number: int) -> None:
    cards = 0
    for _ in range(number):
        cards |= only(pop(table.stock))
    table.loose |= cards
    if cards:
        tell(table, CENTRE_EVENT, cards)


@rule
def end_deal(table: Table) -> None:
    tell(table, LEFT_OVER_EVENT, table.loose | table.builds | table.buried)
    score_most_cards(table)
    for seat in range(table.players):
        tell(table, TOTAL_EVENT, seat, table.scores[seat])
    ahead = leaders(table, table.scores, 1)
    if count(ahead) == 1 and table.scores[lowest(ahead)] >= table.target:
        table.status = ENDED
        tell(table, TARGET_EVENT, lowest(ahead), table.target)
    elif table.deal + 1 == table.deals:
        table.status = ENDED
        tell(table, LAST_EVENT)
    else:
        move_deal_on(table)
        deal(table)


@rule
def score_most_cards(table: Table) -> None:
    cards = scratch(MOST_PLAYERS)
    for seat in range(table.players):
        cards[seat] = count(table.captured[seat])
    most = leaders(table, cards, 1)
    points = MOST_CARDS if count(most) == 1 else MOST_CARDS_TIED
    for seat in range(table.players):
        if has(most, seat):
            table.scores[seat] += points
            tell(table, MOST_CARDS_EVENT, seat, points, cards[seat], most & ~only(seat))


@rule
def prospects(table: Table, payoffs: Doubles) -> None:
    """Estimate the payoffs for a search that stops early. Each captured card counts towards having most cards."""
    for seat in range(table.players):
        payoffs[seat] = table.scores[seat] + CARD_WORTH * count(table.captured[seat])
    subtract_mean(table, payoffs)
    for seat in range(table.players):
        payoffs[seat] /= abs(payoffs[seat]) + 50


# The events: each has a name, a sentence for people, and the details that `tell` must give, in order.

EVENTS = Events()
DEAL_EVENT = EVENTS.add("deal", "{seat:shuffles} for deal {number}", seat="seat", number="number")
HAND_EVENT = EVENTS.add("hand", "{seat:is} dealt {cards}", private=True, seat="seat", cards="cards")
CENTRE_EVENT = EVENTS.add("centre", "the centre gets {cards}", cards="cards")
BEGIN_EVENT = EVENTS.add(
    "begin", "{seat:starts} a {move} with {card}", private=True, seat="seat", move=("capture", "build"), card="card"
)
PICK_EVENT = EVENTS.add("pick", "{seat:picks} {card}", private=True, seat="seat", card="card")
CAPTURE_EVENT = EVENTS.add("capture", "{seat:captures} {cards} with {card}", seat="seat", card="card", cards="cards")
BUILD_EVENT = EVENTS.add(
    "build", "{seat:builds} {total}, with {card} on {onto}", seat="seat", card="card", onto="card", total="number"
)
LAY_EVENT = EVENTS.add("lay", "{seat:lays} down {card}", seat="seat", card="card")
_SCORE: dict[str, Any] = {"seat": "seat", "points": "number"}
FIVE_EVENT = EVENTS.add("five", "{seat:scores} {points:point} for {card}", **_SCORE, card="card")
SWEEP_EVENT = EVENTS.add("sweep", "{seat:scores} {points:point} for a {size} Sweep", **_SCORE, size=("Little", "Big"))
ORANGE_EVENT = EVENTS.add("orange", "{seat:scores} {points:point} for an orange", **_SCORE)
UNCALLED_EVENT = EVENTS.add("uncalled", "that makes an orange, for whoever calls it")
CALL_EVENT = EVENTS.add("call", "{seat:calls} orange", seat="seat")
SILENT_EVENT = EVENTS.add("silent", "{seat:keeps} silent", seat="seat")
LEFT_OVER_EVENT = EVENTS.add("left_over", "the deal ends[, and nobody gets {cards}]", cards="cards")
MOST_CARDS_EVENT = EVENTS.add(
    "most_cards",
    "{seat:scores} {points:point} for most cards, with {count}[, tied with {tied}]",
    **_SCORE,
    count="number",
    tied="seats",
)
TOTAL_EVENT = EVENTS.add("total", "{seat:has} {points:point} in all", **_SCORE)
TARGET_EVENT = EVENTS.add(
    "target", "{seat:has} the highest total, and {seat:~has} reached the target of {points}", **_SCORE
)
LAST_EVENT = EVENTS.add("last", "that was the last deal, so the highest total wins")
