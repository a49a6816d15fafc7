"""Each seat's latest events as small integers, kept in a ring. These kernels serve every game, by a plan of its own."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parlour_envs.compiler.intrinsics import copy_items, fetch_ahead
from parlour_envs.compiler.kernels import FLAG, INT, array_of, kernel
from parlour_envs.core.cards import has, only, without_lowest
from parlour_envs.core.columns import SET_BITS
from parlour_envs.core.events import CODE, DETAILS, GAME
from parlour_envs.core.game import Game
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import lowest, wipe
from parlour_envs.core.records import Flags, Ints
from parlour_envs.core.table import blend

Shorts = NDArray[np.int16]
EVERYONE = -1

_SEAT, _SEATS, _NUMBER, _RANK_OF_CARD, _SET, _RANKS_OF_CARDS, _AMOUNT, _FRACTION = range(8)
_WAYS = {"seat": _SEAT, "seats": _SEATS, "cards": _SET, "actions": _SET, "amount": _AMOUNT, "fraction": _FRACTION}
# A plan has a line for each kind, and in it one for each detail. For a set, `low` is the members in each
# of its `high` columns.
_WAY, _SECRET, _COLUMN, _LOW, _HIGH = range(5)
_COUNT, _PRIVATE, _FLEETING, _HAS_SECRETS = range(4)  # the first line, about the kind itself


@functools.cache
def _plan(game: Game, suits_matter: bool) -> Ints:
    kinds, layout = game.told.kinds, game.event_layout
    plan = np.zeros((len(kinds), 1 + max(len(kind.details) for kind in kinds), 5), np.int64)
    ways = _WAYS | ({} if suits_matter else {"card": _RANK_OF_CARD, "cards": _RANKS_OF_CARDS})
    for lines, kind, places in zip(plan, kinds, layout.places, strict=True):
        lines[0, :3] = len(kind.details), kind.private, kind.fleeting
        lines[0, _HAS_SECRETS] = any(detail.secret for detail in kind.details)
        for line, detail, columns in zip(lines[1:], kind.details, places, strict=False):
            first = columns[0] if columns else 0
            if detail.bounds:
                span = detail.bounds[0], detail.bounds[-1]
            elif detail.sort in ("cards", "seats", "actions"):
                span = layout.cards_in_a_column if detail.sort == "cards" else SET_BITS, len(columns)
            else:
                span = 0, layout.columns[first].size - 2
            line[:] = ways.get(detail.sort, _NUMBER), detail.secret, first, *span
    return plan


@rule
def _named(rows: Ints, row: int, plan: Ints, kind: int) -> int:
    seats = 0
    for detail in range(plan[kind, 0, _COUNT]):
        way, value = plan[kind, 1 + detail, _WAY], rows[row, DETAILS + detail]
        if way <= _SEATS and value >= 0 and not plan[kind, 1 + detail, _SECRET]:
            seats |= value if way == _SEATS else only(value & 63)
    return seats


@rule
def _in_lowest_suits(cards: int, ranks: int) -> int:
    """The same ranks, as if no suit were used before it had to be."""
    result = 0
    while cards > 0:
        card = lowest(cards) % ranks
        while has(result, card):
            card += ranks
        result, cards = result | only(card), without_lowest(cards)
    return result


@rule
def _write(out: Shorts, at: int, way: int, low: int, high: int, value: int) -> None:
    """Any detail but a seat."""
    if way <= _RANK_OF_CARD:
        number = value % (high + 1) if way == _RANK_OF_CARD else max(low, min(high, value)) - low
        out[at] = (number + 1) * (value >= 0 or low < 0)
    elif way >= _AMOUNT:
        amount = np.int64(value).view(np.float64) * (100 if way == _FRACTION else 1)
        out[at] = int(np.floor(max(low, min(high, amount)) + 0.5)) - low + 1
    else:
        value = _in_lowest_suits(value, low) if way == _RANKS_OF_CARDS and high else value
        for part in range(high):
            out[at + part] = (value >> low * part) & (only(low) - 1)


def _add(rows: Ints, plan: Ints, players: Ints, audience: int, rings: Shorts, ends: Ints, room: Shorts) -> None:
    """What is the same for every witness is worked out once, in `room`: without the secrets, and then with them."""
    width, length = room.shape[1], rings.shape[2]
    for row in range(len(rows)):
        game, kind, named, of_seats = rows[row, GAME], rows[row, CODE] & 255, 0, 0
        lines, seats = plan[kind], players[game]
        wipe(room)
        room[0, 0] = room[1, 0] = kind + 1
        for line in range(1, 1 + lines[0, _COUNT]):
            way, value, at = lines[line, _WAY], rows[row, DETAILS + line - 1], lines[line, _COLUMN]
            if way <= _SEATS:
                of_seats |= only(line) * (value >= 0)
                named |= (value if way == _SEATS else only(value & 63)) * (value >= 0) * (1 - lines[line, _SECRET])
                continue
            _write(room[1], at, way, lines[line, _LOW], lines[line, _HIGH], value)
            if not lines[line, _SECRET]:
                for part in range(lines[line, _HIGH] if _SET <= way < _AMOUNT else 1):
                    room[0, at + part] = room[1, at + part]
        witnesses = (named if lines[0, _PRIVATE] else EVERYONE) & audience & (only(seats) - 1)
        while witnesses:
            seat, witnesses, rest = lowest(witnesses), without_lowest(witnesses), of_seats
            ring, end, is_named = rings[game, seat], ends[game, seat], named >> seat & 1
            ends[game, seat] = (end + width) * (end + width < length)
            copy_items(ring, end, room[is_named], 0, width)
            while rest:
                line, rest = lowest(rest), without_lowest(rest)
                value, at = rows[row, DETAILS + line - 1], end + lines[line, _COLUMN]
                if lines[line, _SECRET] > is_named:
                    continue
                if lines[line, _WAY] == _SEAT:
                    ring[at] = (value - seat + seats * (value < seat) + 1) * (value < seats)
                else:
                    value = (value >> seat | value << (seats - seat)) & (only(seats) - 1)
                    _write(ring, at, _SET, lines[line, _LOW], lines[line, _HIGH], value)


def _read(rings: Shorts, ends: Ints, games: Ints, seats: Ints, out: Shorts) -> None:
    wanted = out.shape[1]
    for row in range(len(games)):
        if row + 2 < len(games):
            fetch_ahead(rings[games[row + 2]], seats[row + 2])
        ring, end = rings[games[row], seats[row]], ends[games[row], seats[row]]
        older = max(0, wanted - end)
        copy_items(out[row], 0, ring, len(ring) - older, older)
        copy_items(out[row], older, ring, end - wanted + older, wanted - older)


def _digest(rows: Ints, plan: Ints, lasting: bool, digests: Ints) -> None:
    for row in range(len(rows)):
        game, kind = rows[row, GAME], rows[row, CODE] & 255
        named = _named(rows, row, plan, kind)
        if lasting and plan[kind, 0, _FLEETING]:
            if not plan[kind, 0, _HAS_SECRETS]:
                continue
            named = 0
        for seat in range(digests.shape[1]):
            if has(named, seat) or not plan[kind, 0, _PRIVATE]:
                digest = blend(digests[game, seat], kind)
                for line in range(1, 1 + plan[kind, 0, _COUNT]):
                    way, value = plan[kind, line, _WAY], rows[row, DETAILS + line - 1]
                    if way == _RANKS_OF_CARDS:
                        value = _in_lowest_suits(value, plan[kind, line, _LOW])
                    elif way == _RANK_OF_CARD and value >= 0:
                        value %= plan[kind, line, _HIGH] + 1
                    if has(named, seat) or not plan[kind, line, _SECRET]:
                        digest = blend(digest, value)
                digests[game, seat] = digest


class Kernels(NamedTuple):
    add: Callable[..., None]
    read: Callable[..., None]
    digest: Callable[..., None]


@functools.cache
def kernels() -> Kernels:
    ints, table, plan = (array_of(np.int64, axes) for axes in (1, 2, 3))
    signatures: dict[Any, tuple[Any, ...]] = {
        _add: (table, plan, ints, INT, array_of(np.int16, 3), table, array_of(np.int16, 2)),
        _read: (array_of(np.int16, 3), table, ints, ints, array_of(np.int16, 2)),
        _digest: (table, plan, FLAG, table),
    }
    return Kernels(*(kernel(function, each, hot=True) for function, each in signatures.items()))


def first_digests(games: int, seats: int) -> Ints:
    """Before any event. They differ by seat, as information states do."""
    return np.tile(np.arange(1, seats + 1, dtype=np.int64), (games, 1))


def add_to_digests(game: Game, rows: Ints, digests: Ints, strictly: bool = False) -> None:
    """Fold these rows into a number for each game and seat, which is equal where the information state is.

    `strictly` is for finding leaks: suits always count, and what a fleeting event shows does not.
    """
    kernels().digest(rows, _plan(game, game.suits_matter or strictly), strictly, digests)


class Rings:
    """The last `length` events of every seat in some games."""

    def __init__(self, game: Game, players: Ints, length: int) -> None:
        self.game, self.length, self._players = game, length, players
        self._width, shape = len(game.event_layout.columns), (len(players), int(players.max()))
        self._rings, self._ends = np.zeros((*shape, length * self._width), np.int16), np.zeros(shape, np.int64)

    def clear(self, where: Flags) -> None:
        self._rings[where.nonzero()[0]] = 0

    def add(self, rows: Ints, audience: int = EVERYONE) -> None:
        plan = _plan(self.game, self.game.suits_matter)
        kernels().add(
            rows, plan, self._players, audience, self._rings, self._ends, np.empty((2, self._width), np.int16)
        )

    def read(self, games: Ints, seats: Ints, count: int) -> Shorts:
        out = np.empty((len(games), count * self._width), np.int16)
        kernels().read(self._rings, self._ends, games, seats, out)
        return out.reshape(len(games), count, self._width)
