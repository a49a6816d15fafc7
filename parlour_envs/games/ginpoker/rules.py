"""Gin Poker: the rules, and then the events that they tell to the players."""

from parlour_envs.core.cards import CARDS, cards_in, has, move_all, only, pop, push, size, top
from parlour_envs.core.events import Events, tell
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
from parlour_envs.games.ginpoker.poker import CATEGORIES, HIGH_CARD, category_of, high_strength, low_rank, low_strength
from parlour_envs.games.ginpoker.table import (
    DECLARING,
    DISCARD,
    DISCARDING,
    DRAW,
    DRAWING,
    IN,
    KNOCK,
    OTHER,
    OUT,
    TAKE,
    Table,
    forget_deal,
    is_contested,
    note_discard,
    note_held,
    note_restock,
)


@rule
def start(table: Table) -> None:
    deal(table)


@rule
def legal(table: Table) -> None:
    if table.phase == DISCARDING:
        table.legal[DISCARD] = table.hands[table.turn]
        table.legal[KNOCK] = table.hands[table.turn] if table.knocker == NOBODY else 0
    elif table.phase == DECLARING:
        table.legal[OTHER] = only(IN % CARDS) | only(OUT % CARDS)
    else:
        table.legal[OTHER] = only(TAKE % CARDS) | only(DRAW % CARDS)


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
    table.kitty_cards = 0
    table.turns = 0
    table.knocker = NOBODY
    for seat in range(table.players):
        table.scores[seat] -= 1
    table.pot += table.players
    tell(table, DEAL_EVENT, table.dealer, table.deal + 1, table.pot)
    deal_out(table, table.hands, 5 * table.players)
    for seat in range(table.players):
        tell(table, HAND_EVENT, seat, table.hands[seat])
    if table.kitty:
        for _ in range(5):
            table.kitty_cards |= only(pop(table.stock))
    push(table.discards, pop(table.stock))
    tell(table, UPCARD_EVENT, top(table.discards))
    table.playing = everyone(table)
    begin_play(table)
    if table.guts:
        table.phase = DECLARING
        table.playing = 0


@rule
def begin_play(table: Table) -> None:
    table.phase, table.turn = DRAWING, next_among(table, table.dealer, table.playing)


@rule
def declare(table: Table, stays_in: bool) -> bool:
    """The mover declares In or Out. Returns whether the deal is over, because fewer than two seats are In."""
    tell(table, DECLARE_EVENT, table.turn, stays_in)
    table.playing |= stays_in << table.turn
    if table.turn != table.dealer:
        table.turn = left(table, table.turn, 1)
        return False
    tell(table, DECLARED_EVENT, table.playing)
    begin_play(table)
    return count(table.playing) < 2


@rule
def take_card(table: Table, face_up: bool) -> None:
    card = pop(table.discards) if face_up else pop(table.stock)
    table.hands[table.turn] |= only(card)
    tell(table, TAKE_EVENT if face_up else DRAW_EVENT, table.turn, card)
    if face_up:
        note_held(table, table.turn, only(card))
    elif size(table.stock) == 0:
        showing = pop(table.discards)
        tell(table, RESTOCK_EVENT, size(table.discards))
        note_restock(table, cards_in(table.discards))
        move_all(table.discards, table.stock)
        shuffle(table, table.stock)
        push(table.discards, showing)
    table.phase = DISCARDING


@rule
def discard(table: Table, card: int, knocks: bool) -> bool:
    """The mover discards, and may knock. Returns whether it is time to show hands."""
    table.hands[table.turn] &= ~only(card)
    push(table.discards, card)
    tell(table, DISCARD_EVENT, table.turn, card)
    note_discard(table, table.turn, card)
    if knocks:
        table.knocker = table.turn
        tell(table, KNOCK_EVENT, table.turn)
    table.turns += 1
    table.phase, table.turn = DRAWING, next_among(table, table.turn, table.playing)
    if table.knocker != NOBODY:
        return table.turn == table.knocker
    return table.turns == table.max_rounds * count(table.playing)


@rule
def showdown(table: Table) -> None:
    played_out = NO_ROUNDS_LEFT if table.knocker == NOBODY else KNOCKED
    tell(table, SHOWDOWN_EVENT, TOO_FEW if count(table.playing) < 2 else played_out)
    pot = table.pot
    shares = 2 if table.high_low else 1
    first_share = HIGH_HALF if table.high_low else WHOLE_POT
    winners = 0
    if is_contested(table):
        show_hands(table)
    elif table.playing:
        tell(table, WALKOVER_EVENT, lowest(table.playing), pot)
    for share in range(shares):
        winners |= award(table, pot / shares, first_share + share)
    for seat in range(table.players):
        if table.guts and has(table.playing & ~winners, seat):
            table.scores[seat] -= min(pot, table.max_match)
            table.pot += min(pot, table.max_match)
            tell(table, MATCH_EVENT, seat, min(pot, table.max_match))


@rule
def show_hands(table: Table) -> None:
    for seat in range(table.players):
        if has(table.playing, seat):
            tell(table, SHOW_EVENT, seat, category_of(high_strength(table.hands[seat])), table.hands[seat])
            note_held(table, seat, table.hands[seat])
    if table.kitty:
        tell(table, KITTY_EVENT, category_of(high_strength(table.kitty_cards)), table.kitty_cards)


@rule
def award(table: Table, chips: float, share: int) -> int:
    """Split these chips among the best hands, unless the kitty beats them all. Returns the winners."""
    low = share == LOW_HALF
    best = 0
    winners = 0
    if table.kitty:
        best = low_strength(table.kitty_cards) if low else high_strength(table.kitty_cards)
    for seat in range(table.players):
        if has(table.playing, seat):
            strength = low_strength(table.hands[seat]) if low else high_strength(table.hands[seat])
            if strength > best:
                best = strength
                winners = 0
            if strength == best:
                winners |= only(seat)
    for seat in range(table.players):
        if has(winners, seat):
            table.scores[seat] += chips / count(winners)
            if is_contested(table):
                hand = table.hands[seat]
                category = category_of(low_rank(hand)) if low else category_of(best)
                if low and category == HIGH_CARD:
                    category = UNPAIRED_LOW
                tell(table, WIN_EVENT, seat, share, category, chips / count(winners), hand)
    if winners:
        table.pot -= chips
    elif is_contested(table):
        tell(table, KITTY_WINS_EVENT, share, chips)
    return winners


@rule
def end_deal(table: Table) -> None:
    if table.deal + 1 < table.deals:
        if table.pot:
            tell(table, CARRY_EVENT, table.pot)
        move_deal_on(table)
        deal(table)
        return
    for seat in range(table.players):
        table.scores[seat] += table.pot / table.players
    if table.pot:
        tell(table, REFUND_EVENT, table.pot / table.players)
    table.pot = 0.0
    table.status = ENDED
    tell(table, LAST_EVENT)


# The events: each has a name, a sentence for people, and the details that `tell` must give, in order.

EVENTS = Events()
DEAL_EVENT = EVENTS.add(
    "deal",
    "everyone antes a chip for deal {number}, which makes a pot of {pot}, and {seat:deals}",
    seat="seat",
    number="number",
    pot="amount",
)
HAND_EVENT = EVENTS.add("hand", "{seat:is} dealt {cards}", private=True, seat="seat", cards="cards")
UPCARD_EVENT = EVENTS.add("upcard", "{card} is turned up", card="card")
DECLARE_EVENT = EVENTS.add("declare", "{seat:declares}[ {choice}]", secret="choice", seat="seat", choice=("Out", "In"))
DECLARED_EVENT = EVENTS.add("declared", "the declarations are shown: {seats:is} In", seats="seats")
TAKE_EVENT = EVENTS.add("take", "{seat:takes} {card}, face up", seat="seat", card="card")
DRAW_EVENT = EVENTS.add("draw", "{seat:draws} {card} from the stock", secret="card", seat="seat", card="card")
RESTOCK_EVENT = EVENTS.add(
    "restock", "the stock is empty, so {count:discard} are shuffled to make another", count="number"
)
DISCARD_EVENT = EVENTS.add("discard", "{seat:discards} {card}", seat="seat", card="card")
KNOCK_EVENT = EVENTS.add("knock", "{seat:knocks}", seat="seat")
SHOWDOWN_EVENT = EVENTS.add(
    "showdown",
    "the deal ends, since {why}",
    why={
        "knock": "everyone has had a last turn",
        "rounds": "the last round has been played",
        "few": "fewer than two are In",
    },
)
KNOCKED, NO_ROUNDS_LEFT, TOO_FEW = range(3)
SHOW_EVENT = EVENTS.add("show", "{seat:shows} {hand}: {cards}", seat="seat", hand=CATEGORIES, cards="cards")
KITTY_EVENT = EVENTS.add("kitty", "the kitty shows {hand}: {cards}", hand=CATEGORIES, cards="cards")
_SHARES = {"pot": "the pot", "high": "the high half", "low": "the low half"}
WHOLE_POT, HIGH_HALF, LOW_HALF = range(3)
WIN_EVENT = EVENTS.add(
    "win",
    "{seat:wins} {chips:chip} from {share}, with {hand}: {cards}",
    seat="seat",
    share=_SHARES,
    hand=(*CATEGORIES, "an unpaired low"),
    chips="amount",
    cards="cards",
)
UNPAIRED_LOW = len(CATEGORIES)
WALKOVER_EVENT = EVENTS.add("walkover", "{seat:takes} the pot of {chips:chip}, unopposed", seat="seat", chips="amount")
KITTY_WINS_EVENT = EVENTS.add(
    "kitty_wins", "the kitty is best for {share}, so {chips:chip} cannot be won", share=_SHARES, chips="amount"
)
MATCH_EVENT = EVENTS.add(
    "match", "{seat:wins} nothing, and {seat:~pays} {chips:chip} into the next pot", seat="seat", chips="amount"
)
CARRY_EVENT = EVENTS.add("carry", "the pot keeps {chips:chip} for the next deal", chips="amount")
REFUND_EVENT = EVENTS.add("refund", "what is left in the pot goes back, at {chips:chip} each", chips="amount")
LAST_EVENT = EVENTS.add("last", "that was the last deal, so each player is paid their net chips")
