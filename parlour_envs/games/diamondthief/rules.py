"""Diamond Thief: the options, the table and the rules."""

import itertools
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import has, only
from parlour_envs.core.jit import rule
from parlour_envs.core.options import BaseOptions, brief, option, player_count
from parlour_envs.core.records import Bookkeeping, BookkeepingFlag, Doubles, Ints, SeatInts, Stored
from parlour_envs.core.table import (
    ENDED,
    NOBODY,
    BaseTable,
    blend,
    left,
    pick_below,
    subtract_mean,
)

MOST_PLAYERS = 6
PATHS = 6
RENDEZVOUS = 49
SPACES = RENDEZVOUS + 1
WIDEST_GAP = 6
THIEF = 0
NO_PATH = -1
SHORTER, LONGER, THROW_AGAIN, STOP = range(PATHS, PATHS + 4)
CHOOSING, MOVING, PRESSING = range(3)
DETECTIVE_WEIGHT = 0.02  # of a space, beside one of the thief's: a single slip undoes them all

# Found by scripts/design_board.py, and frozen.
BOARD = tuple(
    (*range(29), *ending, RENDEZVOUS)
    for ending in (
        (29, 31, 36, 42, 48),
        (29, 30, 33, 39, 45),
        (29, 30, 35, 41, 47),
        (31, 37, 43),
        (29, 30, 31, 32, 38, 44),
        (29, 30, 31, 34, 40, 46),
    )
)


def checked_path(number: int, path: Any) -> tuple[int, ...]:
    """A custom path's safe spaces in order, with both ends."""
    spaces: Any = path if isinstance(path, list | tuple | range | np.ndarray) else [None]
    if not all(isinstance(s, int | np.integer) and not isinstance(s, bool) and 0 <= s <= RENDEZVOUS for s in spaces):
        raise ValueError(f"Path {number} of the board must be a list of spaces from 0 to 49, not {brief(path)}.")
    spaces = sorted({0, RENDEZVOUS, *map(int, spaces)})
    for here, there in itertools.pairwise(spaces):
        if there - here > WIDEST_GAP:
            raise ValueError(f"Path {number} of the board has a gap from {here} to {there}; the widest allowed is 6.")
    return tuple(spaces)


@dataclass(frozen=True)
class Options(BaseOptions):
    num_players: int = player_count(3, 2, MOST_PLAYERS)
    board: tuple[tuple[int, ...], ...] | None = option(None, "six lists of safe spaces", kind=tuple)

    def check(self) -> None:
        if self.board is not None:
            if len(self.board) != PATHS:
                raise ValueError(f"The board must have six paths, not {len(self.board)}.")
            object.__setattr__(self, "board", tuple(itertools.starmap(checked_path, enumerate(self.board))))

    def pack(self) -> int:
        return 0

    def step_limit(self) -> int:
        return 1000 * self.num_players

    def score_span(self) -> float:
        return RENDEZVOUS

    def table_fields(self) -> dict[str, Any]:
        return {"board": [sum(map(only, path)) for path in self.board or BOARD]}


class Table(BaseTable):
    SEATS = MOST_PLAYERS
    CARDS = 0
    STACK = 1

    board: Annotated[Ints, Stored(np.int64, (PATHS,), "set", SPACES)]
    path: int
    possible: Annotated[int, Stored(np.int64, (), "set", PATHS)]  # the paths that fit all that everyone has seen
    phase: int
    low_die: int
    high_die: int
    throws: SeatInts  # each seat has its own run of dice, so that duplicate games meet the same throws
    last_seat: Bookkeeping
    last_action: Bookkeeping  # any choice of path is kept as 0
    last_space: Bookkeeping
    last_caught: BookkeepingFlag
    last_stuck: Bookkeeping


@rule
def space_of(table: Table, seat: int) -> int:
    return int(table.scores[seat])


@rule
def distance(table: Table, move: int) -> int:
    """Either die, or on a double one die or the total."""
    if move == SHORTER:
        return table.low_die
    return 2 * table.low_die if table.low_die == table.high_die else table.high_die


@rule
def paths_through(table: Table, space: int) -> int:
    paths = 0
    for path in range(PATHS):
        paths |= has(table.board[path], space) << path
    return paths


@rule
def paths_open_to_thief(table: Table) -> int:
    """The paths on which this throw gives the thief a move."""
    here = space_of(table, THIEF)
    return paths_through(table, here + distance(table, SHORTER)) | paths_through(table, here + distance(table, LONGER))


@rule
def legal_moves(table: Table) -> int:
    moves = 0
    for move in (SHORTER, LONGER):
        space = space_of(table, table.turn) + distance(table, move)
        if space <= RENDEZVOUS and (table.turn != THIEF or has(table.board[table.path], space)):
            moves |= only(move)
    return moves


@rule
def throw(table: Table, seat: int) -> None:
    """This seat throws. While the thrower has no legal move, the turn ends and the next seat throws."""
    table.turn, table.phase = seat, MOVING
    while True:
        table.throws[table.turn] += 1
        dice = pick_below(blend(table.seed, MOST_PLAYERS * table.throws[table.turn] + table.turn), 36)
        table.low_die, table.high_die = 1 + min(dice // 6, dice % 6), 1 + max(dice // 6, dice % 6)
        if legal_moves(table):
            return
        if table.turn == THIEF:
            table.possible &= ~paths_open_to_thief(table)
        table.last_stuck |= only(table.turn)
        table.turn = left(table, table.turn, 1)


@rule
def land(table: Table, space: int) -> bool:
    """Move the piece and give the verdict. Says whether the turn is over."""
    safe = has(table.board[table.path], space)
    table.possible &= paths_through(table, space) if safe else ~paths_through(table, space)
    table.scores[table.turn] = space if safe else 0
    table.last_space, table.last_caught = space, not safe
    table.phase, table.low_die, table.high_die = PRESSING, 0, 0
    if space == RENDEZVOUS:
        table.status = ENDED
        return False
    return table.turn == THIEF or not safe


@rule
def start(table: Table) -> None:
    table.rng = 0  # every throw comes from the seed, so the generator is never used
    table.path, table.possible, table.last_seat = NO_PATH, only(PATHS) - 1, NOBODY


@rule
def legal(table: Table) -> None:
    if table.phase == MOVING:
        table.legal[0] = legal_moves(table)
    else:
        table.legal[0] = only(PATHS) - 1 if table.phase == CHOOSING else only(THROW_AGAIN) | only(STOP)


@rule
def apply(table: Table, action: int) -> None:
    seat = table.turn
    table.last_seat, table.last_action, table.last_stuck = seat, (action if action >= PATHS else 0), 0
    turn_over = action == STOP
    if action < PATHS:
        table.path = action
    elif action in (SHORTER, LONGER):
        turn_over = land(table, space_of(table, seat) + distance(table, action))
        if not turn_over:
            return
    throw(table, left(table, seat, 1) if turn_over else seat)


@rule
def prospects(table: Table, payoffs: Doubles) -> None:
    """The standing by degrees. Detectives who play at random seldom finish, so a whole playout would say little."""
    for seat in range(table.players):
        payoffs[seat] = table.scores[seat] / RENDEZVOUS * (1.0 if seat == THIEF else DETECTIVE_WEIGHT)
    subtract_mean(table, payoffs)
