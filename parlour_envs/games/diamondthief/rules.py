"""Diamond Thief: the rules."""

from parlour_envs.core.cards import has, only
from parlour_envs.core.events import tell
from parlour_envs.core.jit import rule
from parlour_envs.core.records import Doubles
from parlour_envs.core.table import ENDED, blend, left, pick_below, subtract_mean
from parlour_envs.games.diamondthief import events
from parlour_envs.games.diamondthief.memory import note_thief_stuck, note_verdict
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
    space_of,
)


@rule
def start(table: Table) -> None:
    table.rng = 0  # every throw comes from the seed, so the generator is never used
    table.path, table.possible = NO_PATH, only(PATHS) - 1
    tell(table, events.START, THIEF)


@rule
def legal(table: Table) -> None:
    if table.phase == MOVING:
        table.legal[0] = legal_moves(table)
    else:
        table.legal[0] = only(PATHS) - 1 if table.phase == CHOOSING else only(THROW_AGAIN) | only(STOP)


@rule
def apply(table: Table, action: int) -> None:
    seat, turn_over = table.turn, action == STOP
    if action < PATHS:
        table.path = action
        tell(table, events.PATH, seat, action)
    elif action in (SHORTER, LONGER):
        turn_over = move_piece(table, distance(table, action))
        if not turn_over:
            return
    else:
        tell(table, events.STOP if turn_over else events.AGAIN, seat)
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
    table.turn, table.phase = seat, MOVING
    while True:
        table.throws[table.turn] += 1
        dice = pick_below(blend(table.seed, MOST_PLAYERS * table.throws[table.turn] + table.turn), 36)
        table.low_die, table.high_die = 1 + min(dice // 6, dice % 6), 1 + max(dice // 6, dice % 6)
        can_move = legal_moves(table) != 0
        tell(table, events.THROW if can_move else events.STUCK, table.turn, table.low_die, table.high_die)
        if can_move:
            return
        if table.turn == THIEF:
            note_thief_stuck(table)
        table.turn = left(table, table.turn, 1)


@rule
def move_piece(table: Table, spaces: int) -> bool:
    """Move, and give the verdict. Says whether the turn is over."""
    space = space_of(table, table.turn) + spaces
    safe = has(table.board[table.path], space)
    tell(table, events.LAND if safe else events.CAUGHT, table.turn, spaces, space)
    note_verdict(table, space, safe)
    table.scores[table.turn] = space if safe else 0
    table.phase, table.low_die, table.high_die = PRESSING, 0, 0
    if space == RENDEZVOUS:
        table.status = ENDED
        tell(table, events.ARRIVE, table.turn)
        return False
    return table.turn == THIEF or not safe


@rule
def prospects(table: Table, payoffs: Doubles) -> None:
    """The standing by degrees. Detectives who play at random seldom finish, so a whole playout would say little."""
    for seat in range(table.players):
        payoffs[seat] = table.scores[seat] / RENDEZVOUS * (1.0 if seat == THIEF else DETECTIVE_WEIGHT)
    subtract_mean(table, payoffs)
