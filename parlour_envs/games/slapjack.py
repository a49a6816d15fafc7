"""Slap Jack and Snap: cards are turned one by one. Claim on a glimpse, or wait to be sure."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import (
    ALL_CARDS,
    CARDS,
    JACK,
    NO_CARD,
    RANKS,
    cards_in,
    has,
    move_all,
    of_rank,
    only,
    pop,
    push,
    push_all,
    put_under,
    ranks_in,
    size,
    top,
)
from parlour_envs.core.game import Game
from parlour_envs.core.jit import rule
from parlour_envs.core.layout import Layout, Seen
from parlour_envs.core.machine import count, scale, scratch_floats, spread, wipe
from parlour_envs.core.options import Allowed, BaseOptions, option, player_count
from parlour_envs.core.packs import RANK_LETTERS, STANDARD
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints, SeatCards, SeatStacks, Stored
from parlour_envs.core.scene import Pile, Scene, Seat, Viewer, face_down, player, players_in, plural, sees, sentences
from parlour_envs.core.table import (
    ENDED,
    NOBODY,
    BaseTable,
    by_lot,
    declare_winners,
    everyone,
    left,
    next_among,
    places_left,
    random_below,
    random_fraction,
    seen_from,
    shuffle,
    shuffle_pack,
)

MOST_PLAYERS = 8
MOST_TICKS = 4
WAIT, CLAIM = range(2)
CENTRE = 0  # Slap Jack's one pile is the first of `piles`


@dataclass(frozen=True)
class SlapJackOptions(BaseOptions):
    num_players: int = player_count(4, 3, MOST_PLAYERS)
    clarity: tuple[float, ...] = option((0.35, 1.0), "the chance of a true glimpse on each tick that a card is open")

    def check(self) -> None:
        if not 1 <= len(self.clarity) <= MOST_TICKS:
            raise ValueError(f"clarity must hold one to four chances, not {len(self.clarity)}.")
        chance = Allowed("", float, 0, 1)
        object.__setattr__(self, "clarity", tuple(chance.check("Each chance in clarity", c) for c in self.clarity))

    def step_limit(self) -> int:
        return 100_000 * len(self.clarity)

    def score_span(self) -> float:
        return CARDS

    def table_fields(self) -> dict[str, Any]:
        return {"ticks": len(self.clarity), "clarity": (*self.clarity, 0, 0, 0)[:MOST_TICKS]}


@dataclass(frozen=True)
class SnapOptions(SlapJackOptions):
    def table_fields(self) -> dict[str, Any]:
        return super().table_fields() | {"snap": True}


class Table(BaseTable):
    SEATS = ROWS = MOST_PLAYERS

    hands: SeatStacks
    piles: SeatStacks  # without the open card
    owned: SeatCards  # each seat's pack, its open card, and in Snap its pile
    open_card: int
    tick: int
    glimpses: Annotated[Bytes, Stored(np.int8, (MOST_PLAYERS, MOST_TICKS))]
    snap: bool
    ticks: int
    clarity: Annotated[Doubles, Stored(np.float64, (MOST_TICKS,))]
    # What everyone knows. A payment moves an unseen card, so it makes everyone lose track of that pack.
    in_pack: SeatCards
    face_up: Annotated[int, Stored(np.int64, state="set")]
    expected: Annotated[Floats, Stored(np.float32, (RANKS,), "omit")]  # the chance of each rank, before any glimpse
    stakes: Annotated[Bytes, Stored(np.int8, (RANKS,), "omit")]  # the cards that a claim wins, if the rank is this
    last_card: int
    last_claimers: int
    last_winner: int
    last_won: int
    last_out: int


class View:
    glimpses: Annotated[Floats, Seen("the rank that you glimpsed on each tick of the open card", "tick", "rank")]
    expected: Annotated[Floats, Seen("the chance of each rank before any glimpse, from the cards seen so far", "rank")]
    stakes: Annotated[Floats, Seen("the cards that a claim would win if the open card has this rank, over 52", "rank")]
    chance: Annotated[float, Seen("the chance that a claim is right, from `expected` and your glimpses")]
    prize: Annotated[float, Seen("the cards that a right claim can be expected to win, over 52")]
    fine: Annotated[float, Seen("the cards that a wrong claim would cost you, over 7")]
    gain: Annotated[float, Seen("what a lone claim gains on average, `g` cards, as `g / (abs(g) + 2)`", low=-1)]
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
def still_in(table: Table) -> int:
    return everyone(table) & ~table.eliminated


@rule
def with_cards(table: Table) -> int:
    seats = 0
    for seat in range(table.players):
        seats |= (table.owned[seat] != 0) << seat
    return seats


@rule
def turners_pile(table: Table) -> int:
    return table.turn if table.snap else CENTRE


@rule
def take_pile(table: Table, pile: int, seat: int) -> None:
    """Put a face-up pile into a seat's pack."""
    cards = cards_in(table.piles[pile])
    move_all(table.piles[pile], table.hands[seat])
    table.face_up &= ~cards
    table.owned[pile] &= ~cards
    table.owned[seat] |= cards
    table.in_pack[seat] |= cards


@rule
def has_card_to_give(table: Table, seat: int) -> bool:
    if table.snap and size(table.hands[seat]) == 0:
        take_pile(table, seat, seat)
        shuffle(table, table.hands[seat])
    return size(table.hands[seat]) > 0


@rule
def glimpse(table: Table, seat: int, tick: int) -> None:
    clear = random_fraction(table) < table.clarity[tick]
    blur = random_below(table, RANKS)
    table.glimpses[seat, tick] = table.open_card % RANKS if clear else blur


@rule
def untracked(table: Table) -> int:
    """The cards of which nobody knows the place."""
    cards = ALL_CARDS & ~table.face_up
    for seat in range(table.players):
        cards &= ~table.in_pack[seat]
    return cards


@rule
def size_up_open_card(table: Table) -> None:
    """What everyone can tell of the open card before they glimpse it: its likely rank, and what is at stake."""
    known, pool, cards = table.in_pack[table.turn], untracked(table), size(table.hands[table.turn]) + 1
    each_known, each_unknown = 1 / cards, (cards - count(known)) / (cards * max(1, count(pool)))
    for rank in range(RANKS):
        table.expected[rank] = count(known & of_rank(rank)) * each_known + count(pool & of_rank(rank)) * each_unknown
    wipe(table.stakes)
    own_pile = size(table.piles[turners_pile(table)]) + 1
    if not table.snap:
        table.stakes[JACK] = own_pile
    for seat in range(table.players if table.snap else 0):
        if seat != table.turn and size(table.piles[seat]):
            rank = top(table.piles[seat]) % RANKS
            table.stakes[rank] = (table.stakes[rank] or own_pile) + size(table.piles[seat])


@rule
def deal_round(table: Table, cards: Bytes, after: int) -> None:
    """Deal these cards to the empty packs of the seats still in, each seat's first card on top."""
    seat = after
    while size(cards):
        seat = next_among(table, seat, still_in(table))
        table.owned[seat] |= only(top(cards))
        put_under(table.hands[seat], pop(cards))


@rule
def turn_next_card(table: Table) -> None:
    if with_cards(table) == 0:
        shuffle(table, table.piles[CENTRE])
        deal_round(table, table.piles[CENTRE], table.turn)
        table.face_up = 0
    table.turn = next_among(table, table.turn, with_cards(table))
    has_card_to_give(table, table.turn)
    table.open_card, table.tick = pop(table.hands[table.turn]), 0
    if not table.snap:
        table.owned[table.turn] &= ~only(table.open_card)
    size_up_open_card(table)
    wipe(table.glimpses)


@rule
def win_piles(table: Table, winner: int, rank: int) -> None:
    table.last_winner, table.last_won = winner, table.stakes[rank]
    for pile in range(table.players):
        if size(table.piles[pile]) and top(table.piles[pile]) % RANKS == rank:
            take_pile(table, pile, winner)
    shuffle(table, table.hands[winner])


@rule
def pay_fine(table: Table, payer: int) -> None:
    for places in range(1, table.players):
        seat = left(table, payer, places)
        if has(still_in(table), seat) and has_card_to_give(table, payer):
            card = pop(table.hands[payer])
            put_under(table.hands[seat], card)
            table.owned[payer] &= ~only(card)
            table.owned[seat] |= only(card)
            table.in_pack[payer] = 0


@rule
def put_out(table: Table, seats: int) -> None:
    """These seats are out, unless that would be everyone."""
    if still_in(table) & ~seats:
        table.last_out |= seats & still_in(table)
        table.eliminated |= seats


@rule
def can_still_match(table: Table) -> bool:
    once = twice = 0
    for seat in range(table.players):
        twice |= once & ranks_in(table.owned[seat])
        once |= ranks_in(table.owned[seat])
    return twice != 0


@rule
def close_card(table: Table, claimers: int) -> None:
    card = table.last_card = table.open_card
    table.open_card, table.last_claimers = NO_CARD, claimers
    push(table.piles[turners_pile(table)], card)
    table.face_up |= only(card)
    table.in_pack[table.turn] &= ~only(card)
    if claimers and table.stakes[card % RANKS]:
        win_piles(table, by_lot(table, claimers), card % RANKS)
    elif claimers:
        put_out(table, claimers & ~with_cards(table))
        for places in range(table.players):
            if has(claimers, left(table, table.turn, places)):
                pay_fine(table, left(table, table.turn, places))
    if table.snap or card % RANKS == JACK:
        put_out(table, everyone(table) & ~with_cards(table))
    if count(still_in(table)) == 1 or (table.snap and not can_still_match(table)):
        table.status = ENDED


@rule
def show_tick(table: Table) -> None:
    for seat in range(table.players):
        glimpse(table, seat, table.tick)
        table.scores[seat] = count(table.owned[seat])


@rule
def start(table: Table) -> None:
    shuffle_pack(table)
    deal_round(table, table.stock, table.dealer)
    table.turn, table.last_card = table.dealer, NO_CARD
    turn_next_card(table)
    show_tick(table)


@rule
def legal(table: Table) -> None:
    for seat in range(table.players):
        table.legal[seat] = only(WAIT) | has(still_in(table), seat) << CLAIM


@rule
def apply(table: Table, actions: Ints) -> None:
    claimers = 0
    for seat in range(table.players):
        claimers |= actions[seat] << seat
    table.last_card, table.last_winner, table.last_out = NO_CARD, NOBODY, 0
    if claimers == 0 and table.tick + 1 < table.ticks:
        table.tick += 1
    else:
        close_card(table, claimers)
        if table.status == ENDED:
            for seat in range(table.players):
                table.scores[seat] = count(table.owned[seat])
            return
        turn_next_card(table)
    show_tick(table)


@rule
def standing(table: Table, payoffs: Doubles) -> None:
    """Most cards wins, among the seats still in."""
    most, winners = -1.0, 0
    for seat in range(table.players):
        if has(still_in(table), seat) and table.scores[seat] >= most:
            most, winners = table.scores[seat], only(seat) | (winners if table.scores[seat] == most else 0)
    declare_winners(table, winners, payoffs)


@rule
def weigh_ranks(table: Table, seat: int, weights: Doubles) -> None:
    """How likely each rank is for the open card, given this seat's glimpses, up to a common factor."""
    for rank in range(RANKS):
        weights[rank] = table.expected[rank]
    for tick in range(table.tick + 1):
        seen, blur = table.glimpses[seat, tick], (1 - table.clarity[tick]) * (1 / RANKS)
        matching = weights[seen] * (table.clarity[tick] + blur)
        for rank in range(RANKS):
            weights[rank] *= blur
        weights[seen] = matching


@rule
def observe_odds(table: Table, seat: int, view: View) -> None:
    weights, total, right, prize = scratch_floats(RANKS), 0.0, 0.0, 0.0
    weigh_ranks(table, seat, weights)
    for rank in range(RANKS):
        total += weights[rank]
        right += weights[rank] * (table.stakes[rank] > 0)
        prize += weights[rank] * table.stakes[rank]
    fine = min(count(still_in(table)) - 1, table.scores[seat])
    gain = (prize - (total - right) * fine) / total
    view.chance, view.fine, view.gain = right / total, fine * (1 / 7), gain / (abs(gain) + 2)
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
    view.tick[table.tick], view.last_tick = 1, table.tick + 1 == table.ticks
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
    chosen, total = 0, 0.0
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


def position(table: Table) -> dict[str, Any]:
    piles = [STANDARD.stacked(pile) for pile in table.piles[: table.players]]
    if table.open_card != NO_CARD:
        piles[turners_pile(table)].insert(0, STANDARD.names[table.open_card])
    return {
        "hands": [STANDARD.stacked(hand) for hand in table.hands],
        "out": [bool(has(table.eliminated, seat)) for seat in range(table.players)],
        "glimpse": table.glimpses[: table.players, table.tick].tolist(),
        "turner": int(table.turn),
    } | ({"piles": piles} if table.snap else {"pile": piles[CENTRE]})


def action_name(table: Table, action: int) -> str:
    return "wait" if action == WAIT else "snap" if table.snap else "slap"


def gesture(table: Table, action: int) -> tuple[str, ...]:
    return (f"say:{action_name(table, action)}",)


def last_move(table: Table) -> str:
    if table.last_card == NO_CARD:
        return ""
    claim = ""
    if table.last_winner != NOBODY:
        claim = f"{player(table.last_winner)} is first to claim, and wins {plural(table.last_won, 'card')}"
    elif table.last_claimers:
        claim = f"A wrong claim from {players_in(table.last_claimers)}"
    out = f"Out: {players_in(table.last_out)}" if table.last_out else ""
    return sentences([f"The card was {STANDARD.names[table.last_card]}", claim, out])


def scene(table: Table, viewer: Viewer) -> Scene:
    seats = []
    for seat in range(table.players):
        piles = [face_down("pack", size(table.hands[seat]))]
        piles += [Pile("pile", STANDARD.stacked(table.piles[seat]), squared=True)] if table.snap else []
        notes = ["out" if has(table.eliminated, seat) else plural(table.scores[seat], "card")]
        if sees(viewer, seat) and table.open_card != NO_CARD:
            notes.append("glimpse: " + " ".join(RANK_LETTERS[rank] for rank in table.glimpses[seat, : table.tick + 1]))
        seats.append(Seat(piles, notes))
    centre = [] if table.snap else [Pile("pile", STANDARD.stacked(table.piles[CENTRE]), squared=True)]
    if table.open_card == NO_CARD:
        return Scene(seats, centre, last_move(table))
    # A seat's view shows its glimpse as a card with a rank and no suit.
    seen = "" if viewer is None else RANK_LETTERS[table.glimpses[viewer, table.tick]] + "?"
    label = f"glimpse, {table.clarity[table.tick]:.0%} clear" if seen else "open card"
    centre.append(Pile(label, [seen or STANDARD.names[table.open_card]]))
    note = f"{player(table.turn)} has turned a card. Tick {table.tick + 1} of {table.ticks}."
    return Scene(seats, centre, last_move(table), note)


SLAPJACK = Game(
    name="slapjack",
    title="Slap Jack",
    simultaneous=True,
    options=SlapJackOptions,
    table=Table,
    layout=Layout(View, {"rank": RANKS, "tick": MOST_TICKS, "seat": MOST_PLAYERS}),
    actions=2,
    row=2,
    start=start,
    legal=legal,
    apply=apply,
    observe=observe,
    resample=resample,
    standing=standing,
    position=position,
    action_name=action_name,
    gesture=gesture,
    scene=scene,
)
SNAP = dataclasses.replace(SLAPJACK, name="snap", title="Snap", options=SnapOptions)
