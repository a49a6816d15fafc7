"""Tuxedo: the values that everyone knows each hand to hold, and to lack."""

from parlour_envs.core.cards import only
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import wipe
from parlour_envs.games.tuxedo.table import Table


@rule
def note_played(table: Table, worth: int) -> None:
    table.promised[table.turn] &= ~only(worth - 1)


@rule
def note_promise(table: Table, total: int) -> None:
    """A builder holds a card of the build's total."""
    table.promised[table.turn] |= only(total - 1)


@rule
def note_denial(table: Table, values: int) -> None:
    """Whoever has to lay down holds none of the values that could capture."""
    table.denied[table.turn] |= values


@rule
def note_new_hands(table: Table) -> None:
    wipe(table.denied)
