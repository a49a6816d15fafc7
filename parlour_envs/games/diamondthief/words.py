"""Diamond Thief: moves and positions, for people."""

from typing import Any

from parlour_envs.core.packs import members
from parlour_envs.core.scene import Scene, Seat, Track, Viewer, sees, sentences
from parlour_envs.core.table import PLAYING
from parlour_envs.games.diamondthief.rules import legal_moves
from parlour_envs.games.diamondthief.table import (
    LONGER,
    MOVING,
    NO_PATH,
    PATHS,
    SHORTER,
    SPACES,
    THIEF,
    Options,
    Table,
    distance,
    space_of,
)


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


def scene(table: Table, viewer: Viewer) -> Scene:
    spaces, now = [space_of(table, seat) for seat in range(table.players)], position(table)
    seats = [Seat([], ["detective" if seat else "thief", f"space {space}"]) for seat, space in enumerate(spaces)]
    moves = members(legal_moves(table)) if (viewer, table.phase, table.status) == (table.turn, MOVING, PLAYING) else []
    targets = {spaces[table.turn] + int(distance(table, move)): gesture(table, move)[0] for move in moves}
    chosen = now["path"] if sees(viewer, THIEF) else None
    note = "" if chosen is None else f"The thief chose path {chosen}."
    track = Track(SPACES, now["board"], members(table.possible), chosen, spaces, targets, (THIEF,), note)
    return Scene(seats, track=track, dice=now["dice"] or ())


def briefing(options: Options) -> str:
    return sentences(
        [
            "Everyone races along one track, from space 0 to the rendezvous on space 49",
            "player_0 is the thief, and secretly chooses one of six paths. Only the spaces on that path are safe",
            "The others are detectives, and each plays alone",
            "On your turn you throw two dice, and move by either die. On a double, move by one die or by the total",
            "You may not pass space 49. You must move if you can, and if you cannot your turn ends",
            "The thief may land only on a safe space, and moves once in a turn",
            "A detective may land anywhere. On an unsafe space they go back to space 0, and their turn ends",
            "On a safe space they choose whether to throw again or stop",
            "Everyone sees every throw and move. Pieces never block one another. The first to land on 49 wins",
        ]
    )
