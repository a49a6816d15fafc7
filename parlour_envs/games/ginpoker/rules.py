"""Gin Poker: the options, the table and the rules."""

from dataclasses import dataclass
from typing import Any

from parlour_envs.core.cards import (
    CARDS,
    NO_CARD,
    cards_in,
    has,
    move_all,
    only,
    pop,
    push,
    size,
)
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, wipe
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.records import (
    Bookkeeping,
    BookkeepingFlag,
    CardSet,
    Doubles,
    SeatBookkeeping,
    SeatCards,
    SeatSet,
    Stack,
)
from parlour_envs.core.table import (
    ENDED,
    NOBODY,
    BaseTable,
    deal_out,
    everyone,
    left,
    move_deal_on,
    next_among,
    shuffle,
    shuffle_pack,
)
from parlour_envs.games.ginpoker.poker import (
    high_strength,
    low_strength,
)

MOST_PLAYERS = 8
DISCARD, KNOCK, OTHER = range(3)  # rows of actions
TAKE, DRAW, IN, OUT = range(CARDS * OTHER, CARDS * OTHER + 4)
DECLARING, DRAWING, DISCARDING = range(3)


@dataclass(frozen=True)
class Options(BaseOptions):
    num_players: int = player_count(4, 2, MOST_PLAYERS)
    deals: int | None = option(None, "how many deals: 1, or 10 with `guts`", 1, 10_000, int)
    guts: bool = option(False, "declare In or Out; losers who were In match the pot")
    kitty: bool = option(False, "a face-down dummy hand also competes")
    high_low: bool = option(False, "half the pot goes to the best ace-to-five low")
    max_rounds: int = option(20, "turns each before hands are shown anyway", 1, 10_000)
    max_match: int = option(100, "the most that a loser pays with `guts`", 0, 1_000_000)

    def deal_count(self) -> int:
        return self.deals or (10 if self.guts else 1)

    def step_limit(self) -> int:
        return self.deal_count() * self.num_players * (2 * self.max_rounds + 3)

    def worst_payoff(self) -> float:
        """Lose every deal, while the pot grows as fast as it can."""
        paid = pot = 0
        for _ in range(self.deal_count()):
            pot += self.num_players
            match = min(pot, self.max_match) if self.guts else 0
            paid += 1 + match
            pot = pot + match * self.num_players if self.kitty else match * (self.num_players - 1)
        return -paid

    def score_span(self) -> float:
        return -self.worst_payoff()

    def table_fields(self) -> dict[str, Any]:
        return {"deals": self.deal_count()}


class Table(BaseTable):
    SEATS = MOST_PLAYERS
    ROWS = 3

    hands: SeatCards
    discards: Stack
    kitty_cards: CardSet
    pot: float
    phase: int
    playing: SeatSet  # who is In; a secret until all have declared
    turns: int
    knocker: int
    taken: SeatCards  # cards that everyone saw go into each hand
    restocked: CardSet  # the discards that made the present stock, less those seen since
    deals: int
    guts: bool
    kitty: bool
    high_low: bool
    max_rounds: int
    max_match: int
    last_seat: Bookkeeping
    last_action: Bookkeeping  # any declaration is kept as IN
    last_card: Bookkeeping
    last_declared: Bookkeeping  # who was In, on the step that showed it; else -1
    last_settled: BookkeepingFlag
    last_winners: Bookkeeping
    last_shown: SeatBookkeeping
    last_kitty: Bookkeeping


@rule
def begin_play(table: Table) -> None:
    table.phase, table.turn = DRAWING, next_among(table, table.dealer, table.playing)


@rule
def deal(table: Table) -> None:
    shuffle_pack(table)
    wipe(table.hands)
    wipe(table.taken)
    wipe(table.discards)
    table.kitty_cards, table.restocked, table.turns, table.knocker = 0, 0, 0, NOBODY
    for seat in range(table.players):
        table.scores[seat] -= 1
    table.pot += table.players
    deal_out(table, table.hands, 5 * table.players)
    for _ in range(5 * table.kitty):
        table.kitty_cards |= only(pop(table.stock))
    push(table.discards, pop(table.stock))
    table.playing = everyone(table)
    begin_play(table)
    if table.guts:
        table.phase, table.playing = DECLARING, 0


@rule
def award(table: Table, chips: float, low: bool) -> int:
    """Split these chips among the best hands, unless the kitty beats them all. Returns the winners."""
    best, winners = 0, 0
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
    if winners:
        table.pot -= chips
    return winners


@rule
def show_hands(table: Table) -> None:
    """A lone player shows only to beat a kitty."""
    contested = count(table.playing) + table.kitty > 1
    for seat in range(table.players):
        table.last_shown[seat] = table.hands[seat] if contested and has(table.playing, seat) else 0
        table.taken[seat] |= table.last_shown[seat]
    table.last_kitty = table.kitty_cards if contested else 0


@rule
def showdown(table: Table) -> None:
    show_hands(table)
    pot, shares, winners = table.pot, 1 + table.high_low, 0
    for share in range(shares):
        winners |= award(table, pot / shares, share == 1)
    table.last_settled, table.last_winners = True, winners
    for seat in range(table.players):
        if table.guts and has(table.playing & ~winners, seat):
            table.scores[seat] -= min(pot, table.max_match)
            table.pot += min(pot, table.max_match)
    if table.deal + 1 < table.deals:
        move_deal_on(table)
        deal(table)
    else:
        for seat in range(table.players):
            table.scores[seat] += table.pot / table.players
        table.pot, table.status = 0.0, ENDED


@rule
def declare(table: Table, stays_in: bool) -> bool:
    """Says whether the deal is over, with too few In to play."""
    table.playing |= stays_in << table.turn
    if table.turn != table.dealer:
        table.turn = left(table, table.turn, 1)
        return False
    table.last_declared = table.playing
    begin_play(table)
    return count(table.playing) < 2


@rule
def take_card(table: Table, face_up: bool) -> None:
    card = pop(table.discards) if face_up else pop(table.stock)
    table.hands[table.turn] |= only(card)
    if face_up:
        table.taken[table.turn] |= only(card)
        table.last_card = card
    elif size(table.stock) == 0:
        showing = pop(table.discards)
        table.restocked = cards_in(table.discards)
        move_all(table.discards, table.stock)
        shuffle(table, table.stock)
        push(table.discards, showing)
    table.phase = DISCARDING


@rule
def discard(table: Table, card: int, knocks: bool) -> bool:
    """Says whether it is time to show hands."""
    table.hands[table.turn] &= ~only(card)
    table.taken[table.turn] &= ~only(card)
    table.restocked &= ~only(card)
    push(table.discards, card)
    if knocks:
        table.knocker = table.turn
    table.turns += 1
    table.phase, table.turn = DRAWING, next_among(table, table.turn, table.playing)
    if table.knocker != NOBODY:
        return table.turn == table.knocker
    return table.turns == table.max_rounds * count(table.playing)


@rule
def start(table: Table) -> None:
    table.last_seat = NOBODY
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
    table.last_seat, table.last_action = table.turn, min(action, IN)
    table.last_card, table.last_declared, table.last_settled = NO_CARD, -1, False
    deal_over = False
    if table.phase == DECLARING:
        deal_over = declare(table, action == IN)
    elif table.phase == DRAWING:
        take_card(table, action == TAKE)
    else:
        deal_over = discard(table, action % CARDS, action // CARDS == KNOCK)
    if deal_over:
        showdown(table)


@rule
def standing(table: Table, payoffs: Doubles) -> None:
    for seat in range(table.players):
        payoffs[seat] = table.scores[seat] + table.pot / table.players
