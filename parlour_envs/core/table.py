"""The fields that every game's table has, and the rules common to all: seats, chance, dealing and payoffs."""

from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import card_at, has, nth, only, pop, push_all, size
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, scramble, wipe
from parlour_envs.core.records import (
    Bookkeeping,
    Bytes,
    CardSet,
    Doubles,
    Ints,
    SeatDoubles,
    SeatSet,
    Stack,
    Stored,
)

PLAYING, ENDED, TRUNCATED = range(3)
FORFEIT, RAISE, SUBSTITUTE = range(3)
NOBODY = -1
# Seeds that Parlour derives have this bit set. So training never meets a deal that someone chose by number.
DERIVED = 1 << 62


class BaseTable:
    """A game's whole state. A subclass adds its own fields, and sets the constants that size the arrays."""

    SEATS = 0  # the most players
    ROWS = 1  # rows of actions, or one row for each seat in a simultaneous game
    CARDS = 52
    RANKS = 13
    STACK = 53

    status: int
    players: int
    turn: int
    legal: Annotated[Ints, Stored(np.int64, ("ROWS",), "omit")]  # the set of legal actions in each row
    steps: Bookkeeping
    max_cycles: Bookkeeping
    rng: Bookkeeping
    rewards_score: Bookkeeping
    scores: SeatDoubles
    seed: Bookkeeping
    redeals: Bookkeeping
    dealer: int
    deal: int
    pack: CardSet
    packs: int
    score_sign: int  # -1 where a low score is good
    eliminated: SeatSet  # seats that have lost already, and will decide nothing more
    on_illegal: Bookkeeping
    offenders: Bookkeeping
    worst_payoff: Annotated[float, Stored(np.float64, state="omit")]
    payoffs: Annotated[Doubles, Stored(np.float64, ("SEATS",), "omit")]  # the standing, once the game is over
    stock: Stack  # before the first deal, the stacked cards


@rule
def left(table: BaseTable, seat: int, places: int) -> int:
    """The seat this many places to the left, for at most one round."""
    other = seat + places
    return other - table.players if other >= table.players else other


@rule
def places_left(table: BaseTable, seat: int, other: int) -> int:
    """How many places to the left of `seat` the other sits."""
    return other - seat if other >= seat else other - seat + table.players


@rule
def everyone(table: BaseTable) -> int:
    """The set of all the seats."""
    return only(table.players) - 1


@rule
def next_among(table: BaseTable, seat: int, seats: int) -> int:
    """The first of `seats` to the left of `seat`, coming round to `seat` itself last."""
    for places in range(1, table.players):
        if has(seats, left(table, seat, places)):
            return left(table, seat, places)
    return seat


@rule
def seen_from(table: BaseTable, seat: int, seats: int) -> int:
    """A set of seats, renumbered so that `seat` is 0."""
    return (seats >> seat | seats << (table.players - seat)) & everyone(table)


@rule
def holding_cards(table: BaseTable, hands: Ints) -> int:
    """The seats whose hands are not empty."""
    seats = 0
    for seat in range(table.players):
        seats |= (hands[seat] != 0) << seat
    return seats


@rule
def blend(seed: int, number: int) -> int:
    return scramble(scramble(seed) ^ number)


@rule
def derive_seed(seed: int, number: int) -> int:
    return blend(~seed, number) | DERIVED


@rule
def pick_below(bits: int, limit: int) -> int:
    """A number from 0 to `limit - 1`, chosen by the output of `scramble`."""
    return ((bits >> 30) * limit) >> 32


@rule
def random_below(table: BaseTable, limit: int) -> int:
    """A random number from 0 to `limit - 1`."""
    table.rng += 1
    return pick_below(scramble(table.rng), limit)


@rule
def random_fraction(table: BaseTable) -> float:
    """A random number from 0 up to 1."""
    table.rng += 1
    return (scramble(table.rng) >> 9) * 2.0**-53


@rule
def chance(table: BaseTable, probability: float) -> bool:
    """True with this probability. Unlike `random_fraction`, it has outcomes that a solver can list."""
    return random_fraction(table) < probability


@rule
def by_lot(table: BaseTable, members: int) -> int:
    """A random member of a set that is not empty."""
    return nth(members, random_below(table, count(members)))


@rule
def shuffle_bottom(table: BaseTable, stack: Bytes, cards: int) -> None:
    for place in range(cards, 1, -1):
        other = 1 + random_below(table, place)
        stack[place], stack[other] = stack[other], stack[place]


@rule
def shuffle(table: BaseTable, stack: Bytes) -> None:
    """Shuffle a stack."""
    shuffle_bottom(table, stack, size(stack))


@rule
def keep_unseen(table: BaseTable, stack: Bytes) -> None:
    """Declare that a stack is as good as shuffled, as when it was dealt face down. In play this does nothing."""


@rule
def seed_this_deal(table: BaseTable) -> None:
    table.rng = blend(table.seed, table.deal + (table.redeals << 32))


@rule
def shuffle_pack(table: BaseTable) -> None:
    """Make the stock for this deal from the seed and the deal's number alone, under any stacked cards."""
    seed_this_deal(table)
    stock = table.stock
    if table.deal:
        wipe(stock)
    stacked, total = size(stock), count(table.pack) * table.packs
    once = twice = 0
    for place in range(stacked - 1, -1, -1):
        card = card_at(stock, place)
        twice |= once & only(card)
        once |= only(card)
        stock[1 + total - stacked + place] = card
    stock[0] = 0
    push_all(stock, table.pack & ~once)
    if table.packs == 2:
        push_all(stock, table.pack & ~twice)
    shuffle(table, stock)
    stock[0] = total


@rule
def deal_out(table: BaseTable, hands: Ints, cards: int) -> None:
    """Deal this many cards in all from the stock, one at a time, starting at the dealer's left."""
    seat = table.dealer
    for _ in range(cards):
        seat = left(table, seat, 1)
        hands[seat] |= only(pop(table.stock))


@rule
def move_deal_on(table: BaseTable) -> None:
    """Count a new deal, and pass it left."""
    table.deal += 1
    table.dealer = next_among(table, table.dealer, everyone(table) & ~table.eliminated)


@rule
def leaders(table: BaseTable, values: Any, sign: int) -> int:
    """The seats with the highest value, or with `sign` -1 the lowest."""
    best, seats = values[0] * sign, 0
    for seat in range(table.players):
        if values[seat] * sign > best:
            best, seats = values[seat] * sign, 0
        if values[seat] * sign == best:
            seats |= only(seat)
    return seats


@rule
def best_paid(table: BaseTable) -> int:
    """The winners of a game that is over. Where all are paid alike there are none."""
    best, seats = 0.0, 0
    for seat in range(table.players):
        best = max(best, table.payoffs[seat])
    for seat in range(table.players):
        seats |= int(best > 1e-9 and table.payoffs[seat] > best - 1e-9) << seat
    return seats


@rule
def share_out(table: BaseTable, winners: int, losers: int, payoffs: Doubles) -> None:
    """Winners share +1 and losers share -1. With nobody on one side, or anybody on both, all tie."""
    decided = winners != 0 and losers != 0 and winners & losers == 0
    for seat in range(table.players):
        payoffs[seat] = 0.0
        if decided and has(winners, seat):
            payoffs[seat] = 1.0 / count(winners)
        elif decided and has(losers, seat):
            payoffs[seat] = -1.0 / count(losers)


@rule
def declare_winners(table: BaseTable, winners: int, payoffs: Doubles) -> None:
    """These seats share +1, and the rest share -1."""
    share_out(table, winners, everyone(table) & ~winners, payoffs)


@rule
def best_score_wins(table: BaseTable, payoffs: Doubles) -> None:
    """A `standing` in which the best scores share the win."""
    declare_winners(table, leaders(table, table.scores, table.score_sign), payoffs)


@rule
def seat_mean(table: BaseTable, values: Doubles) -> float:
    total = 0.0
    for seat in range(table.players):
        total += values[seat]
    return total / table.players


@rule
def subtract_mean(table: BaseTable, payoffs: Doubles) -> None:
    """Make the payoffs sum to zero."""
    mean = seat_mean(table, payoffs)
    for seat in range(table.players):
        payoffs[seat] -= mean


@rule
def pay_scores(table: BaseTable, payoffs: Doubles) -> None:
    """For games played for chips."""
    for seat in range(table.players):
        payoffs[seat] = table.scores[seat]
