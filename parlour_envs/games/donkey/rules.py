"""Donkey, Pig and Spoons: the rules, and then the events that they tell to the players."""

from typing import Any

from parlour_envs.core.cards import CARDS, NO_CARD, RANKS, card_at, has, move_all, only, pop, push, remove_at, size
from parlour_envs.core.events import Events, tell
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, lowest, wipe
from parlour_envs.core.records import Bytes, Doubles, Ints
from parlour_envs.core.table import (
    ENDED,
    NOBODY,
    PLAYING,
    best_score_wins,
    by_lot,
    chance,
    everyone,
    leaders,
    left,
    move_deal_on,
    next_among,
    places_left,
    random_below,
    share_out,
    shuffle,
    shuffle_pack,
)
from parlour_envs.games.donkey.table import (
    CLAIM,
    PIG_RULES,
    SPOONS_RULES,
    WATCH,
    Table,
    forget,
    note_arrival,
    note_cue,
    still_in,
    unclaimed,
)


@rule
def start(table: Table) -> None:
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
    false_start = claimers != 0 and table.claimed == 0 and holding_sets(table, claimers) == 0
    table.claimed |= claimers
    has_loser = false_start or count(unclaimed(table)) < 2
    if not has_loser and table.tick < table.max_ticks:
        play_tick(table, actions)
        return
    for seat in range(table.players):
        tell_move(table, seat, actions[seat], NO_CARD)
    if has_loser:
        lose_deal(table, claimers, false_start)
    else:
        tell(table, THROWN_IN_EVENT, table.tick)
    if table.status == PLAYING:
        move_deal_on(table)
        deal(table)


@rule
def standing(table: Table, payoffs: Doubles) -> None:
    if table.rules == SPOONS_RULES:
        best_score_wins(table, payoffs)
    else:
        losers = leaders(table, table.scores, -1)
        share_out(table, everyone(table) & ~losers, losers, payoffs)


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
    tell(table, DEAL_EVENT, table.dealer, table.deal + 1)
    for seat in range(table.players):
        forget(table, seat)
        tell_hand(table, seat)
    draw_for_line(table)
    if table.received[table.dealer] != NO_CARD:
        tell(table, RECEIVE_EVENT, table.dealer, table.received[table.dealer])


@rule
def play_tick(table: Table, actions: Ints) -> None:
    pass_cards(table, actions)
    for seat in range(table.players):
        if has(unclaimed(table), seat):
            give_cue(table, seat, actions[seat] == WATCH)
        else:
            table.cues[seat] = 0
    draw_for_line(table)
    # Told last and always in this order, so that a card from the stock cannot be told from one that was passed.
    for seat in range(table.players):
        tell_move(table, seat, actions[seat], table.passed[seat])
        if table.received[seat] != NO_CARD:
            tell(table, RECEIVE_EVENT, seat, table.received[seat])
        if has(table.cues[seat], 0):
            tell(table, CUE_EVENT, seat)


@rule
def lose_deal(table: Table, claimers: int, false_start: bool) -> None:
    """Find the loser of the deal, and count the loss. `claimers` are the seats that claimed on this tick."""
    tell(table, CLAIMS_EVENT, table.claimed, holding_sets(table, table.claimed))
    if false_start or unclaimed(table) == 0:
        without_sets = claimers & ~holding_sets(table, claimers)
        among = without_sets if without_sets else claimers
        loser = by_lot(table, among)
        why = FALSE_START
        if not false_start:
            why = BY_LOT if count(among) > 1 else LAST_TO_CLAIM
        if count(among) > 1:
            tell(table, LOT_EVENT, loser, claimers, among)
    else:
        loser = lowest(unclaimed(table))
        why = UNCLAIMED
    table.scores[loser] -= 1
    tell(table, LOSE_EVENT, loser, why, -table.scores[loser], table.losses)
    if -table.scores[loser] == table.losses:
        tell(table, OUT_EVENT if table.rules == SPOONS_RULES else LOSER_EVENT, loser)
        if table.rules == SPOONS_RULES:
            table.eliminated |= only(loser)
        if table.rules != SPOONS_RULES or count(still_in(table)) == 1:
            table.status = ENDED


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
    """Decide by chance whether this seat gets a cue: a private hint, maybe false, that someone has claimed."""
    notice = table.notice_watching if watching else table.notice_passing
    if table.rules == PIG_RULES and has(table.claimed, left(table, seat, table.players - 1)):
        notice = table.notice_watching
    quiet = 1 - table.false_alarm
    for _ in range(count(table.claimed)):
        quiet *= 1 - notice
    note_cue(table, seat, watching, not chance(table, quiet))


@rule
def draw_for_line(table: Table) -> None:
    """In Spoons, the first seat in the line draws a fifth card from the stock."""
    if table.rules == SPOONS_RULES and size(table.hands[first_in_line(table)]) == 4:
        if size(table.stock) == 0:
            move_all(table.waste, table.stock)
            shuffle(table, table.stock)
        receive(table, first_in_line(table), pop(table.stock))


@rule
def take_out(table: Table, hand: Bytes, action: int) -> int:
    """Take the card to pass out of a hand: the lowest suit of the chosen rank, or a random card for a watcher."""
    if action == WATCH:
        return remove_at(hand, random_below(table, size(hand)))
    chosen = 0
    least = CARDS
    for place in range(size(hand)):
        card = card_at(hand, place)
        if card % RANKS == action and card < least:
            chosen = place
            least = card
    return remove_at(hand, chosen)


@rule
def receiver_from(table: Table, seat: int) -> int:
    """Who gets this seat's card. At the end of the line in Spoons it is nobody: the card goes to the waste."""
    receiver = next_among(table, seat, unclaimed(table))
    wraps = places_left(table, table.dealer, receiver) <= places_left(table, table.dealer, seat)
    return NOBODY if table.rules == SPOONS_RULES and wraps else receiver


@rule
def receive(table: Table, seat: int, card: int) -> None:
    push(table.hands[seat], card)
    note_arrival(table, seat, card)


@rule
def may_pass(table: Table, seat: int) -> bool:
    return size(table.hands[seat]) == (5 if table.rules == SPOONS_RULES else 4)


@rule
def first_in_line(table: Table) -> int:
    return next_among(table, left(table, table.dealer, table.players - 1), unclaimed(table))


@rule
def holding_sets(table: Table, seats: int) -> int:
    """Which of these seats hold a set, which is four cards of a rank."""
    holders = 0
    for seat in range(table.players):
        if has(seats, seat) and longest_run(table.hands[seat]) >= 4:
            holders |= only(seat)
    return holders


@rule
def longest_run(hand: Bytes) -> int:
    """The greatest number of cards of one rank in a hand."""
    tallies = longest = 0  # four bits for each rank
    for place in range(size(hand)):
        shift = 4 * (card_at(hand, place) % RANKS)
        tallies += 1 << shift
        longest = max(longest, (tallies >> shift) & 15)
    return longest


@rule
def ranks_held(hand: Bytes) -> int:
    ranks = 0
    for place in range(size(hand)):
        ranks |= only(card_at(hand, place) % RANKS)
    return ranks


@rule
def tell_move(table: Table, seat: int, action: int, passed: int) -> None:
    if action == CLAIM:
        tell(table, CLAIM_EVENT, seat)
    elif action == WATCH:
        tell(table, WATCH_EVENT, seat, passed)
    elif passed == NO_CARD:
        tell(table, LATE_EVENT, seat, action)
    else:
        tell(table, PASS_EVENT, seat, passed)


@rule
def tell_hand(table: Table, seat: int) -> None:
    """Tell a seat its hand. With two packs, a hand can hold the same card twice."""
    once = twice = 0
    for place in range(size(table.hands[seat])):
        twice |= once & only(card_at(table.hands[seat], place))
        once |= only(card_at(table.hands[seat], place))
    if once:
        tell(table, HAND_EVENT, seat, once, twice)


# The events: each has a name, a sentence for people, and the details that `tell` must give, in order.
# Until a deal ends, a seat is told only of its own moves, the cards that reach it, and its cues.

EVENTS = Events()
DEAL_EVENT = EVENTS.add("deal", "{seat:deals} four cards each, for deal {number}", seat="seat", number="number")
_OWN: dict[str, Any] = {"private": True, "seat": "seat"}
HAND_EVENT = EVENTS.add(
    "hand", "{seat:is} dealt {cards}[, with a second copy of {twice}]", **_OWN, cards="cards", twice="cards"
)
PASS_EVENT = EVENTS.add("pass", "{seat:passes} {card}", **_OWN, card="card")
WATCH_EVENT = EVENTS.add("watch", "{seat:watches}[, and {seat:~passes} {card} without looking]", **_OWN, card="card")
CLAIM_EVENT = EVENTS.add("claim", "{seat:claims}", **_OWN)
LATE_EVENT = EVENTS.add("late", "{seat:is} about to pass {rank:one}", **_OWN, rank="rank")
RECEIVE_EVENT = EVENTS.add("receive", "{card} reaches {seat}", **_OWN, card="card")
CUE_EVENT = EVENTS.add("cue", "{seat:thinks} that someone may have claimed", **_OWN)
CLAIMS_EVENT = EVENTS.add("claims", "{seats:has} claimed, and {sets:holds} four of a rank", seats="seats", sets="seats")
LOT_EVENT = EVENTS.add(
    "lot",
    "{seats:claims} at the same moment, so lots are drawn among {among}, and the lot falls on {seat}",
    seat="seat",
    seats="seats",
    among="seats",
)
LOSE_EVENT = EVENTS.add(
    "lose",
    "{seat:loses} the deal {why}, and {seat:~has} {losses:loss} of {limit}",
    seat="seat",
    why={
        "false_start": "for claiming with no set",
        "unclaimed": "as the only one not to claim",
        "lot": "by lot",
        "last": "as the last to claim with no set",
    },
    losses="number",
    limit="number",
)
FALSE_START, UNCLAIMED, BY_LOT, LAST_TO_CLAIM = range(4)
THROWN_IN_EVENT = EVENTS.add(
    "thrown_in", "nobody has lost after {ticks:tick}, so the deal is thrown in", ticks="number"
)
OUT_EVENT = EVENTS.add("out", "{seat:is} out of the game", seat="seat")
LOSER_EVENT = EVENTS.add("loser", "{seat:has} lost too many deals, and {seat:~loses} the game", seat="seat")
