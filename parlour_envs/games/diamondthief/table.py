"""Diamond Thief: the options, the state of a game, and what the players remember."""

import itertools
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import has, only
from parlour_envs.core.jit import rule
from parlour_envs.core.options import BaseOptions, brief, option, player_count
from parlour_envs.core.records import Ints, SeatInts, Stored
from parlour_envs.core.table import BaseTable
from parlour_envs.errors import InputError

MOST_PLAYERS = 6
PATHS = 6
RENDEZVOUS = 49
SPACES = RENDEZVOUS + 1
WIDEST_GAP = 6
THIEF = 0
NO_PATH = -1
SHORTER, LONGER, THROW_AGAIN, STOP = range(PATHS, PATHS + 4)  # the actions below these choose a path
CHOOSING, MOVING, PRESSING = range(3)  # the phases: choose a path, choose a move, or choose whether to throw again
# To a search, a detective's space is worth this share of a thief's, since one unsafe landing loses all of them.
DETECTIVE_WEIGHT = 0.02

# The safe spaces of each path. scripts/design_board.py found them, and changing them would change the game.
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


def is_space(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool) and 0 <= int(value) <= RENDEZVOUS


def checked_path(number: int, path: Any) -> tuple[int, ...]:
    """Check one path of a user's board. Returns its safe spaces in order, with the start and the rendezvous added."""
    if not isinstance(path, list | tuple | range | np.ndarray) or not all(map(is_space, path)):
        raise InputError(f"Path {number} of the board must be a list of spaces from 0 to 49, not {brief(path)}.")
    spaces = sorted({0, RENDEZVOUS, *map(int, path)})
    for here, there in itertools.pairwise(spaces):
        if there - here > WIDEST_GAP:
            raise InputError(f"Path {number} of the board has a gap from {here} to {there}; the widest allowed is 6.")
    return tuple(spaces)


@dataclass(frozen=True)
class Options(BaseOptions):
    num_players: int = player_count(3, 2, MOST_PLAYERS)
    board: tuple[tuple[int, ...], ...] | None = option(None, "six lists of safe spaces", kind=tuple)

    def check(self) -> None:
        if self.board is not None:
            if len(self.board) != PATHS:
                raise InputError(f"The board must have six paths, not {len(self.board)}.")
            paths = tuple(checked_path(number, path) for number, path in enumerate(self.board))
            object.__setattr__(self, "board", paths)

    def pack(self) -> int:
        return 0

    def step_limit(self) -> int:
        return 1000 * self.num_players

    def score_span(self) -> float:
        return RENDEZVOUS

    def table_fields(self) -> dict[str, Any]:
        return {"board": [sum(map(only, path)) for path in self.board or BOARD]}

    def best_payoff(self) -> float:
        return 1.0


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


@rule
def space_of(table: Table, seat: int) -> int:
    return int(table.scores[seat])


@rule
def distance(table: Table, move: int) -> int:
    """How far the SHORTER or LONGER move goes: by one of the dice, except that on a double LONGER is their total."""
    if move == SHORTER:
        return table.low_die
    return 2 * table.low_die if table.low_die == table.high_die else table.high_die


@rule
def paths_through(table: Table, space: int) -> int:
    """The paths on which this space is safe."""
    paths = 0
    for path in range(PATHS):
        paths |= has(table.board[path], space) << path
    return paths


# The rules call the functions below to record the paths that fit all that everyone has seen.


@rule
def paths_open_to_thief(table: Table) -> int:
    """The paths on which this throw gives the thief a move."""
    here = space_of(table, THIEF)
    return paths_through(table, here + distance(table, SHORTER)) | paths_through(table, here + distance(table, LONGER))


@rule
def note_thief_stuck(table: Table) -> None:
    table.possible &= ~paths_open_to_thief(table)


@rule
def note_verdict(table: Table, space: int, safe: bool) -> None:
    table.possible &= paths_through(table, space) if safe else ~paths_through(table, space)
