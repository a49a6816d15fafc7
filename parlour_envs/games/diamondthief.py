"""Diamond Thief: a dice race in which only the thief knows which spaces are safe."""

import itertools
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import has, only
from parlour_envs.core.game import Game
from parlour_envs.core.jit import rule
from parlour_envs.core.layout import Layout, Seen
from parlour_envs.core.machine import count, spread
from parlour_envs.core.options import BaseOptions, brief, option, player_count
from parlour_envs.core.packs import members
from parlour_envs.core.records import Doubles, Floats, Ints, SeatInts, Stored
from parlour_envs.core.scene import Scene, Seat, Track, Viewer, player, players_in, sees, sentences
from parlour_envs.core.table import (
    ENDED,
    NOBODY,
    PLAYING,
    BaseTable,
    best_score_wins,
    blend,
    by_lot,
    left,
    pick_below,
    subtract_mean,
)

MOST_PLAYERS = 6
PATHS = 6
RENDEZVOUS = 49
SPACES = RENDEZVOUS + 1
WIDEST_GAP = 6
LONGEST_MOVE = 12
THIEF = 0
NO_PATH = -1
SHORTER, LONGER, THROW_AGAIN, STOP = range(PATHS, PATHS + 4)
CHOOSING, MOVING, PRESSING = range(3)
DETECTIVE_WEIGHT = 0.02  # of a space, beside one of the thief's: a single slip undoes them all
NIBBLES = np.array([int(f"{bits:b}", 16) for bits in range(1 << LONGEST_MOVE)])  # each bit widened to four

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
    last_seat: int
    last_action: int  # any choice of path is kept as 0
    last_space: int
    last_caught: bool
    last_stuck: int


class View:
    board: Annotated[Floats, Seen("the safe spaces of each path", "path", "space")]
    possible: Annotated[Floats, Seen("paths that fit every landing, verdict and turn that the thief missed", "path")]
    my_path: Annotated[Floats, Seen("for the thief alone, the chosen path", "path")]
    ahead: Annotated[Floats, Seen("the chance, as you know it, that each of the next 12 spaces is safe", "distance")]
    moves: Annotated[Floats, Seen("the shorter and the longer move of this throw, over 12", "move")]
    safe: Annotated[Floats, Seen("the chance that each of your two moves is safe", "move")]
    wins: Annotated[Floats, Seen("the move reaches the rendezvous", "move")]
    onward: Annotated[Floats, Seen("the share of the six spaces after each move that are safe", "move")]
    survival: Annotated[float, Seen("the chance to survive one more throw, taking its safer move")]
    spaces: Annotated[Floats, Seen("each piece's space, over 49", "seat")]
    thief: Annotated[Floats, Seen("which seat is the thief", "seat")]
    thief_space: Annotated[float, Seen("the thief's space, over 49")]
    best_rival: Annotated[float, Seen("the furthest space of another detective, over 49")]
    phase: Annotated[Floats, Seen("you are to choose a path, move, or throw again or stop", "phase")]
    players: Annotated[float, Seen("players, over 6")]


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


@rule
def observe_choice(table: Table, paths: int, here: int, view: View) -> None:
    """The odds behind the decision that the viewer must now make."""
    if table.phase == MOVING:
        for move in range(2):
            steps = distance(table, SHORTER + move)
            view.safe[move], view.wins[move] = view.ahead[steps - 1], here + steps == RENDEZVOUS
            safe_after = 0
            for path in range(PATHS):
                safe_after += has(paths, path) * count((table.board[path] >> (here + steps + 1)) & 0b111111)
            view.onward[move] = safe_after / (6 * count(paths))
    elif table.phase == PRESSING:
        survivals = 0.0
        for low in range(1, 7):
            for high in range(low, 7):
                longer = 2 * low if low == high else high
                chance = 1.0 if here + low > RENDEZVOUS else max(view.ahead[low - 1], view.ahead[longer - 1])
                survivals += chance if low == high else 2 * chance
        view.survival = min(1.0, survivals / 36)


@rule
def observe(table: Table, seat: int, view: View) -> None:
    paths, here = table.possible, space_of(table, seat)
    for path in range(PATHS):
        spread(view.board[path], 0, table.board[path], SPACES)
    spread(view.possible, 0, paths, PATHS)
    if seat == THIEF and table.path != NO_PATH:
        paths, view.my_path[table.path] = only(table.path), 1
    counts = 0  # four bits for each space ahead, so that one addition counts a whole path
    for path in range(PATHS):
        counts += has(paths, path) * NIBBLES[(table.board[path] >> (here + 1)) & 0xFFF]
    for steps in range(LONGEST_MOVE):
        view.ahead[steps] = ((counts >> 4 * steps) & 15) / np.float32(count(paths))
    view.moves[0], view.moves[1] = distance(table, SHORTER) / LONGEST_MOVE, distance(table, LONGER) / LONGEST_MOVE
    if table.turn == seat:
        view.phase[table.phase] = 1
        observe_choice(table, paths, here, view)
    for places in range(table.players):
        other = left(table, seat, places)
        view.spaces[places], view.thief[places] = table.scores[other] / RENDEZVOUS, other == THIEF
        if places and other != THIEF:
            view.best_rival = max(view.best_rival, view.spaces[places])
    view.thief_space = table.scores[THIEF] / RENDEZVOUS
    view.players = table.players / MOST_PLAYERS


@rule
def resample(table: Table, seat: int) -> None:
    if seat != THIEF and table.path != NO_PATH:
        thief_to_move = table.turn == THIEF and table.phase == MOVING
        table.path = by_lot(table, table.possible & paths_open_to_thief(table) if thief_to_move else table.possible)


def position(table: Table) -> dict[str, Any]:
    return {
        "hands": [[] for _ in range(table.players)],
        "board": [members(path) for path in table.board],
        "path": None if table.path == NO_PATH else int(table.path),
        "dice": [int(table.low_die), int(table.high_die)] if table.phase == MOVING else None,
    }


def action_name(table: Table, action: int) -> str:
    if action < PATHS:
        return f"choose path {action}"
    if action in (SHORTER, LONGER) and table.phase == MOVING:
        return f"move {distance(table, action)} to space {space_of(table, table.turn) + distance(table, action)}"
    return ("make the shorter move", "make the longer move", "throw again", "stop")[action - PATHS]


def gesture(table: Table, action: int) -> tuple[str, ...]:
    if action in (SHORTER, LONGER):
        return (f"say:move {distance(table, action)}",)
    return (f"say:path {action}" if action < PATHS else f"say:{action_name(table, action)}",)


def last_move(table: Table) -> str:
    if table.last_seat == NOBODY:
        return ""
    landing = f"lands on {table.last_space}" + ", which is unsafe, and goes back to the start" * bool(table.last_caught)
    verb = {0: "chooses a path", THROW_AGAIN: "throws again", STOP: "stops"}.get(int(table.last_action), landing)
    stuck = f"{players_in(table.last_stuck)} cannot move" if table.last_stuck else ""
    return sentences([f"{player(table.last_seat)} {verb}", stuck])


def scene(table: Table, viewer: Viewer) -> Scene:
    spaces, now = [space_of(table, seat) for seat in range(table.players)], position(table)
    seats = [Seat([], ["detective" if seat else "thief", f"space {space}"]) for seat, space in enumerate(spaces)]
    moves = members(legal_moves(table)) if (viewer, table.phase, table.status) == (table.turn, MOVING, PLAYING) else []
    targets = {spaces[table.turn] + int(distance(table, move)): gesture(table, move)[0] for move in moves}
    chosen = now["path"] if sees(viewer, THIEF) else None
    track = Track(SPACES, now["board"], members(table.possible), chosen, spaces, targets)
    return Scene(seats, last=last_move(table), track=track, dice=now["dice"] or ())


DIAMONDTHIEF = Game(
    name="diamondthief",
    title="Diamond Thief",
    options=Options,
    table=Table,
    layout=Layout(
        View, {"path": PATHS, "space": SPACES, "distance": LONGEST_MOVE, "move": 2, "seat": MOST_PLAYERS, "phase": 3}
    ),
    actions=STOP + 1,
    row=STOP + 1,
    start=start,
    legal=legal,
    apply=apply,
    observe=observe,
    resample=resample,
    standing=best_score_wins,
    horizon=2,
    prospects=prospects,
    position=position,
    action_name=action_name,
    gesture=gesture,
    scene=scene,
)
