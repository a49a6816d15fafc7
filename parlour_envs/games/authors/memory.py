"""Authors: what the asks have told everyone about each hand."""

from parlour_envs.core.cards import RANKS, has, of_rank, only, ranks_in
from parlour_envs.core.jit import rule
from parlour_envs.games.authors.table import Table


@rule
def known_ranks(table: Table, seat: int) -> int:
    return ranks_in(table.holds[seat]) | table.holds_some[seat]


@rule
def _note_held(table: Table, seat: int, card: int) -> None:
    if not has(table.holds[seat], card):
        table.holds_some[seat] &= ~only(card % RANKS)
    table.holds[seat] |= only(card)


@rule
def note_ask(table: Table, asker: int, asked: int, card: int) -> None:
    """The asker holds its rank and lacks the card. So will the other, hit or miss."""
    table.holds_some[asker] |= only(card % RANKS) & ~known_ranks(table, asker)
    table.lacks[asker] |= only(card)
    table.lacks[asked] |= only(card)


@rule
def note_foul(table: Table, asker: int, card: int) -> None:
    """The asker holds the card, or none of its rank. If earlier asks rule one out, the other is known."""
    if has(known_ranks(table, asker), card % RANKS):
        _note_held(table, asker, card)
    elif has(table.lacks[asker], card):
        table.lacks[asker] |= of_rank(card % RANKS)


@rule
def note_handed(table: Table, card: int, giver: int, taker: int) -> None:
    _note_held(table, giver, card)
    table.holds[giver] &= ~only(card)
    table.holds[taker] |= only(card)
    table.lacks[taker] &= ~only(card)


@rule
def note_book(table: Table, seat: int, rank: int) -> None:
    table.holds[seat] &= ~of_rank(rank)
    table.holds_some[seat] &= ~only(rank)
