"""Gin Poker: the rules."""

from parlour_envs.core.cards import CARDS, cards_in, has, move_all, only, pop, push, size, top
from parlour_envs.core.events import tell
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, lowest, wipe
from parlour_envs.core.records import Doubles
from parlour_envs.core.table import (
    ENDED,
    NOBODY,
    deal_out,
    everyone,
    left,
    move_deal_on,
    next_among,
    shuffle,
    shuffle_pack,
)
from parlour_envs.games.ginpoker import events
from parlour_envs.games.ginpoker.memory import forget_deal, note_discard, note_held, note_restock
from parlour_envs.games.ginpoker.poker import category_of, high_strength, low_rank, low_strength
from parlour_envs.games.ginpoker.table import (
    DECLARING,
    DISCARD,
    DISCARDING,
    DRAWING,
    IN,
    KNOCK,
    OTHER,
    TAKE,
    Table,
    is_contested,
)


@rule
def start(table: Table) -> None:
    deal(table)


@rule
def legal(table: Table) -> None:
    if table.phase == DISCARDING:
        table.legal[DISCARD] = table.hands[table.turn]
        table.legal[KNOCK] = table.hands[table.turn] if table.knocker == NOBODY else 0
    else:
        table.legal[OTHER] = 0b11 << (IN if table.phase == DECLARING else TAKE) % CARDS


@rule
def apply(table: Table, action: int) -> None:
    deal_over = False
    if table.phase == DECLARING:
        deal_over = declare(table, action == IN)
    elif table.phase == DRAWING:
        take_card(table, action == TAKE)
    else:
        deal_over = discard(table, action % CARDS, action // CARDS == KNOCK)
    if deal_over:
        showdown(table)
        end_deal(table)


@rule
def standing(table: Table, payoffs: Doubles) -> None:
    for seat in range(table.players):
        payoffs[seat] = table.scores[seat] + table.pot / table.players


@rule
def deal(table: Table) -> None:
    shuffle_pack(table)
    wipe(table.hands)
    wipe(table.discards)
    forget_deal(table)
    table.kitty_cards, table.turns, table.knocker = 0, 0, NOBODY
    for seat in range(table.players):
        table.scores[seat] -= 1
    table.pot += table.players
    tell(table, events.DEAL, table.dealer, table.deal + 1, table.pot)
    deal_out(table, table.hands, 5 * table.players)
    for seat in range(table.players):
        tell(table, events.HAND, seat, table.hands[seat])
    for _ in range(5 * table.kitty):
        table.kitty_cards |= only(pop(table.stock))
    push(table.discards, pop(table.stock))
    tell(table, events.UPCARD, top(table.discards))
    table.playing = everyone(table)
    begin_play(table)
    if table.guts:
        table.phase, table.playing = DECLARING, 0


@rule
def begin_play(table: Table) -> None:
    table.phase, table.turn = DRAWING, next_among(table, table.dealer, table.playing)


@rule
def declare(table: Table, stays_in: bool) -> bool:
    """Says whether the deal is over, with too few In to play."""
    tell(table, events.DECLARE, table.turn, stays_in)
    table.playing |= stays_in << table.turn
    if table.turn != table.dealer:
        table.turn = left(table, table.turn, 1)
        return False
    tell(table, events.DECLARED, table.playing)
    begin_play(table)
    return count(table.playing) < 2


@rule
def take_card(table: Table, face_up: bool) -> None:
    card = pop(table.discards) if face_up else pop(table.stock)
    table.hands[table.turn] |= only(card)
    tell(table, events.TAKE if face_up else events.DRAW, table.turn, card)
    if face_up:
        note_held(table, table.turn, only(card))
    elif size(table.stock) == 0:
        showing = pop(table.discards)
        tell(table, events.RESTOCK, size(table.discards))
        note_restock(table, cards_in(table.discards))
        move_all(table.discards, table.stock)
        shuffle(table, table.stock)
        push(table.discards, showing)
    table.phase = DISCARDING


@rule
def discard(table: Table, card: int, knocks: bool) -> bool:
    """Says whether it is time to show hands."""
    table.hands[table.turn] &= ~only(card)
    push(table.discards, card)
    tell(table, events.DISCARD, table.turn, card)
    note_discard(table, table.turn, card)
    if knocks:
        table.knocker = table.turn
        tell(table, events.KNOCK, table.turn)
    table.turns += 1
    table.phase, table.turn = DRAWING, next_among(table, table.turn, table.playing)
    if table.knocker != NOBODY:
        return table.turn == table.knocker
    return table.turns == table.max_rounds * count(table.playing)


@rule
def showdown(table: Table) -> None:
    played_out = events.NO_ROUNDS_LEFT if table.knocker == NOBODY else events.KNOCKED
    tell(table, events.SHOWDOWN, events.TOO_FEW if count(table.playing) < 2 else played_out)
    pot, shares, winners = table.pot, 1 + table.high_low, 0
    if is_contested(table):
        show_hands(table)
    elif table.playing:
        tell(table, events.WALKOVER, lowest(table.playing), pot)
    for share in range(shares):
        winners |= award(table, pot / shares, share + table.high_low)
    for seat in range(table.players):
        if table.guts and has(table.playing & ~winners, seat):
            table.scores[seat] -= min(pot, table.max_match)
            table.pot += min(pot, table.max_match)
            tell(table, events.MATCH, seat, min(pot, table.max_match))


@rule
def show_hands(table: Table) -> None:
    for seat in range(table.players):
        if has(table.playing, seat):
            tell(table, events.SHOW, seat, category_of(high_strength(table.hands[seat])), table.hands[seat])
            note_held(table, seat, table.hands[seat])
    if table.kitty:
        tell(table, events.KITTY, category_of(high_strength(table.kitty_cards)), table.kitty_cards)


@rule
def award(table: Table, chips: float, share: int) -> int:
    """Split these chips among the best hands, unless the kitty beats them all. Returns the winners."""
    low, best, winners = share == events.LOW_HALF, 0, 0
    if table.kitty:
        best = low_strength(table.kitty_cards) if low else high_strength(table.kitty_cards)
    for seat in range(table.players):
        if has(table.playing, seat):
            strength = low_strength(table.hands[seat]) if low else high_strength(table.hands[seat])
            if strength > best:
                best, winners = strength, 0
            if strength == best:
                winners |= only(seat)
    for seat in range(table.players):
        if has(winners, seat):
            table.scores[seat] += chips / count(winners)
            if is_contested(table):
                hand = table.hands[seat]
                category = category_of(low_rank(hand)) or events.UNPAIRED_LOW if low else category_of(best)
                tell(table, events.WIN, seat, share, category, chips / count(winners), hand)
    if winners:
        table.pot -= chips
    elif is_contested(table):
        tell(table, events.KITTY_WINS, share, chips)
    return winners


@rule
def end_deal(table: Table) -> None:
    if table.deal + 1 < table.deals:
        if table.pot:
            tell(table, events.CARRY, table.pot)
        move_deal_on(table)
        deal(table)
        return
    for seat in range(table.players):
        table.scores[seat] += table.pot / table.players
    if table.pot:
        tell(table, events.REFUND, table.pot / table.players)
    table.pot, table.status = 0.0, ENDED
    tell(table, events.LAST)
