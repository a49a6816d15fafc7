"""Deal the cards that a seat cannot see, in a way that fits what the seat knows. Use this in a game's `resample`.

Each hidden card is a *slot*, which has an owner and the set of cards that it might be. Make an empty list of slots with
`scratch(SLOTS)`, fill it with `add_slots` and `add_rank_slots`, and then call `deal_hidden`.
"""

from parlour_envs.core.cards import LARGEST_SET, RANKS, has, of_rank, only, without_lowest
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, lowest, scratch
from parlour_envs.core.records import Ints
from parlour_envs.core.table import BaseTable, by_lot, random_below

_MOST_SLOTS = LARGEST_SET
SLOTS = 1 + 2 * _MOST_SLOTS
"""The length of an array that holds a list of up to 63 slots. Make an empty list with `scratch(SLOTS)`.

The array holds the number of slots, then each slot's owner, and then each slot's set of possible cards.
"""
NO_LIMIT = 4
"""The `limit` for `deal_hidden` that lets a seat hold any number of cards of one rank."""
_MOST_SWAPS = 400


@rule
def add_slots(slots: Ints, owner: int, choices: int, number: int) -> None:
    """Add `number` hidden cards of `owner` to the list `slots`. Each may be any card in the set `choices`."""
    for _ in range(number):
        slots[1 + slots[0]] = owner
        slots[1 + _MOST_SLOTS + slots[0]] = choices
        slots[0] += 1


@rule
def _choices(slots: Ints, slot: int) -> int:
    """Return the set of the cards that `slot` might be."""
    return slots[1 + _MOST_SLOTS + slot]


@rule
def _make_room(table: BaseTable, slots: Ints, dealt: Ints, needy: int, free: int) -> int:
    """Fill the slot `needy`, whose possible cards are all taken, and return the `free` card that was used.

    Cards are passed from slot to slot, as along an augmenting path in bipartite matching.
    """
    # Search breadth first for a slot that can take a free card.
    queue = scratch(_MOST_SLOTS)
    wanted_by = scratch(_MOST_SLOTS)
    queue[0] = needy
    head, tail = 0, 1
    reached = only(needy)
    while not _choices(slots, queue[head]) & free:
        for other in range(slots[0]):
            if dealt[other] >= 0 and not has(reached, other) and has(_choices(slots, queue[head]), dealt[other]):
                reached |= only(other)
                queue[tail] = other
                wanted_by[other] = queue[head]
                tail += 1
        head += 1
        if head == tail:
            raise AssertionError("no deal fits what the seat knows")

    # That slot takes the free card, and each slot on the path passes its old card to the slot that wanted it.
    slot = queue[head]
    card = used = by_lot(table, _choices(slots, slot) & free)
    while slot != needy:
        dealt[slot], card = card, dealt[slot]
        slot = wanted_by[slot]
    dealt[needy] = card
    return used


@rule
def _fill(table: BaseTable, slots: Ints, pool: int, dealt: Ints) -> None:
    """Deal a card from `pool` to every slot. The slots that cannot take every card go first, in a random order."""
    restricted = 0
    for slot in range(slots[0]):
        dealt[slot] = -1
        is_restricted = pool & ~_choices(slots, slot) != 0
        restricted |= is_restricted << slot
    waiting = only(slots[0]) - 1
    free = pool
    while waiting:
        slot = by_lot(table, waiting & restricted) if waiting & restricted else lowest(waiting)
        waiting &= ~only(slot)
        if _choices(slots, slot) & free:
            dealt[slot] = by_lot(table, _choices(slots, slot) & free)
            free &= ~only(dealt[slot])
        else:
            free &= ~only(_make_room(table, slots, dealt, slot, free))


@rule
def _excess(table: BaseTable, hands: Ints, owner: int, limit: int) -> int:
    """Return how many cards `owner` holds beyond `limit` of a rank. An owner that is not a seat has no limit."""
    excess = 0
    if owner < table.players and limit < NO_LIMIT:
        for rank in range(RANKS):
            excess += max(0, count(hands[owner] & of_rank(rank)) - limit)
    return excess


@rule
def _swap(slots: Ints, dealt: Ints, hands: Ints, one: int, other: int) -> None:
    """Exchange the cards that were dealt to two slots."""
    both = only(dealt[one]) | only(dealt[other])
    hands[slots[1 + one]] ^= both
    hands[slots[1 + other]] ^= both
    dealt[one], dealt[other] = dealt[other], dealt[one]


@rule
def _repair(table: BaseTable, slots: Ints, dealt: Ints, hands: Ints, limit: int) -> bool:
    """Swap cards at random until no seat holds over `limit` of a rank, and return whether that succeeded."""
    excess = 0
    for seat in range(table.players):
        excess += _excess(table, hands, seat, limit)
    for _ in range(_MOST_SWAPS):
        if excess == 0:
            break
        one = random_below(table, slots[0])
        other = random_below(table, slots[0])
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
    """Deal a card to each slot, and add the card to the hand of the slot's owner.

    Every deal that fits the slots can come up, but the deals are not all equally likely. If a seat knows only which
    cards each hand cannot hold, `deal_uniformly` does make them equally likely.

    Args:
        table: The table, whose generator is used.
        slots: A list of slots, filled by `add_slots` and `add_rank_slots`.
        pool: The set of the cards that may be dealt.
        hands: A set of cards for each owner. An owner numbered past the last seat can stand for a hidden pile.
        limit: The most cards of one rank that a seat may hold, or `NO_LIMIT`.

    Returns:
        The set of the cards of `pool` that were not dealt.
    """
    dealt = scratch(_MOST_SLOTS)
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
    """For each rank in the set `ranks`, add to `slots` one hidden card of `owner` that has that rank.

    The card must also be in the set `choices`.
    """
    while ranks:
        add_slots(slots, owner, choices & of_rank(lowest(ranks)), 1)
        ranks = without_lowest(ranks)
