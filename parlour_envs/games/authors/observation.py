"""Authors: what a seat observes, and how to resample what it cannot see."""

from typing import Annotated

from parlour_envs.core.cards import CARDS, RANKS, of_ranks, ranks_in, repeated_ranks, write_rank_counts
from parlour_envs.core.hidden import SLOTS, add_rank_slots, add_slots, deal_hidden
from parlour_envs.core.jit import rule
from parlour_envs.core.layout import Remembered, Seen
from parlour_envs.core.machine import count, scratch, spread
from parlour_envs.core.records import Floats, Ints
from parlour_envs.core.table import left
from parlour_envs.games.authors.table import MOST_PLAYERS, Table, in_play, known_ranks, proper_asks


class View:
    hand: Annotated[Floats, Seen("your cards", "card")]
    wanted: Annotated[Floats, Seen("cards that you lack, of ranks that you hold", "card")]
    exposed: Annotated[Floats, Remembered("your cards that everyone knows of", "card")]
    holds: Annotated[Floats, Remembered("cards that an opponent must hold", "opponent", "card")]
    may_hold: Annotated[Floats, Remembered("cards that an opponent may hold; the rest they lack", "opponent", "card")]
    holds_some: Annotated[
        Floats, Remembered("ranks of which they hold a card that you cannot name", "opponent", "rank")
    ]
    held: Annotated[Floats, Seen("your cards of each rank, over 4", "rank")]
    placed: Annotated[Floats, Remembered("cards of each rank whose holder you know, yours too, over 4", "rank")]
    admitted: Annotated[Floats, Remembered("ranks that everyone knows you hold", "rank")]
    booked: Annotated[Floats, Seen("ranks that are laid down, or not in the pack", "rank")]
    cards: Annotated[Floats, Seen("the size of an opponent's hand, over 39", "opponent")]
    chance: Annotated[Floats, Remembered("their unnamed cards, over the cards that those may be", "opponent")]
    books: Annotated[Floats, Seen("an opponent's books, over 13", "opponent")]
    my_cards: Annotated[float, Seen("the size of your hand, over 39")]
    my_books: Annotated[float, Seen("your books, over 13")]
    players: Annotated[float, Seen("players, over 6")]
    my_turn: Annotated[float, Seen("you are to move")]
    stakes: Annotated[float, Seen("the option")]
    fouls: Annotated[float, Seen("the option")]


@rule
def narrow_down(table: Table, seat: int, cards: int, holds: int, may_hold: int) -> tuple[int, int]:
    """Refine what one hand holds and may hold, using its size (`cards`) and the ranks that it is known to have."""
    options = may_hold & ~table.holds[seat]
    holds |= options & of_ranks(table.holds_some[seat] & ~repeated_ranks(options))
    unnamed = table.holds_some[seat] & ~ranks_in(holds & ~table.holds[seat])
    may_hold &= holds | of_ranks(unnamed) if count(holds) + count(unnamed) == cards else may_hold
    return (may_hold if count(may_hold) == cards else holds), may_hold


@rule
def deduce(table: Table, seat: int, holds: Ints, may_hold: Ints) -> int:
    """Work out what each opponent holds and may hold. Returns all the cards whose holder is then known."""
    opponents = table.players - 1
    placed = table.hands[seat]
    for opponent in range(opponents):
        other = left(table, seat, opponent + 1)
        holds[opponent] = table.holds[other]
        may_hold[opponent] = in_play(table) & ~table.lacks[other]
        placed |= holds[opponent]
    learning = True
    while learning:
        learning = False
        once = 0
        twice = 0
        for opponent in range(opponents):
            may_hold[opponent] &= holds[opponent] | ~placed
            twice |= once & may_hold[opponent]
            once |= may_hold[opponent]
        for opponent in range(opponents):
            other = left(table, seat, opponent + 1)
            sole = holds[opponent] | may_hold[opponent] & ~twice
            sure, possible = narrow_down(table, other, count(table.hands[other]), sole, may_hold[opponent])
            learning |= sure != holds[opponent] or possible != may_hold[opponent]
            holds[opponent] = sure
            may_hold[opponent] = possible
            placed |= sure
    return placed


@rule
def observe(table: Table, seat: int, view: View) -> None:
    hand = table.hands[seat]
    holds = scratch(MOST_PLAYERS)
    may_hold = scratch(MOST_PLAYERS)
    write_rank_counts(view.placed, deduce(table, seat, holds, may_hold))
    write_rank_counts(view.held, hand)
    spread(view.hand, 0, hand, CARDS)
    spread(view.wanted, 0, proper_asks(hand), CARDS)
    spread(view.exposed, 0, table.holds[seat], CARDS)
    spread(view.admitted, 0, known_ranks(table, seat), RANKS)
    spread(view.booked, 0, ~ranks_in(in_play(table)), RANKS)
    for opponent in range(table.players - 1):
        other = left(table, seat, opponent + 1)
        sure = holds[opponent]
        spread(view.holds[opponent], 0, sure, CARDS)
        spread(view.may_hold[opponent], 0, may_hold[opponent], CARDS)
        spread(view.holds_some[opponent], 0, table.holds_some[other] & ~ranks_in(sure & ~table.holds[other]), RANKS)
        cards = count(table.hands[other])
        view.cards[opponent] = cards * (1 / 39)
        view.chance[opponent] = (cards - count(sure)) / max(1, count(may_hold[opponent] & ~sure))
        view.books[opponent] = count(table.books[other]) * (1 / RANKS)
    view.my_cards = count(hand) * (1 / 39)
    view.my_books = count(table.books[seat]) * (1 / RANKS)
    view.players = table.players * (1 / MOST_PLAYERS)
    view.my_turn = table.turn == seat
    view.stakes = table.stakes
    view.fouls = table.fouls


@rule
def resample(table: Table, seat: int) -> None:
    slots = scratch(SLOTS)
    unseen = in_play(table) & ~table.hands[seat]
    for other in range(table.players):
        if other != seat:
            unnamed = count(table.hands[other]) - count(table.holds[other]) - count(table.holds_some[other])
            add_rank_slots(slots, other, ~table.lacks[other], table.holds_some[other])
            add_slots(slots, other, ~table.lacks[other], unnamed)
            table.hands[other] = table.holds[other]
            unseen &= ~table.holds[other]
    deal_hidden(table, slots, unseen, table.hands, 3)
