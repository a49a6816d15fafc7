"""Slap Jack and Snap: the options, the table and the rules."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import (
    ALL_CARDS,
    CARDS,
    JACK,
    NO_CARD,
    RANKS,
    cards_in,
    has,
    move_all,
    of_rank,
    only,
    pop,
    push,
    put_under,
    ranks_in,
    size,
    top,
)
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, wipe
from parlour_envs.core.options import Allowed, BaseOptions, option, player_count
from parlour_envs.core.records import Bookkeeping, Bytes, Doubles, Floats, Ints, SeatCards, SeatStacks, Stored
from parlour_envs.core.table import (
    ENDED,
    NOBODY,
    BaseTable,
    by_lot,
    declare_winners,
    everyone,
    left,
    next_among,
    random_below,
    random_fraction,
    shuffle,
    shuffle_pack,
)

MOST_PLAYERS = 8
MOST_TICKS = 4
WAIT, CLAIM = range(2)
CENTRE = 0  # Slap Jack's one pile is the first of `piles`


@dataclass(frozen=True)
class SlapJackOptions(BaseOptions):
    num_players: int = player_count(4, 3, MOST_PLAYERS)
    clarity: tuple[float, ...] = option((0.35, 1.0), "the chance of a true glimpse on each tick that a card is open")

    def check(self) -> None:
        if not 1 <= len(self.clarity) <= MOST_TICKS:
            raise ValueError(f"clarity must hold one to four chances, not {len(self.clarity)}.")
        chance = Allowed("", float, 0, 1)
        object.__setattr__(self, "clarity", tuple(chance.check("Each chance in clarity", c) for c in self.clarity))

    def step_limit(self) -> int:
        return 100_000 * len(self.clarity)

    def score_span(self) -> float:
        return CARDS

    def eliminated_payoff(self) -> float:
        return -1 / (self.num_players - 1)  # one seat wins, and the rest share the loss

    def table_fields(self) -> dict[str, Any]:
        return {"ticks": len(self.clarity), "clarity": (*self.clarity, 0, 0, 0)[:MOST_TICKS]}


@dataclass(frozen=True)
class SnapOptions(SlapJackOptions):
    def table_fields(self) -> dict[str, Any]:
        return super().table_fields() | {"snap": True}


class Table(BaseTable):
    SEATS = ROWS = MOST_PLAYERS

    hands: SeatStacks
    piles: SeatStacks  # without the open card
    owned: SeatCards  # each seat's pack, its open card, and in Snap its pile
    open_card: int
    tick: int
    glimpses: Annotated[Bytes, Stored(np.int8, (MOST_PLAYERS, MOST_TICKS))]
    snap: bool
    ticks: int
    clarity: Annotated[Doubles, Stored(np.float64, (MOST_TICKS,))]
    # What everyone knows. A payment moves an unseen card, so it makes everyone lose track of that pack.
    in_pack: SeatCards
    face_up: Annotated[int, Stored(np.int64, state="set")]
    expected: Annotated[Floats, Stored(np.float32, (RANKS,), "omit")]  # the chance of each rank, before any glimpse
    stakes: Annotated[Bytes, Stored(np.int8, (RANKS,), "omit")]  # the cards that a claim wins, if the rank is this
    last_card: Bookkeeping
    last_claimers: Bookkeeping
    last_winner: Bookkeeping
    last_won: Bookkeeping
    last_out: Bookkeeping


@rule
def still_in(table: Table) -> int:
    return everyone(table) & ~table.eliminated


@rule
def with_cards(table: Table) -> int:
    seats = 0
    for seat in range(table.players):
        seats |= (table.owned[seat] != 0) << seat
    return seats


@rule
def turners_pile(table: Table) -> int:
    return table.turn if table.snap else CENTRE


@rule
def take_pile(table: Table, pile: int, seat: int) -> None:
    """Put a face-up pile into a seat's pack."""
    cards = cards_in(table.piles[pile])
    move_all(table.piles[pile], table.hands[seat])
    table.face_up &= ~cards
    table.owned[pile] &= ~cards
    table.owned[seat] |= cards
    table.in_pack[seat] |= cards


@rule
def has_card_to_give(table: Table, seat: int) -> bool:
    if table.snap and size(table.hands[seat]) == 0:
        take_pile(table, seat, seat)
        shuffle(table, table.hands[seat])
    return size(table.hands[seat]) > 0


@rule
def glimpse(table: Table, seat: int, tick: int) -> None:
    clear = random_fraction(table) < table.clarity[tick]
    blur = random_below(table, RANKS)
    table.glimpses[seat, tick] = table.open_card % RANKS if clear else blur


@rule
def untracked(table: Table) -> int:
    """The cards of which nobody knows the place."""
    cards = ALL_CARDS & ~table.face_up
    for seat in range(table.players):
        cards &= ~table.in_pack[seat]
    return cards


@rule
def size_up_open_card(table: Table) -> None:
    """What everyone can tell of the open card before they glimpse it: its likely rank, and what is at stake."""
    known, pool, cards = table.in_pack[table.turn], untracked(table), size(table.hands[table.turn]) + 1
    each_known, each_unknown = 1 / cards, (cards - count(known)) / (cards * max(1, count(pool)))
    for rank in range(RANKS):
        table.expected[rank] = count(known & of_rank(rank)) * each_known + count(pool & of_rank(rank)) * each_unknown
    wipe(table.stakes)
    own_pile = size(table.piles[turners_pile(table)]) + 1
    if not table.snap:
        table.stakes[JACK] = own_pile
    for seat in range(table.players if table.snap else 0):
        if seat != table.turn and size(table.piles[seat]):
            rank = top(table.piles[seat]) % RANKS
            table.stakes[rank] = (table.stakes[rank] or own_pile) + size(table.piles[seat])


@rule
def deal_round(table: Table, cards: Bytes, after: int) -> None:
    """Deal these cards to the empty packs of the seats still in, each seat's first card on top."""
    seat = after
    while size(cards):
        seat = next_among(table, seat, still_in(table))
        table.owned[seat] |= only(top(cards))
        put_under(table.hands[seat], pop(cards))


@rule
def turn_next_card(table: Table) -> None:
    if with_cards(table) == 0:
        shuffle(table, table.piles[CENTRE])
        deal_round(table, table.piles[CENTRE], table.turn)
        table.face_up = 0
    table.turn = next_among(table, table.turn, with_cards(table))
    has_card_to_give(table, table.turn)
    table.open_card, table.tick = pop(table.hands[table.turn]), 0
    if not table.snap:
        table.owned[table.turn] &= ~only(table.open_card)
    size_up_open_card(table)
    wipe(table.glimpses)


@rule
def win_piles(table: Table, winner: int, rank: int) -> None:
    table.last_winner, table.last_won = winner, table.stakes[rank]
    for pile in range(table.players):
        if size(table.piles[pile]) and top(table.piles[pile]) % RANKS == rank:
            take_pile(table, pile, winner)
    shuffle(table, table.hands[winner])


@rule
def pay_fine(table: Table, payer: int) -> None:
    for places in range(1, table.players):
        seat = left(table, payer, places)
        if has(still_in(table), seat) and has_card_to_give(table, payer):
            card = pop(table.hands[payer])
            put_under(table.hands[seat], card)
            table.owned[payer] &= ~only(card)
            table.owned[seat] |= only(card)
            table.in_pack[payer] = 0


@rule
def put_out(table: Table, seats: int) -> None:
    """These seats are out, unless that would be everyone."""
    if still_in(table) & ~seats:
        table.last_out |= seats & still_in(table)
        table.eliminated |= seats


@rule
def can_still_match(table: Table) -> bool:
    once = twice = 0
    for seat in range(table.players):
        twice |= once & ranks_in(table.owned[seat])
        once |= ranks_in(table.owned[seat])
    return twice != 0


@rule
def close_card(table: Table, claimers: int) -> None:
    card = table.last_card = table.open_card
    table.open_card, table.last_claimers = NO_CARD, claimers
    push(table.piles[turners_pile(table)], card)
    table.face_up |= only(card)
    table.in_pack[table.turn] &= ~only(card)
    if claimers and table.stakes[card % RANKS]:
        win_piles(table, by_lot(table, claimers), card % RANKS)
    elif claimers:
        put_out(table, claimers & ~with_cards(table))
        for places in range(table.players):
            if has(claimers, left(table, table.turn, places)):
                pay_fine(table, left(table, table.turn, places))
    if table.snap or card % RANKS == JACK:
        put_out(table, everyone(table) & ~with_cards(table))
    if count(still_in(table)) == 1 or (table.snap and not can_still_match(table)):
        table.status = ENDED


@rule
def show_tick(table: Table) -> None:
    for seat in range(table.players):
        glimpse(table, seat, table.tick)
        table.scores[seat] = count(table.owned[seat])


@rule
def start(table: Table) -> None:
    shuffle_pack(table)
    deal_round(table, table.stock, table.dealer)
    table.turn, table.last_card = table.dealer, NO_CARD
    turn_next_card(table)
    show_tick(table)


@rule
def legal(table: Table) -> None:
    for seat in range(table.players):
        table.legal[seat] = only(WAIT) | has(still_in(table), seat) << CLAIM


@rule
def apply(table: Table, actions: Ints) -> None:
    claimers = 0
    for seat in range(table.players):
        claimers |= actions[seat] << seat
    table.last_card, table.last_winner, table.last_out = NO_CARD, NOBODY, 0
    if claimers == 0 and table.tick + 1 < table.ticks:
        table.tick += 1
    else:
        close_card(table, claimers)
        if table.status == ENDED:
            for seat in range(table.players):
                table.scores[seat] = count(table.owned[seat])
            return
        turn_next_card(table)
    show_tick(table)


@rule
def standing(table: Table, payoffs: Doubles) -> None:
    """Most cards wins, among the seats still in."""
    most, winners = -1.0, 0
    for seat in range(table.players):
        if has(still_in(table), seat) and table.scores[seat] >= most:
            most, winners = table.scores[seat], only(seat) | (winners if table.scores[seat] == most else 0)
    declare_winners(table, winners, payoffs)
