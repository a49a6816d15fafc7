"""The fields that every game's table has, and the rules that games share: seats, chance, dealing and payoffs."""

from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import LARGEST_SET, card_at, has, nth, only, pop, push_all, size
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
from parlour_envs.errors import InputError

PLAYING = 0
"""The value of `table.status` while the game goes on."""
ENDED = 1
"""The value that `apply` gives to `table.status` when the game is over."""
TRUNCATED = 2
"""The value that the engine gives to `table.status` when the game reaches its limit of steps."""
FORFEIT, RAISE, SUBSTITUTE = range(3)  # These are the values of `table.on_illegal`.
NOBODY = -1
"""The value for a field that holds no seat at the moment."""
# Every seed that Parlour derives has this bit set. So training never uses a deal whose seed a user chose by hand.
DERIVED = 1 << 62


class BaseTable:
    """The whole state of one game, including the hidden cards.

    Subclass `BaseTable`, set `SEATS`, and declare your game's own fields with annotations such as `hands: SeatCards`.
    Parlour never makes an instance of the class. It makes a NumPy record with the same fields, and passes that record
    to your rules as `table`. Your own fields start at zero, unless an option sets them.

    A *seat* is a player's number, from 0 to `players - 1`. The seat on the left of seat 0 is seat 1.
    """

    SEATS = 0
    """The greatest number of players. Every subclass must set it."""
    ROWS = 1
    """The number of rows in `legal`. A simultaneous game has one row for each seat. See `Game.row`."""
    CARDS = 52
    """The number of different cards that a set of cards can hold. The limit is 63."""
    RANKS = 13
    """The number of different ranks that a set of ranks can hold."""
    STACK = 53
    """The length of a stack's array, which is one more than the number of cards that the stack can hold.

    The limit is 128.
    """

    status: int
    """`PLAYING`, until your `apply` sets it to `ENDED`."""
    players: int
    """The number of players. The rules must not change it."""
    turn: int
    """The seat that must move next. Your rules pass the turn by setting it."""
    legal: Annotated[Ints, Stored(np.int64, ("ROWS",), "omit")]
    """The set of legal actions in each row. Your `legal` function fills it in."""
    steps: Bookkeeping
    """The number of steps that have been played. The engine adds 1 after each call of `apply`."""
    max_cycles: Bookkeeping
    """The number of steps after which the engine truncates the game."""
    rng: Bookkeeping
    """The state of the table's random generator. Use it only through functions such as `random_below`."""
    rewards_score: Bookkeeping
    """1 if the option `reward` is `"score"`, and otherwise 0."""
    scores: SeatDoubles
    """Each seat's points or chips, which your rules keep up to date."""
    seed: Bookkeeping
    """The seed of this game."""
    redeals: Bookkeeping
    """How many first deals the engine threw away because they ended the game before anyone had moved."""
    dealer: int
    """The dealer's seat. It starts as the last seat, so that seat 0 is dealt the first card."""
    deal: int
    """The number of the current deal, counted from 0, in a game of several deals."""
    pack: CardSet
    """The set of the cards in use."""
    packs: int
    """The number of copies of each card, which is 1 or 2. An option called `packs` sets it.

    With two packs, keep each hand in a stack, because a set cannot hold a card twice.
    """
    score_sign: int
    """1 if a high score is good, or -1 if a low score is good."""
    eliminated: SeatSet
    """The set of the seats that have already lost, and will make no more decisions."""
    on_illegal: Bookkeeping
    """The option `on_illegal`, as a number. In a table from `Worlds.draw`, this field holds a checksum instead."""
    offenders: Bookkeeping
    """The set of the seats that forfeited the game by playing an illegal action."""
    worst_payoff: Annotated[float, Stored(np.float64, state="omit")]
    """The payoff of a seat that forfeits."""
    payoffs: Annotated[Doubles, Stored(np.float64, ("SEATS",), "omit")]
    """Each seat's payoff. The engine fills it in from your `standing` when the game is over."""
    stock: Stack
    """The face-down pile from which cards are dealt. When `start` is called, it holds any stacked `deck`."""


@rule
def left(table: BaseTable, seat: int, places: int) -> int:
    """Return the seat that is `places` places to the left of `seat`. `places` must be from 0 to `table.players`."""
    other = seat + places
    return other - table.players if other >= table.players else other


@rule
def places_left(table: BaseTable, seat: int, other: int) -> int:
    """Return how many places to the left of `seat` the seat `other` is."""
    return other - seat if other >= seat else other - seat + table.players


@rule
def everyone(table: BaseTable) -> int:
    """Return the set of all the seats at `table`."""
    return only(table.players) - 1


@rule
def next_among(table: BaseTable, seat: int, seats: int) -> int:
    """Return the first seat to the left of `seat` that is in the set `seats`, or `seat` itself if no other is."""
    for places in range(1, table.players):
        if has(seats, left(table, seat, places)):
            return left(table, seat, places)
    return seat


@rule
def seen_from(table: BaseTable, seat: int, seats: int) -> int:
    """Return the set `seats`, renumbered so that `seat` is 0, the seat on its left is 1, and so on.

    Use this function in `observe`, so that an observation means the same thing in every seat.
    """
    return (seats >> seat | seats << (table.players - seat)) & everyone(table)


@rule
def holding_cards(table: BaseTable, hands: Ints) -> int:
    """Return the set of the seats whose hands are not empty. `hands` holds a set of cards for each seat."""
    seats = 0
    for seat in range(table.players):
        seats |= (hands[seat] != 0) << seat  # A shift avoids a branch that the processor would mispredict.
    return seats


@rule
def blend(seed: int, number: int) -> int:
    """Return a random-looking number that depends only on `seed` and `number`."""
    return scramble(scramble(seed) ^ number)


@rule
def derive_seed(seed: int, number: int) -> int:
    """Return a new seed that depends only on `seed` and `number`, and has the bit `DERIVED` set."""
    return blend(~seed, number) | DERIVED


@rule
def pick_below(bits: int, limit: int) -> int:
    """Turn `bits`, which is an output of `scramble`, into a number from 0 to `limit - 1`."""
    return ((bits >> 30) * limit) >> 32


@rule
def random_below(table: BaseTable, limit: int) -> int:
    """Return a random whole number from 0 to `limit - 1`, drawn from the table's generator."""
    table.rng += 1
    return pick_below(scramble(table.rng), limit)


@rule
def random_fraction(table: BaseTable) -> float:
    """Return a random number that is at least 0 and less than 1, drawn from the table's generator.

    A game that calls this function cannot be solved exactly, because its outcomes cannot be listed. Prefer `chance` or
    `random_below` where they are enough.
    """
    table.rng += 1
    return (scramble(table.rng) >> 9) * 2.0**-53


@rule
def chance(table: BaseTable, probability: float) -> bool:
    """Return True with the given `probability`. A solver can list both outcomes, unlike those of `random_fraction`."""
    return random_fraction(table) < probability


@rule
def by_lot(table: BaseTable, members: int) -> int:
    """Return a random member of the set `members`, which must not be empty."""
    return nth(members, random_below(table, count(members)))


@rule
def shuffle_bottom(table: BaseTable, stack: Bytes, cards: int) -> None:
    """Shuffle the bottom `cards` cards of `stack`."""
    for place in range(cards, 1, -1):
        other = 1 + random_below(table, place)
        stack[place], stack[other] = stack[other], stack[place]


@rule
def shuffle(table: BaseTable, stack: Bytes) -> None:
    """Shuffle `stack` in place, with the table's generator."""
    shuffle_bottom(table, stack, size(stack))


@rule
def keep_unseen(table: BaseTable, stack: Bytes) -> None:
    """Tell solvers that nobody knows the order of `stack`, for example because it was dealt face down.

    A solver then treats the stack as shuffled. In ordinary play, this function does nothing.
    """


@rule
def seed_this_deal(table: BaseTable) -> None:
    """Seed the table's generator from the game's seed and the number of the deal."""
    table.rng = blend(table.seed, table.deal + (table.redeals << 32))


@rule
def shuffle_pack(table: BaseTable) -> None:
    """Fill `table.stock` with the whole pack, shuffled. Call this function once at the start of each deal.

    The order depends only on the game's seed and on `table.deal`, and not on the moves that were played. In the first
    deal, any stacked `deck` stays on top.
    """
    seed_this_deal(table)
    stock = table.stock
    if table.deal:
        wipe(stock)
    stacked = size(stock)
    total = count(table.pack) * table.packs
    if not 1 <= table.packs <= 2:
        raise InputError("`table.packs` must be 1 or 2, because a stack holds at most 127 cards.")
    if total >= len(stock):
        raise InputError("The stock is too small for the pack. Set the table's STACK to the number of cards plus 1.")

    # Move any stacked cards to the top of the full stock.
    stacked_once = stacked_twice = 0
    for place in range(stacked - 1, -1, -1):
        card = card_at(stock, place)
        stacked_twice |= stacked_once & only(card)
        stacked_once |= only(card)
        stock[1 + total - stacked + place] = card

    # Shuffle all the other cards underneath them.
    stock[0] = 0
    push_all(stock, table.pack & ~stacked_once)
    if table.packs == 2:
        push_all(stock, table.pack & ~stacked_twice)
    shuffle(table, stock)
    stock[0] = total


@rule
def deal_out(table: BaseTable, hands: Ints, cards: int) -> None:
    """Deal cards from `table.stock`, one at a time, starting with the seat on the dealer's left.

    `hands` holds a set of cards for each seat. `cards` is the total number to deal, and not the number for each seat.
    """
    if cards > size(table.stock):
        raise InputError("`deal_out` was asked for more cards than the stock holds. Fill it with `shuffle_pack` first.")
    seat = table.dealer
    for _ in range(cards):
        seat = left(table, seat, 1)
        card = pop(table.stock)
        if card >= LARGEST_SET:
            raise InputError("`deal_out` met a card numbered 63 or more, but a set holds only the cards 0 to 62.")
        if has(hands[seat], card):
            raise InputError(
                "`deal_out` dealt a card to a hand that already holds it, and a set cannot hold a card twice. "
                "Keep each hand in a stack (`SeatStacks`), and deal with `push` and `pop`."
            )
        hands[seat] |= only(card)


@rule
def move_deal_on(table: BaseTable) -> None:
    """Add 1 to `table.deal`, and move `table.dealer` left to the next seat that has not been eliminated."""
    table.deal += 1
    table.dealer = next_among(table, table.dealer, everyone(table) & ~table.eliminated)


@rule
def leaders(table: BaseTable, values: Any, sign: int) -> int:
    """Return the set of the seats with the highest of `values` if `sign` is 1, or with the lowest if `sign` is -1."""
    best = values[0] * sign
    seats = 0
    for seat in range(table.players):
        if values[seat] * sign > best:
            best = values[seat] * sign
            seats = 0
        if values[seat] * sign == best:
            seats |= only(seat)
    return seats


@rule
def best_paid(table: BaseTable) -> int:
    """Return the set of the winners of a finished game. The set is empty if all seats have the same payoff."""
    best = 0.0
    for seat in range(table.players):
        best = max(best, table.payoffs[seat])
    seats = 0
    for seat in range(table.players):
        if best > 1e-9 and table.payoffs[seat] > best - 1e-9:
            seats |= only(seat)
    return seats


@rule
def share_out(table: BaseTable, winners: int, losers: int, payoffs: Doubles) -> None:
    """Write `payoffs` in which the set of seats `winners` shares +1, and the set `losers` shares -1.

    Other seats get 0. If either set is empty, or if a seat is in both sets, every seat gets 0.
    """
    decided = winners != 0 and losers != 0 and winners & losers == 0
    for seat in range(table.players):
        payoffs[seat] = 0.0
        if decided and has(winners, seat):
            payoffs[seat] = 1.0 / count(winners)
        elif decided and has(losers, seat):
            payoffs[seat] = -1.0 / count(losers)


@rule
def declare_winners(table: BaseTable, winners: int, payoffs: Doubles) -> None:
    """Write `payoffs` in which the set of seats `winners` shares +1, and all the other seats share -1."""
    share_out(table, winners, everyone(table) & ~winners, payoffs)


@rule
def best_score_wins(table: BaseTable, payoffs: Doubles) -> None:
    """Write `payoffs` in which the seats with the best `table.scores` share +1, and the other seats share -1.

    You can pass this function to `Game` as its `standing`.
    """
    declare_winners(table, leaders(table, table.scores, table.score_sign), payoffs)


@rule
def seat_mean(table: BaseTable, values: Doubles) -> float:
    """Return the mean of `values` over the seats at the table."""
    total = 0.0
    for seat in range(table.players):
        total += values[seat]
    return total / table.players


@rule
def subtract_mean(table: BaseTable, payoffs: Doubles) -> None:
    """Subtract the mean of `payoffs` from each seat's payoff, so that the payoffs sum to zero."""
    mean = seat_mean(table, payoffs)
    for seat in range(table.players):
        payoffs[seat] -= mean


@rule
def pay_scores(table: BaseTable, payoffs: Doubles) -> None:
    """Copy `table.scores` to `payoffs`. This is the `standing` of a game for chips, whose scores sum to zero."""
    for seat in range(table.players):
        payoffs[seat] = table.scores[seat]
