"""Slap Jack and Snap: what a seat observes, and how to resample what it cannot see."""

from typing import Annotated

from parlour_envs.core.cards import CARDS, NO_CARD, RANKS, cards_in, of_rank, only, push_all, size
from parlour_envs.core.jit import rule
from parlour_envs.core.layout import Remembered, Seen
from parlour_envs.core.machine import count, scale, scratch_floats, spread, wipe
from parlour_envs.core.records import Doubles, Floats
from parlour_envs.core.table import by_lot, left, places_left, random_fraction, seen_from, shuffle
from parlour_envs.games.slapjack.rules import glimpse
from parlour_envs.games.slapjack.table import MOST_PLAYERS, MOST_TICKS, Table, still_in, untracked


class View:
    glimpses: Annotated[Floats, Seen("the rank that you glimpsed on each tick of the open card", "tick", "rank")]
    expected: Annotated[
        Floats, Remembered("the chance of each rank before any glimpse, from the cards seen so far", "rank")
    ]
    stakes: Annotated[Floats, Seen("the cards that a claim would win if the open card has this rank, over 52", "rank")]
    chance: Annotated[float, Remembered("the chance that a claim is right, from `expected` and your glimpses")]
    prize: Annotated[float, Remembered("the cards that a right claim can be expected to win, over 52")]
    fine: Annotated[float, Seen("the cards that a wrong claim would cost you, over 7")]
    gain: Annotated[float, Remembered("what a lone claim gains on average, `g` cards, as `g / (abs(g) + 2)`", low=-1)]
    tick: Annotated[Floats, Seen("which tick of the open card this is", "tick")]
    clarity: Annotated[Floats, Seen("the option, then zeros", "tick")]
    last_tick: Annotated[float, Seen("the card closes after this tick")]
    packs: Annotated[Floats, Seen("cards in each face-down pack, over 52", "seat")]
    piles: Annotated[Floats, Seen("in Snap, cards in each face-up pile, over 52", "seat")]
    still_in: Annotated[Floats, Seen("who is in the game", "seat")]
    turner: Annotated[Floats, Seen("who turned the open card", "seat")]
    rivals: Annotated[float, Seen("one over the number of others in the game")]
    empty_handed: Annotated[float, Seen("you own no cards")]


@rule
def weigh_ranks(table: Table, seat: int, weights: Doubles) -> None:
    """How likely each rank is for the open card, given this seat's glimpses, up to a common factor."""
    for rank in range(RANKS):
        weights[rank] = table.expected[rank]
    for tick in range(table.tick + 1):
        seen = table.glimpses[seat, tick]
        blur = (1 - table.clarity[tick]) * (1 / RANKS)
        matching = weights[seen] * (table.clarity[tick] + blur)
        for rank in range(RANKS):
            weights[rank] *= blur
        weights[seen] = matching


@rule
def observe_odds(table: Table, seat: int, view: View) -> None:
    """Fill in how likely a claim is to be right, and what it would win or cost."""
    weights = scratch_floats(RANKS)
    total = 0.0
    right = 0.0
    prize = 0.0
    weigh_ranks(table, seat, weights)
    for rank in range(RANKS):
        total += weights[rank]
        right += weights[rank] * (table.stakes[rank] > 0)
        prize += weights[rank] * table.stakes[rank]
    fine = min(count(still_in(table)) - 1, table.scores[seat])
    gain = (prize - (total - right) * fine) / total
    view.chance = right / total
    view.fine = fine * (1 / 7)
    view.gain = gain / (abs(gain) + 2)
    view.prize = prize / (right * CARDS) if right > 0 else 0.0


@rule
def observe(table: Table, seat: int, view: View) -> None:
    if table.open_card != NO_CARD:
        observe_odds(table, seat, view)
        for tick in range(table.tick + 1):
            view.glimpses[tick, table.glimpses[seat, tick]] = 1
    scale(view.expected, table.expected, 1.0, RANKS)
    scale(view.stakes, table.stakes, 1 / CARDS, RANKS)
    for tick in range(MOST_TICKS):
        view.clarity[tick] = table.clarity[tick]
    view.tick[table.tick] = 1
    view.last_tick = table.tick + 1 == table.ticks
    for places in range(table.players):
        other = left(table, seat, places)
        view.packs[places] = size(table.hands[other]) * (1 / CARDS)
        view.piles[places] = table.snap * size(table.piles[other]) * (1 / CARDS)
    spread(view.still_in, 0, seen_from(table, seat, still_in(table)), MOST_PLAYERS)
    view.turner[places_left(table, seat, table.turn)] = 1
    view.rivals = 1 / max(1, count(still_in(table)) - 1)
    view.empty_handed = table.owned[seat] == 0


@rule
def imagine_open_card(table: Table, seat: int) -> int:
    """A card that the turner may have turned, as likely as the seat's glimpses make it."""
    weights = scratch_floats(RANKS)
    weigh_ranks(table, seat, weights)
    chosen = 0
    total = 0.0
    for rank in range(RANKS):
        total += weights[rank]
        if random_fraction(table) * total < weights[rank]:
            chosen = rank
    known = table.in_pack[table.turn] & of_rank(chosen)
    share_known = count(known) / (size(table.hands[table.turn]) + 1) / table.expected[chosen]
    unknown = untracked(table) & of_rank(chosen)
    only_known = unknown == 0 or count(table.in_pack[table.turn]) > size(table.hands[table.turn])
    return by_lot(table, known if random_fraction(table) < share_known or only_known else unknown)


@rule
def resample(table: Table, seat: int) -> None:
    showing = 0
    if table.open_card != NO_CARD:
        table.open_card = imagine_open_card(table, seat)
        showing = only(table.open_card)
        for other in range(table.players):
            for tick in range(table.tick + 1 if other != seat else 0):
                glimpse(table, other, tick)
    else:
        wipe(table.glimpses)
    pool = untracked(table) & ~showing
    for other in range(table.players):
        pack = table.in_pack[other] & ~showing
        while count(pack) < size(table.hands[other]):
            pack |= only(by_lot(table, pool & ~pack))
        pool &= ~pack
        wipe(table.hands[other])
        push_all(table.hands[other], pack)
        shuffle(table, table.hands[other])
        table.owned[other] = pack
        if table.snap:
            table.owned[other] |= cards_in(table.piles[other]) | (showing if other == table.turn else 0)
