"""Go Fish: what everyone can tell of each hand, kept up as the cards move."""

from parlour_envs.core.cards import of_rank
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import add_to_each, close_gap, count
from parlour_envs.games.gofish.table import PADDED_RANKS, Table


@rule
def _note_shown(table: Table, seat: int, rank: int, cards: int) -> None:
    """Everyone learns that these cards of a hand, which may be none, are of this rank."""
    learnt = count(cards & ~table.shown[seat])
    table.shown[seat] |= cards
    close_gap(table.might_be[seat], table.might_be[seat, rank] - learnt, learnt, PADDED_RANKS)


@rule
def note_unseen_cards(table: Table, seat: int, cards: int) -> None:
    """This many have joined a hand, and each might be of any rank."""
    add_to_each(table.might_be[seat], cards, PADDED_RANKS)


@rule
def note_seen_cards(table: Table, seat: int, cards: int) -> None:
    """These have joined a hand, and everyone knows their rank."""
    table.shown[seat] |= cards


@rule
def note_ask(table: Table, asker: int, rank: int) -> None:
    """An ask shows one card of the rank, unless one was known already."""
    held = table.hands[asker] & of_rank(rank)
    _note_shown(table, asker, rank, (held & -held) * (table.shown[asker] & held == 0))


@rule
def note_rank_gone(table: Table, seat: int, rank: int, cards: int) -> None:
    """These cards, which may be none, were all that a hand had of this rank."""
    _note_shown(table, seat, rank, cards)
    table.shown[seat] &= ~cards
    table.might_be[seat, rank] = 0
