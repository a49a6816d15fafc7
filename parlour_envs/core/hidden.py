"""Deal the cards that a seat cannot see, in any way that fits what it knows. `resample` is built on this.

Each unseen card is a *slot*, with an owner and the set of cards that it might be.
"""

from parlour_envs.core.cards import RANKS, has, of_rank, only, without_lowest
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, lowest, scratch
from parlour_envs.core.records import Ints
from parlour_envs.core.table import BaseTable, by_lot, random_below

_MOST = 56
SLOTS = 1 + 2 * _MOST  # the length of `scratch` for a list of slots: how many, then each one's owner and choices
NO_LIMIT = 4
_REPAIRS = 400


@rule
def add_slots(slots: Ints, owner: int, choices: int, number: int) -> None:
    """Give an owner this many unseen cards, each of which is one of `choices`."""
    for _ in range(number):
        slots[1 + slots[0]] = owner
        slots[1 + _MOST + slots[0]] = choices
        slots[0] += 1


@rule
def _choices(slots: Ints, slot: int) -> int:
    return slots[1 + _MOST + slot]


@rule
def _make_room(table: BaseTable, slots: Ints, dealt: Ints, needy: int, free: int) -> int:
    """Fill a slot whose choices are all taken, by passing cards along a chain. Returns the free card used."""
    queue, wanted_by = scratch(_MOST), scratch(_MOST)
    queue[0], head, tail, reached = needy, 0, 1, only(needy)
    while not _choices(slots, queue[head]) & free:
        for other in range(slots[0]):
            if dealt[other] >= 0 and not has(reached, other) and has(_choices(slots, queue[head]), dealt[other]):
                reached |= only(other)
                queue[tail], wanted_by[other] = other, queue[head]
                tail += 1
        head += 1
        if head == tail:
            raise AssertionError("no deal fits what the seat knows")
    slot = queue[head]
    card = used = by_lot(table, _choices(slots, slot) & free)
    while slot != needy:
        dealt[slot], card = card, dealt[slot]
        slot = wanted_by[slot]
    dealt[needy] = card
    return used


@rule
def _fill(table: BaseTable, slots: Ints, pool: int, dealt: Ints) -> None:
    """Give every slot a card: first those with fewer choices than the whole pool, in a random order."""
    narrow = 0
    for slot in range(slots[0]):
        dealt[slot] = -1
        narrow |= (pool & ~_choices(slots, slot) != 0) << slot
    waiting, free = only(slots[0]) - 1, pool
    while waiting:
        slot = by_lot(table, waiting & narrow) if waiting & narrow else lowest(waiting)
        waiting &= ~only(slot)
        if _choices(slots, slot) & free:
            dealt[slot] = by_lot(table, _choices(slots, slot) & free)
            free &= ~only(dealt[slot])
        else:
            free &= ~only(_make_room(table, slots, dealt, slot, free))


@rule
def _excess(table: BaseTable, hands: Ints, owner: int, limit: int) -> int:
    """How many cards a seat holds beyond `limit` of a rank. Owners past the last seat may hold anything."""
    excess = 0
    if owner < table.players and limit < NO_LIMIT:
        for rank in range(RANKS):
            excess += max(0, count(hands[owner] & of_rank(rank)) - limit)
    return excess


@rule
def _swap(slots: Ints, dealt: Ints, hands: Ints, one: int, other: int) -> None:
    both = only(dealt[one]) | only(dealt[other])
    hands[slots[1 + one]] ^= both
    hands[slots[1 + other]] ^= both
    dealt[one], dealt[other] = dealt[other], dealt[one]


@rule
def _repair(table: BaseTable, slots: Ints, dealt: Ints, hands: Ints, limit: int) -> bool:
    """Swap cards at random, never for the worse, until no seat holds too many of a rank."""
    excess = 0
    for seat in range(table.players):
        excess += _excess(table, hands, seat, limit)
    for _ in range(_REPAIRS):
        if excess == 0:
            break
        one, other = random_below(table, slots[0]), random_below(table, slots[0])
        if has(_choices(slots, one), dealt[other]) and has(_choices(slots, other), dealt[one]):
            first, second = slots[1 + one], slots[1 + other]
            change = -_excess(table, hands, first, limit) - _excess(table, hands, second, limit)
            _swap(slots, dealt, hands, one, other)
            change += _excess(table, hands, first, limit) + _excess(table, hands, second, limit)
            if change > 0:
                _swap(slots, dealt, hands, one, other)
            else:
                excess += change
    return excess == 0


@rule
def deal_hidden(table: BaseTable, slots: Ints, pool: int, hands: Ints, limit: int) -> int:
    """Add a card from `pool` to `hands[owner]` for each slot, so that no seat has over `limit` of a rank.

    Returns the cards left over. Every fitting deal can come up, but not all equally often.
    """
    dealt = scratch(_MOST)
    while True:
        _fill(table, slots, pool, dealt)
        for slot in range(slots[0]):
            hands[slots[1 + slot]] |= only(dealt[slot])
        fits = _repair(table, slots, dealt, hands, limit)
        for slot in range(slots[0]):
            if fits:
                pool &= ~only(dealt[slot])
            else:
                hands[slots[1 + slot]] &= ~only(dealt[slot])
        if fits:
            return pool


@rule
def add_rank_slots(slots: Ints, owner: int, choices: int, ranks: int) -> None:
    """One slot for some card of each of these ranks."""
    while ranks:
        add_slots(slots, owner, choices & of_rank(lowest(ranks)), 1)
        ranks = without_lowest(ranks)
