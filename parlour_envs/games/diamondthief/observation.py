"""Diamond Thief: what a seat observes, and how to resample what it cannot see."""

from typing import Annotated

import numpy as np

from parlour_envs.core.cards import has, only
from parlour_envs.core.jit import rule
from parlour_envs.core.layout import Remembered, Seen
from parlour_envs.core.machine import count, spread
from parlour_envs.core.records import Floats
from parlour_envs.core.table import by_lot, left
from parlour_envs.games.diamondthief.table import (
    LONGER,
    MOST_PLAYERS,
    MOVING,
    NO_PATH,
    PATHS,
    PRESSING,
    RENDEZVOUS,
    SHORTER,
    SPACES,
    THIEF,
    Table,
    distance,
    paths_open_to_thief,
    space_of,
)

LONGEST_MOVE = 12
NIBBLES = np.array([int(f"{bits:b}", 16) for bits in range(1 << LONGEST_MOVE)])  # each bit widened to four


class View:
    board: Annotated[Floats, Seen("the safe spaces of each path", "path", "space")]
    possible: Annotated[
        Floats, Remembered("paths that fit every landing, verdict and turn that the thief missed", "path")
    ]
    my_path: Annotated[Floats, Seen("for the thief alone, the chosen path", "path")]
    ahead: Annotated[
        Floats, Remembered("the chance, as you know it, that each of the next 12 spaces is safe", "distance")
    ]
    moves: Annotated[Floats, Seen("the shorter and the longer move of this throw, over 12", "move")]
    safe: Annotated[Floats, Remembered("the chance that each of your two moves is safe", "move")]
    wins: Annotated[Floats, Seen("the move reaches the rendezvous", "move")]
    onward: Annotated[Floats, Remembered("the share of the six spaces after each move that are safe", "move")]
    survival: Annotated[float, Remembered("the chance to survive one more throw, taking its safer move")]
    spaces: Annotated[Floats, Seen("each piece's space, over 49", "seat")]
    thief: Annotated[Floats, Seen("which seat is the thief", "seat")]
    thief_space: Annotated[float, Seen("the thief's space, over 49")]
    best_rival: Annotated[float, Seen("the furthest space of another detective, over 49")]
    phase: Annotated[Floats, Seen("you are to choose a path, move, or throw again or stop", "phase")]
    players: Annotated[float, Seen("players, over 6")]


@rule
def observe_choice(table: Table, paths: int, here: int, view: View) -> None:
    """Fill in the chances that bear on the decision that the observing seat must make."""
    if table.phase == MOVING:
        for move in range(2):
            steps = distance(table, SHORTER + move)
            view.safe[move] = view.ahead[steps - 1]
            view.wins[move] = here + steps == RENDEZVOUS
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
    paths = table.possible
    here = space_of(table, seat)
    for path in range(PATHS):
        spread(view.board[path], 0, table.board[path], SPACES)
    spread(view.possible, 0, paths, PATHS)
    if seat == THIEF and table.path != NO_PATH:
        paths = only(table.path)
        view.my_path[table.path] = 1
    counts = 0  # four bits for each space ahead, so that one addition counts a whole path
    for path in range(PATHS):
        counts += has(paths, path) * NIBBLES[(table.board[path] >> (here + 1)) & 0xFFF]
    for steps in range(LONGEST_MOVE):
        view.ahead[steps] = ((counts >> 4 * steps) & 15) / np.float32(count(paths))
    view.moves[0] = distance(table, SHORTER) / LONGEST_MOVE
    view.moves[1] = distance(table, LONGER) / LONGEST_MOVE
    if table.turn == seat:
        view.phase[table.phase] = 1
        observe_choice(table, paths, here, view)
    for places in range(table.players):
        other = left(table, seat, places)
        view.spaces[places] = table.scores[other] / RENDEZVOUS
        view.thief[places] = other == THIEF
        if places and other != THIEF:
            view.best_rival = max(view.best_rival, view.spaces[places])
    view.thief_space = table.scores[THIEF] / RENDEZVOUS
    view.players = table.players / MOST_PLAYERS


@rule
def resample(table: Table, seat: int) -> None:
    if seat != THIEF and table.path != NO_PATH:
        thief_to_move = table.turn == THIEF and table.phase == MOVING
        table.path = by_lot(table, table.possible & paths_open_to_thief(table) if thief_to_move else table.possible)
