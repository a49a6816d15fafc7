"""Diamond Thief: the rules, and then the events that they tell to the players."""

from typing import Any

from parlour_envs.core.cards import has, only
from parlour_envs.core.events import Events, tell
from parlour_envs.core.jit import rule
from parlour_envs.core.records import Doubles
from parlour_envs.core.table import ENDED, blend, left, pick_below, subtract_mean
from parlour_envs.games.diamondthief.table import (
    CHOOSING,
    DETECTIVE_WEIGHT,
    LONGER,
    MOST_PLAYERS,
    MOVING,
    NO_PATH,
    PATHS,
    PRESSING,
    RENDEZVOUS,
    SHORTER,
    STOP,
    THIEF,
    THROW_AGAIN,
    Table,
    distance,
    note_thief_stuck,
    note_verdict,
    space_of,
)


@rule
def start(table: Table) -> None:
    table.rng = 0  # every throw comes from the seed, so the generator is never used
    table.path = NO_PATH
    table.possible = only(PATHS) - 1
    tell(table, START_EVENT, THIEF)


@rule
def legal(table: Table) -> None:
    if table.phase == MOVING:
        table.legal[0] = legal_moves(table)
    else:
        table.legal[0] = only(PATHS) - 1 if table.phase == CHOOSING else only(THROW_AGAIN) | only(STOP)


@rule
def apply(table: Table, action: int) -> None:
    seat = table.turn
    turn_over = action == STOP
    if action < PATHS:
        table.path = action
        tell(table, PATH_EVENT, seat, action)
    elif action in (SHORTER, LONGER):
        turn_over = move_piece(table, distance(table, action))
        if not turn_over:
            return
    else:
        tell(table, STOP_EVENT if turn_over else AGAIN_EVENT, seat)
    throw(table, left(table, seat, 1) if turn_over else seat)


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
    table.turn = seat
    table.phase = MOVING
    while True:
        table.throws[table.turn] += 1
        dice = pick_below(blend(table.seed, MOST_PLAYERS * table.throws[table.turn] + table.turn), 36)
        table.low_die = 1 + min(dice // 6, dice % 6)
        table.high_die = 1 + max(dice // 6, dice % 6)
        can_move = legal_moves(table) != 0
        tell(table, THROW_EVENT if can_move else STUCK_EVENT, table.turn, table.low_die, table.high_die)
        if can_move:
            return
        if table.turn == THIEF:
            note_thief_stuck(table)
        table.turn = left(table, table.turn, 1)


@rule
def move_piece(table: Table, spaces: int) -> bool:
    """Move the piece, and announce whether its new space is safe. Returns whether the next seat throws."""
    space = space_of(table, table.turn) + spaces
    safe = has(table.board[table.path], space)
    tell(table, LAND_EVENT if safe else CAUGHT_EVENT, table.turn, spaces, space)
    note_verdict(table, space, safe)
    table.scores[table.turn] = space if safe else 0
    table.phase = PRESSING
    table.low_die = 0
    table.high_die = 0
    if space == RENDEZVOUS:
        table.status = ENDED
        tell(table, ARRIVE_EVENT, table.turn)
        return False
    return table.turn == THIEF or not safe


@rule
def prospects(table: Table, payoffs: Doubles) -> None:
    """Estimate the payoffs from each piece's progress, for a search that stops early.

    Detectives who play at random seldom finish, so playing to the end would say little.
    """
    for seat in range(table.players):
        payoffs[seat] = table.scores[seat] / RENDEZVOUS * (1.0 if seat == THIEF else DETECTIVE_WEIGHT)
    subtract_mean(table, payoffs)


# The events: each has a name, a sentence for people, and the details that `tell` must give, in order.

EVENTS = Events()
START_EVENT = EVENTS.add("start", "{seat:is} the thief, and every piece starts on space 0", seat="seat")
PATH_EVENT = EVENTS.add(
    "path", "{seat:chooses} a path in secret[: path {path}]", secret="path", seat="seat", path=range(6)
)
_THROW: dict[str, Any] = {"seat": "seat", "low": "number", "high": "number"}
THROW_EVENT = EVENTS.add("throw", "{seat:throws} {low} and {high}", **_THROW)
STUCK_EVENT = EVENTS.add("stuck", "{seat:throws} {low} and {high}, and cannot move", **_THROW)
_MOVE: dict[str, Any] = {"seat": "seat", "distance": "number", "space": "number"}
LAND_EVENT = EVENTS.add("land", "{seat:moves} {distance} to space {space}, which is safe", **_MOVE)
CAUGHT_EVENT = EVENTS.add(
    "caught", "{seat:moves} {distance} to space {space}, which is unsafe, and {seat:~goes} back to the start", **_MOVE
)
AGAIN_EVENT = EVENTS.add("again", "{seat:chooses} to throw again", seat="seat")
STOP_EVENT = EVENTS.add("stop", "{seat:stops}", seat="seat")
ARRIVE_EVENT = EVENTS.add("arrive", "{seat:is} first to the rendezvous", seat="seat")
