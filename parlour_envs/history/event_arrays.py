"""Turn recorded events into what agents use: arrays of each seat's latest events, and hashes of its history.

An event is recorded as a row of integers. The kernels here are compiled once and serve every game. Each game describes
its kinds of event to them in an array, called its plan.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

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
EVERYONE = -1  # as a set of seats

# The ways to encode a detail of an event. The kernels compare these with `<=`, so their order matters.
_SEAT, _SEATS, _NUMBER, _RANK_OF_CARD, _SET, _RANKS_OF_CARDS, _AMOUNT, _FRACTION = range(8)
_ENCODINGS = {"seat": _SEAT, "seats": _SEATS, "cards": _SET, "actions": _SET, "amount": _AMOUNT, "fraction": _FRACTION}

# A plan has the shape [kinds, lines, 5]. Line 0 of a kind describes the kind itself, with these entries:
_COUNT, _PRIVATE, _FLEETING, _HAS_SECRETS = range(4)
# Each later line describes one detail. A number is clipped to lie from _LOW to _HIGH. A set is spread over _HIGH
# columns, with _LOW members in each.
_ENCODING, _SECRET, _COLUMN, _LOW, _HIGH = range(5)


@functools.cache
def _plan(game: Game, suits_matter: bool) -> Ints:
    """Describe a game's kinds of event in an array that the kernels can read."""
    kinds = game.told.kinds
    layout = game.event_layout
    most_details = max(len(kind.details) for kind in kinds)
    plan = np.zeros((len(kinds), 1 + most_details, 5), np.int64)
    encodings = dict(_ENCODINGS)
    if not suits_matter:
        encodings |= {"card": _RANK_OF_CARD, "cards": _RANKS_OF_CARDS}
    for lines, kind, places in zip(plan, kinds, layout.places, strict=True):
        lines[0, _COUNT] = len(kind.details)
        lines[0, _PRIVATE] = kind.private
        lines[0, _FLEETING] = kind.fleeting
        lines[0, _HAS_SECRETS] = any(detail.secret for detail in kind.details)
        for line, detail, columns in zip(lines[1:], kind.details, places, strict=False):
            first = columns[0] if columns else 0
            if detail.bounds:
                low, high = detail.bounds[0], detail.bounds[-1]
            elif detail.sort == "cards":
                low, high = layout.cards_in_a_column, len(columns)
            elif detail.sort in ("seats", "actions"):
                low, high = SET_BITS, len(columns)
            else:
                low, high = 0, layout.columns[first].size - 2
            line[:] = encodings.get(detail.sort, _NUMBER), detail.secret, first, low, high
    return plan


@rule
def _named_seats(rows: Ints, row: int, plan: Ints, kind: int) -> int:
    """The seats that an event names in its public details. Only these seats see what is private or secret in it."""
    seats = 0
    for detail in range(plan[kind, 0, _COUNT]):
        encoding = plan[kind, 1 + detail, _ENCODING]
        value = rows[row, DETAILS + detail]
        if encoding <= _SEATS and value >= 0 and not plan[kind, 1 + detail, _SECRET]:
            seats |= value if encoding == _SEATS else only(value & 63)
    return seats


@rule
def _in_lowest_suits(cards: int, ranks: int) -> int:
    """Move each card to the lowest suit that is free for its rank, so that the set reveals only its ranks."""
    result = 0
    while cards > 0:
        card = lowest(cards) % ranks
        while has(result, card):
            card += ranks
        result |= only(card)
        cards = without_lowest(cards)
    return result


@rule
def _write_detail(out: Shorts, at: int, encoding: int, low: int, high: int, value: int) -> None:
    """Encode a detail that is not a seat, starting at `out[at]`. Numbers start at 1, since 0 means absent."""
    if encoding <= _RANK_OF_CARD:
        number = value % (high + 1) if encoding == _RANK_OF_CARD else max(low, min(high, value)) - low
        is_present = value >= 0 or low < 0
        out[at] = number + 1 if is_present else 0
    elif encoding >= _AMOUNT:
        amount = np.int64(value).view(np.float64) * (100 if encoding == _FRACTION else 1)
        out[at] = int(np.floor(max(low, min(high, amount)) + 0.5)) - low + 1
    else:
        value = _in_lowest_suits(value, low) if encoding == _RANKS_OF_CARDS and high else value
        for part in range(high):
            out[at + part] = (value >> low * part) & (only(low) - 1)


def _add(rows: Ints, plan: Ints, players: Ints, audience: int, rings: Shorts, ends: Ints, encoded: Shorts) -> None:
    """Append each event to the ring buffer of every seat in `audience` that witnessed it.

    Most details are the same for every witness, so they are encoded once: in `encoded[0]` without the secrets, and
    in `encoded[1]` with them. Seats are counted from the witness, so they are encoded for each witness in turn.
    Multiplying by a condition avoids a branch that the processor could not predict.
    """
    width = encoded.shape[1]
    length = rings.shape[2]
    for row in range(len(rows)):
        game = rows[row, GAME]
        kind = rows[row, CODE] & 255
        lines = plan[kind]
        seats = players[game]
        named = 0  # the seats that may see the secrets
        seat_lines = 0  # the lines of the plan whose details are seats
        wipe(encoded)
        encoded[0, 0] = encoded[1, 0] = kind + 1
        for line in range(1, 1 + lines[0, _COUNT]):
            encoding = lines[line, _ENCODING]
            value = rows[row, DETAILS + line - 1]
            at = lines[line, _COLUMN]
            if encoding <= _SEATS:
                seat_lines |= only(line) * (value >= 0)
                as_set = value if encoding == _SEATS else only(value & 63)
                named |= as_set * (value >= 0) * (1 - lines[line, _SECRET])
                continue
            _write_detail(encoded[1], at, encoding, lines[line, _LOW], lines[line, _HIGH], value)
            if not lines[line, _SECRET]:
                for part in range(lines[line, _HIGH] if _SET <= encoding < _AMOUNT else 1):
                    encoded[0, at + part] = encoded[1, at + part]
        witnesses = (named if lines[0, _PRIVATE] else EVERYONE) & audience & (only(seats) - 1)
        while witnesses:
            seat = lowest(witnesses)
            witnesses = without_lowest(witnesses)
            ring = rings[game, seat]
            end = ends[game, seat]
            is_named = named >> seat & 1
            ends[game, seat] = (end + width) * (end + width < length)
            copy_items(ring, end, encoded[is_named], 0, width)
            lines_left = seat_lines
            while lines_left:
                line = lowest(lines_left)
                lines_left = without_lowest(lines_left)
                value = rows[row, DETAILS + line - 1]
                at = end + lines[line, _COLUMN]
                if lines[line, _SECRET] > is_named:
                    continue
                if lines[line, _ENCODING] == _SEAT:
                    places_left = value - seat + seats * (value < seat)
                    ring[at] = (places_left + 1) * (value < seats)
                else:
                    rotated = (value >> seat | value << (seats - seat)) & (only(seats) - 1)
                    _write_detail(ring, at, _SET, lines[line, _LOW], lines[line, _HIGH], rotated)


def _read(rings: Shorts, ends: Ints, games: Ints, seats: Ints, out: Shorts) -> None:
    """Copy the end of each chosen ring buffer into a row of `out`, oldest first."""
    wanted = out.shape[1]
    for row in range(len(games)):
        if row + 2 < len(games):
            fetch_ahead(rings[games[row + 2]], seats[row + 2])
        ring = rings[games[row], seats[row]]
        end = ends[games[row], seats[row]]
        older = max(0, wanted - end)  # the items from before the buffer last wrapped round
        copy_items(out[row], 0, ring, len(ring) - older, older)
        copy_items(out[row], older, ring, end - wanted + older, wanted - older)


def _digest(rows: Ints, plan: Ints, strictly: bool, digests: Ints) -> None:
    """The kernel of `add_to_digests`."""
    for row in range(len(rows)):
        game = rows[row, GAME]
        kind = rows[row, CODE] & 255
        named = _named_seats(rows, row, plan, kind)
        if strictly and plan[kind, 0, _FLEETING]:
            if not plan[kind, 0, _HAS_SECRETS]:
                continue
            named = 0
        for seat in range(digests.shape[1]):
            if has(named, seat) or not plan[kind, 0, _PRIVATE]:
                digest = blend(digests[game, seat], kind)
                for line in range(1, 1 + plan[kind, 0, _COUNT]):
                    encoding = plan[kind, line, _ENCODING]
                    value = rows[row, DETAILS + line - 1]
                    if encoding == _RANKS_OF_CARDS:
                        value = _in_lowest_suits(value, plan[kind, line, _LOW])
                    elif encoding == _RANK_OF_CARD and value >= 0:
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
    """The compiled functions of this module. The first call compiles them, or loads them from the cache."""
    ints1, ints2, ints3 = (array_of(np.int64, axes) for axes in (1, 2, 3))
    shorts2, shorts3 = (array_of(np.int16, axes) for axes in (2, 3))
    return Kernels(
        add=kernel(_add, (ints2, ints3, ints1, INT, shorts3, ints2, shorts2), hot=True),
        read=kernel(_read, (shorts3, ints2, ints1, ints1, shorts2), hot=True),
        digest=kernel(_digest, (ints2, ints3, FLAG, ints2), hot=True),
    )


def first_digests(games: int, seats: int) -> Ints:
    """The hashes of empty histories, [games, seats]. They differ from seat to seat, as information states do."""
    return np.tile(np.arange(1, seats + 1, dtype=np.int64), (games, 1))


def add_to_digests(game: Game, rows: Ints, digests: Ints, strictly: bool = False) -> None:
    """Update the hash of each seat's history in each game with these events.

    Two hashes are equal when the information states are. `strictly` is for finding leaks of hidden cards: suits then
    always count, and what a fleeting event shows does not.
    """
    kernels().digest(rows, _plan(game, game.suits_matter or strictly), strictly, digests)


class Rings:
    """A ring buffer for every seat in some games, which holds the last `length` events that the seat witnessed."""

    def __init__(self, game: Game, players: Ints, length: int) -> None:
        self.game = game
        self.length = length
        self._players = players
        self._width = len(game.event_layout.columns)
        shape = (len(players), int(players.max()))
        self._rings = np.zeros((*shape, length * self._width), np.int16)
        self._ends = np.zeros(shape, np.int64)  # where each seat's next event will be written

    def clear(self, where: Flags) -> None:
        """Empty the buffers of the games that are flagged."""
        self._rings[where.nonzero()[0]] = 0

    def add(self, rows: Ints, audience: int = EVERYONE) -> None:
        """Append these events for their witnesses. Seats outside the set `audience` get nothing."""
        plan = _plan(self.game, self.game.suits_matter)
        encoded = np.empty((2, self._width), np.int16)
        kernels().add(rows, plan, self._players, audience, self._rings, self._ends, encoded)

    def read(self, games: Ints, seats: Ints, count: int) -> Shorts:
        """The last `count` events of one seat in each of these games: [games, count, columns], newest last."""
        out = np.empty((len(games), count * self._width), np.int16)
        kernels().read(self._rings, self._ends, games, seats, out)
        return out.reshape(len(games), count, self._width)
