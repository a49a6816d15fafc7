"""Gin Poker: draw and discard towards the best poker hand, then knock."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from parlour_envs.core.cards import (
    ALL_CARDS,
    CARDS,
    NO_CARD,
    RANKS,
    SUITS,
    cards_in,
    has,
    move_all,
    of_suit,
    only,
    pop,
    push,
    push_all,
    ranks_in,
    size,
    top,
    without_lowest,
    write_rank_counts,
)
from parlour_envs.core.game import Game
from parlour_envs.core.hidden import NO_LIMIT, SLOTS, add_slots, deal_hidden
from parlour_envs.core.jit import rule
from parlour_envs.core.layout import Items, Layout, Seen
from parlour_envs.core.machine import count, lowest, scratch, spread, wipe
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.packs import STANDARD, members
from parlour_envs.core.poker import CATEGORIES, category_of, high_strength, leading_rank, low_rank, low_strength
from parlour_envs.core.records import CardSet, Doubles, Floats, SeatCards, SeatSet, Stack
from parlour_envs.core.scene import (
    Pile,
    Scene,
    Seat,
    Viewer,
    face_down,
    hand_pile,
    player,
    players_in,
    plural,
    sees,
    sentences,
)
from parlour_envs.core.table import (
    ENDED,
    NOBODY,
    PLAYING,
    BaseTable,
    deal_out,
    everyone,
    left,
    move_deal_on,
    next_among,
    places_left,
    random_below,
    shuffle,
    shuffle_pack,
)

MOST_PLAYERS = 8
DISCARD, KNOCK, OTHER = range(3)  # rows of actions
TAKE, DRAW, IN, OUT = range(CARDS * OTHER, CARDS * OTHER + 4)
DECLARING, DRAWING, DISCARDING = range(3)
IN_KITTY, IN_STOCK, OWNERS = range(MOST_PLAYERS, MOST_PLAYERS + 3)  # beyond the seats, where unseen cards may be
WORDS = {TAKE: "take the face-up card", DRAW: "draw blind", IN: "declare In", OUT: "declare Out"}


@dataclass(frozen=True)
class Options(BaseOptions):
    num_players: int = player_count(4, 2, MOST_PLAYERS)
    deals: int | None = option(None, "how many deals: 1, or 10 with `guts`", 1, 10_000, int)
    guts: bool = option(False, "declare In or Out; losers who were In match the pot")
    kitty: bool = option(False, "a face-down dummy hand also competes")
    high_low: bool = option(False, "half the pot goes to the best ace-to-five low")
    max_rounds: int = option(20, "turns each before hands are shown anyway", 1, 10_000)
    max_match: int = option(100, "the most that a loser pays with `guts`", 0, 1_000_000)

    def deal_count(self) -> int:
        return self.deals or (10 if self.guts else 1)

    def step_limit(self) -> int:
        return self.deal_count() * self.num_players * (2 * self.max_rounds + 3)

    def worst_payoff(self) -> float:
        """Lose every deal, while the pot grows as fast as it can."""
        paid = pot = 0
        for _ in range(self.deal_count()):
            pot += self.num_players
            match = min(pot, self.max_match) if self.guts else 0
            paid += 1 + match
            pot = pot + match * self.num_players if self.kitty else match * (self.num_players - 1)
        return -paid

    def score_span(self) -> float:
        return -self.worst_payoff()

    def table_fields(self) -> dict[str, Any]:
        return {"deals": self.deal_count()}


class Table(BaseTable):
    SEATS = MOST_PLAYERS
    ROWS = 3

    hands: SeatCards
    discards: Stack
    kitty_cards: CardSet
    pot: float
    phase: int
    playing: SeatSet  # who is In; a secret until all have declared
    turns: int
    knocker: int
    taken: SeatCards  # cards that everyone saw go into each hand
    restocked: CardSet  # the discards that made the present stock, less those seen since
    deals: int
    guts: bool
    kitty: bool
    high_low: bool
    max_rounds: int
    max_match: int
    last_seat: int
    last_action: int  # any declaration is kept as IN
    last_card: int
    last_declared: int  # who was In, on the step that showed it; else -1
    last_settled: bool
    last_winners: int
    last_shown: SeatCards
    last_kitty: int


class View:
    hand: Annotated[Floats, Seen("your cards", "card")]
    choice: Annotated[Floats, Seen("your cards, and the face-up card while you may take it", "card")]
    high_without: Annotated[Floats, Seen("with six to choose from, the high strength of the other five", "card")]
    low_without: Annotated[Floats, Seen("the same for the low, with `high_low`", "card")]
    spare: Annotated[Floats, Seen("the other five are of the best category that the six allow", "card")]
    face_up: Annotated[Floats, Seen("the top discard", "card")]
    discards: Annotated[Floats, Seen("every card in the discard pile", "card")]
    restocked: Annotated[Floats, Seen("discards that were shuffled to make the stock", "card")]
    exposed: Annotated[Floats, Seen("your cards that everyone saw you take", "card")]
    taken: Annotated[Floats, Seen("face-up cards that an opponent took and still holds", "opponent", "card")]
    ranks: Annotated[Floats, Seen("cards of each rank in `choice`, over 4", "rank")]
    live: Annotated[Floats, Seen("cards of each rank that you have not seen placed, over 4", "rank")]
    suits: Annotated[Floats, Seen("cards of each suit in `choice`, over 6", "suit")]
    category: Annotated[Floats, Seen("the category of your best five, from high card up", "category")]
    leading: Annotated[float, Seen("the rank that leads that hand, over 12")]
    low: Annotated[float, Seen("the strength of your best low, with `high_low`")]
    improves: Annotated[float, Seen("taking the face-up card raises your category")]
    playing: Annotated[Floats, Seen("who is In, once all have declared", "seat")]
    showing: Annotated[Floats, Seen("known cards in each hand, over 6", "seat")]
    matches: Annotated[Floats, Seen("how many of those repeat a rank, over 4", "seat")]
    knocker: Annotated[Floats, Seen("who has knocked", "seat")]
    chips: Annotated[Floats, Seen("net chips `c`, as `c / (abs(c) + 10)`", "seat", low=-1)]
    dealer: Annotated[Floats, Seen("the dealer", "seat")]
    phase: Annotated[Floats, Seen("you are to declare, draw or discard", "phase")]
    knocked: Annotated[float, Seen("someone has knocked")]
    rounds: Annotated[float, Seen("rounds played `r`, as `r / (r + 4)`")]
    rounds_left: Annotated[float, Seen("rounds left, over 20, at most 1")]
    deals_left: Annotated[float, Seen("deals after this one, over 10, at most 1")]
    pot: Annotated[float, Seen("the pot `p`, as `p / (p + 10)`")]
    risk: Annotated[float, Seen("what a loser pays, over the pot")]
    stock: Annotated[float, Seen("cards in the stock, over 52")]
    players: Annotated[float, Seen("players, over 8")]
    guts: Annotated[float, Seen("the option")]
    kitty: Annotated[float, Seen("the option")]
    high_low: Annotated[float, Seen("the option")]


@rule
def begin_play(table: Table) -> None:
    table.phase, table.turn = DRAWING, next_among(table, table.dealer, table.playing)


@rule
def deal(table: Table) -> None:
    shuffle_pack(table)
    wipe(table.hands)
    wipe(table.taken)
    wipe(table.discards)
    table.kitty_cards, table.restocked, table.turns, table.knocker = 0, 0, 0, NOBODY
    for seat in range(table.players):
        table.scores[seat] -= 1
    table.pot += table.players
    deal_out(table, table.hands, 5 * table.players)
    for _ in range(5 * table.kitty):
        table.kitty_cards |= only(pop(table.stock))
    push(table.discards, pop(table.stock))
    table.playing = everyone(table)
    begin_play(table)
    if table.guts:
        table.phase, table.playing = DECLARING, 0


@rule
def award(table: Table, chips: float, low: bool) -> int:
    """Split these chips among the best hands, unless the kitty beats them all. Returns the winners."""
    best, winners = 0, 0
    if table.kitty:
        best = low_strength(table.kitty_cards) if low else high_strength(table.kitty_cards)
    for seat in range(table.players):
        if has(table.playing, seat):
            strength = low_strength(table.hands[seat]) if low else high_strength(table.hands[seat])
            if strength > best:
                best, winners = strength, 0
            if strength == best:
                winners |= only(seat)
    for seat in range(table.players):
        if has(winners, seat):
            table.scores[seat] += chips / count(winners)
    if winners:
        table.pot -= chips
    return winners


@rule
def show_hands(table: Table) -> None:
    """A lone player shows only to beat a kitty."""
    contested = count(table.playing) + table.kitty > 1
    for seat in range(table.players):
        table.last_shown[seat] = table.hands[seat] if contested and has(table.playing, seat) else 0
        table.taken[seat] |= table.last_shown[seat]
    table.last_kitty = table.kitty_cards if contested else 0


@rule
def showdown(table: Table) -> None:
    show_hands(table)
    pot, shares, winners = table.pot, 1 + table.high_low, 0
    for share in range(shares):
        winners |= award(table, pot / shares, share == 1)
    table.last_settled, table.last_winners = True, winners
    for seat in range(table.players):
        if table.guts and has(table.playing & ~winners, seat):
            table.scores[seat] -= min(pot, table.max_match)
            table.pot += min(pot, table.max_match)
    if table.deal + 1 < table.deals:
        move_deal_on(table)
        deal(table)
    else:
        for seat in range(table.players):
            table.scores[seat] += table.pot / table.players
        table.pot, table.status = 0.0, ENDED


@rule
def declare(table: Table, stays_in: bool) -> bool:
    """Says whether the deal is over, with too few In to play."""
    table.playing |= stays_in << table.turn
    if table.turn != table.dealer:
        table.turn = left(table, table.turn, 1)
        return False
    table.last_declared = table.playing
    begin_play(table)
    return count(table.playing) < 2


@rule
def take_card(table: Table, face_up: bool) -> None:
    card = pop(table.discards) if face_up else pop(table.stock)
    table.hands[table.turn] |= only(card)
    if face_up:
        table.taken[table.turn] |= only(card)
        table.last_card = card
    elif size(table.stock) == 0:
        showing = pop(table.discards)
        table.restocked = cards_in(table.discards)
        move_all(table.discards, table.stock)
        shuffle(table, table.stock)
        push(table.discards, showing)
    table.phase = DISCARDING


@rule
def discard(table: Table, card: int, knocks: bool) -> bool:
    """Says whether it is time to show hands."""
    table.hands[table.turn] &= ~only(card)
    table.taken[table.turn] &= ~only(card)
    table.restocked &= ~only(card)
    push(table.discards, card)
    if knocks:
        table.knocker = table.turn
    table.turns += 1
    table.phase, table.turn = DRAWING, next_among(table, table.turn, table.playing)
    if table.knocker != NOBODY:
        return table.turn == table.knocker
    return table.turns == table.max_rounds * count(table.playing)


@rule
def start(table: Table) -> None:
    table.last_seat = NOBODY
    deal(table)


@rule
def legal(table: Table) -> None:
    if table.phase == DISCARDING:
        table.legal[DISCARD] = table.hands[table.turn]
        table.legal[KNOCK] = table.hands[table.turn] if table.knocker == NOBODY else 0
    else:
        table.legal[OTHER] = 0b11 << (IN if table.phase == DECLARING else TAKE) % CARDS


@rule
def apply(table: Table, action: int) -> None:
    table.last_seat, table.last_action = table.turn, min(action, IN)
    table.last_card, table.last_declared, table.last_settled = NO_CARD, -1, False
    deal_over = False
    if table.phase == DECLARING:
        deal_over = declare(table, action == IN)
    elif table.phase == DRAWING:
        take_card(table, action == TAKE)
    else:
        deal_over = discard(table, action % CARDS, action // CARDS == KNOCK)
    if deal_over:
        showdown(table)


@rule
def standing(table: Table, payoffs: Doubles) -> None:
    for seat in range(table.players):
        payoffs[seat] = table.scores[seat] + table.pot / table.players


@rule
def graded(strength: int) -> float:
    """A strength from 0 to 1: its category, then the rank that leads it."""
    return (RANKS * category_of(strength) + leading_rank(strength)) * (1 / (9 * RANKS))


@rule
def graded_low(hand: int) -> float:
    """From 0 to 1: a low with one pair starts at 0, and the wheel is near the top."""
    return max(0.0, 1 - graded(low_rank(hand)) * 4.5)


@rule
def observe_hand(table: Table, hand: int, choice: int, view: View) -> None:
    """How good the hand is and, with six cards to choose from, how good it is without each."""
    best = high_strength(hand) if count(hand) == 5 else 0
    held = best
    view.low = graded_low(hand) if table.high_low and count(hand) == 5 else 0.0
    cards, spare = (choice if count(choice) == 6 else 0), 0
    while cards:
        card = lowest(cards)
        strength = high_strength(choice & ~only(card))
        view.high_without[card] = graded(strength)
        if table.high_low:
            view.low_without[card] = graded_low(choice & ~only(card))
            view.low = max(view.low, view.low_without[card])
        if category_of(strength) > category_of(best):
            spare = 0
        if category_of(strength) >= category_of(best):
            spare |= only(card)
        best, cards = max(best, strength), without_lowest(cards)
    spread(view.spare, 0, spare, CARDS)
    view.category[category_of(best)] = 1
    view.leading = leading_rank(best) / 12
    view.improves = choice != hand and category_of(best) > category_of(held)


@rule
def observe(table: Table, seat: int, view: View) -> None:
    hand, discards, moving = table.hands[seat], cards_in(table.discards), table.turn == seat
    face_up = only(top(table.discards)) if discards else 0
    choice = hand | face_up if moving and table.phase == DRAWING else hand
    observe_hand(table, hand, choice, view)
    spread(view.hand, 0, hand, CARDS)
    spread(view.choice, 0, choice, CARDS)
    spread(view.face_up, 0, face_up, CARDS)
    spread(view.discards, 0, discards, CARDS)
    spread(view.restocked, 0, table.restocked, CARDS)
    spread(view.exposed, 0, table.taken[seat], CARDS)
    placed = hand | discards
    for places in range(table.players):
        other = left(table, seat, places)
        taken = table.taken[other]
        placed |= taken
        if places:
            spread(view.taken[places - 1], 0, taken, CARDS)
        view.playing[places] = table.phase != DECLARING and has(table.playing, other)
        view.showing[places] = count(taken) * (1 / 6)
        view.matches[places] = (count(taken) - count(ranks_in(taken))) * 0.25
        view.chips[places] = table.scores[other] / (abs(table.scores[other]) + 10)
    write_rank_counts(view.ranks, choice)
    write_rank_counts(view.live, ALL_CARDS & ~placed)
    for suit in range(SUITS):
        view.suits[suit] = count(choice & of_suit(suit)) * (1 / 6)
    view.dealer[places_left(table, seat, table.dealer)] = 1
    view.phase[table.phase] = moving
    if table.knocker != NOBODY:
        view.knocked = view.knocker[places_left(table, seat, table.knocker)] = 1
    rounds = table.turns // max(1, count(table.playing))
    view.rounds = rounds / (rounds + 4)
    view.rounds_left = min(1.0, max(0, table.max_rounds - rounds) / 20)
    view.deals_left = min(1.0, (table.deals - table.deal - 1) / 10)
    view.pot = table.pot / (table.pot + 10)
    view.risk = min(table.pot, table.max_match) / table.pot if table.guts and table.pot > 0 else 0.0
    view.stock = size(table.stock) / CARDS
    view.players = table.players / MOST_PLAYERS
    view.guts, view.kitty, view.high_low = table.guts, table.kitty, table.high_low


@rule
def resample(table: Table, seat: int) -> None:
    slots, hands = scratch(SLOTS), scratch(OWNERS)
    hands[IN_KITTY] = table.last_kitty if table.status == ENDED and table.last_settled else 0
    unseen = ALL_CARDS & ~cards_in(table.discards) & ~hands[IN_KITTY]
    for other in range(table.players):
        hands[other] = table.hands[seat] if other == seat else table.taken[other]
        unseen &= ~hands[other]
        choices = ALL_CARDS if has(table.playing, other) else ~table.restocked  # who is Out has drawn nothing
        add_slots(slots, other, choices, count(table.hands[other]) - count(hands[other]))
    add_slots(slots, IN_KITTY, ~table.restocked, count(table.kitty_cards) - count(hands[IN_KITTY]))
    add_slots(slots, IN_STOCK, table.restocked or ALL_CARDS, size(table.stock))
    deal_hidden(table, slots, unseen, hands, NO_LIMIT)
    for other in range(table.players):
        table.hands[other] = hands[other]
    table.kitty_cards = hands[IN_KITTY]
    wipe(table.stock)
    push_all(table.stock, hands[IN_STOCK])
    shuffle(table, table.stock)
    if table.phase == DECLARING:
        table.playing &= only(seat)
        for places in range(1, places_left(table, left(table, table.dealer, 1), table.turn) + 1):
            if left(table, table.dealer, places) != seat:
                table.playing |= random_below(table, 2) << left(table, table.dealer, places)


def position(table: Table) -> dict[str, Any]:
    return {
        "hands": [STANDARD.named(hand) for hand in table.hands],
        "stock": STANDARD.stacked(table.stock),
        "discards": STANDARD.stacked(table.discards),
        "kitty": STANDARD.named(table.kitty_cards),
        "pot": float(table.pot),
    }


def action_name(table: Table, action: int) -> str:
    return WORDS.get(action) or f"discard {STANDARD.names[action % CARDS]}" + " and knock" * (action >= CARDS)


def gesture(table: Table, action: int) -> tuple[str, ...]:
    if action in WORDS:
        return ({TAKE: "pile:take", DRAW: "pile:draw", IN: "say:in", OUT: "say:out"}[action],)
    return f"card:{STANDARD.names[action % CARDS]}", "say:knock" if action >= CARDS else "say:discard"


def last_move(table: Table) -> str:
    if table.last_seat == NOBODY:
        return ""
    action = int(table.last_action)
    verbs = {TAKE: f"takes {STANDARD.names[table.last_card]}", DRAW: "draws blind", IN: "declares"}
    verb = verbs.get(action) or f"discards {STANDARD.names[action % CARDS]}" + " and knocks" * (action >= CARDS)
    parts = [f"{player(table.last_seat)} {verb}"]
    if table.last_declared >= 0:
        parts.append(f"In: {players_in(table.last_declared) or 'nobody'}")
    if table.last_settled:
        shown = [(player(seat), hand) for seat, hand in enumerate(table.last_shown)] + [("The kitty", table.last_kitty)]
        parts += [f"{who} shows {CATEGORIES[category_of(high_strength(hand))]}" for who, hand in shown if hand]
        parts.append(f"The pot goes to {players_in(table.last_winners)}" if table.last_winners else "The pot stays")
    return sentences(parts)


def scene(table: Table, viewer: Viewer) -> Scene:
    over = table.status != PLAYING and table.last_settled and table.pot == 0
    seats = []
    for seat in range(table.players):
        shown = over and table.last_shown[seat]
        piles = [hand_pile(table.hands[seat], seat, None if shown else viewer, "card")]
        if not shown and not sees(viewer, seat):
            piles[0].cards = [*STANDARD.named(table.taken[seat]), *piles[0].cards[count(table.taken[seat]) :]]
        notes = [plural(round(table.scores[seat], 2), "chip")] + ["knocked"] * bool(seat == table.knocker)
        if table.guts and table.phase != DECLARING:
            notes.append("In" if has(table.playing, seat) else "Out")
        seats.append(Seat(piles, notes))
    centre = [
        face_down("stock", size(table.stock), "pile:draw"),
        Pile("discards", STANDARD.stacked(table.discards), squared=True, target="pile:take"),
    ]
    if table.kitty:
        visible = viewer is None or (over and table.last_kitty)
        centre.append(Pile("kitty", [STANDARD.names[card] if visible else None for card in members(table.kitty_cards)]))
    return Scene(seats, centre, last_move(table), f"Deal {table.deal + 1} of {table.deals}. Pot: {table.pot:.4g}.")


GINPOKER = Game(
    name="ginpoker",
    title="Gin Poker",
    options=Options,
    table=Table,
    layout=Layout(
        View,
        {"card": CARDS, "rank": RANKS, "suit": SUITS, "category": len(CATEGORIES), "phase": 3}
        | {"seat": MOST_PLAYERS, "opponent": MOST_PLAYERS - 1},
        Items(
            ("card",),
            actions=(CARDS * DISCARD, CARDS * KNOCK),
            in_play=("choice",),
            traits=(np.arange(CARDS)[:, None] % RANKS / 12).tolist(),
        ),
    ),
    actions=OUT + 1,
    row=CARDS,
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
