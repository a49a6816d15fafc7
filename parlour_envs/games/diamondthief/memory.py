"""Diamond Thief: the paths that fit all that everyone has seen."""

from parlour_envs.core.jit import rule
from parlour_envs.games.diamondthief.table import LONGER, SHORTER, THIEF, Table, distance, paths_through, space_of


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
