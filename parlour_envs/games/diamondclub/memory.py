"""Diamond Club: the cards that everyone knows each hand to lack."""

from parlour_envs.core.jit import rule
from parlour_envs.games.diamondclub.table import Table


@rule
def note_lacking(table: Table, seat: int, cards: int) -> None:
    table.lacks[seat] |= cards


@rule
def note_shared_card(table: Table, giver: int, receiver: int) -> None:
    """The card might be any that the giver might have held."""
    table.lacks[receiver] &= table.lacks[giver]
