"""Slap Jack and Snap: the cards that everyone can keep track of, and what they make of the next."""

from parlour_envs.core.cards import ALL_CARDS, RANKS, of_rank, only, size
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count
from parlour_envs.games.slapjack.table import Table


@rule
def note_face_up(table: Table, card: int) -> None:
    table.face_up |= only(card)
    table.in_pack[table.turn] &= ~only(card)


@rule
def note_taken(table: Table, seat: int, cards: int) -> None:
    table.face_up &= ~cards
    table.in_pack[seat] |= cards


@rule
def note_payment(table: Table, payer: int) -> None:
    """It moves an unseen card, so everyone loses track of that pack."""
    table.in_pack[payer] = 0


@rule
def note_redeal(table: Table) -> None:
    table.face_up = 0


@rule
def untracked(table: Table) -> int:
    """The cards of which nobody knows the place."""
    cards = ALL_CARDS & ~table.face_up
    for seat in range(table.players):
        cards &= ~table.in_pack[seat]
    return cards


@rule
def expect_open_card(table: Table) -> None:
    """Its likely rank, before anyone has glimpsed it."""
    known, pool, cards = table.in_pack[table.turn], untracked(table), size(table.hands[table.turn]) + 1
    each_known, each_unknown = 1 / cards, (cards - count(known)) / (cards * max(1, count(pool)))
    for rank in range(RANKS):
        table.expected[rank] = count(known & of_rank(rank)) * each_known + count(pool & of_rank(rank)) * each_unknown
