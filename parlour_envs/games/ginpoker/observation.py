"""Gin Poker: what a seat observes, and how to resample what it cannot see."""

from typing import Annotated

from parlour_envs.core.cards import (
    ALL_CARDS,
    CARDS,
    RANKS,
    SUITS,
    cards_in,
    has,
    of_suit,
    only,
    push_all,
    ranks_in,
    size,
    top,
    without_lowest,
    write_rank_counts,
)
from parlour_envs.core.hidden import NO_LIMIT, SLOTS, add_slots, deal_hidden
from parlour_envs.core.jit import rule
from parlour_envs.core.layout import Remembered, Seen
from parlour_envs.core.machine import count, lowest, scratch, spread, wipe
from parlour_envs.core.records import Floats
from parlour_envs.core.table import NOBODY, left, places_left, random_below, shuffle
from parlour_envs.games.ginpoker.poker import category_of, high_strength, leading_rank, low_rank
from parlour_envs.games.ginpoker.table import DECLARING, DRAWING, MOST_PLAYERS, Table, is_shown_down

# An unseen card may be held by a seat, the kitty or the stock. The last two are numbered after the seats.
IN_KITTY, IN_STOCK, HOLDERS = range(MOST_PLAYERS, MOST_PLAYERS + 3)


class View:
    hand: Annotated[Floats, Seen("your cards", "card")]
    choice: Annotated[Floats, Seen("your cards, and the face-up card while you may take it", "card")]
    high_without: Annotated[Floats, Seen("with six to choose from, the high strength of the other five", "card")]
    low_without: Annotated[Floats, Seen("the same for the low, with `high_low`", "card")]
    spare: Annotated[Floats, Seen("the other five are of the best category that the six allow", "card")]
    face_up: Annotated[Floats, Seen("the top discard", "card")]
    discards: Annotated[Floats, Remembered("every card in the discard pile", "card")]
    restocked: Annotated[Floats, Remembered("discards that were shuffled to make the stock", "card")]
    exposed: Annotated[Floats, Remembered("your cards that everyone saw you take", "card")]
    taken: Annotated[Floats, Remembered("face-up cards that an opponent took and still holds", "opponent", "card")]
    ranks: Annotated[Floats, Seen("cards of each rank in `choice`, over 4", "rank")]
    live: Annotated[Floats, Remembered("cards of each rank that you have not seen placed, over 4", "rank")]
    suits: Annotated[Floats, Seen("cards of each suit in `choice`, over 6", "suit")]
    category: Annotated[Floats, Seen("the category of your best five, from high card up", "category")]
    leading: Annotated[float, Seen("the rank that leads that hand, over 12")]
    low: Annotated[float, Seen("the strength of your best low, with `high_low`")]
    improves: Annotated[float, Seen("taking the face-up card raises your category")]
    playing: Annotated[Floats, Seen("who is In, once all have declared", "seat")]
    showing: Annotated[Floats, Remembered("known cards in each hand, over 6", "seat")]
    matches: Annotated[Floats, Remembered("how many of those repeat a rank, over 4", "seat")]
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
def graded(strength: int) -> float:
    """Scale a hand's strength to between 0 and 1, by its category and then by its leading rank."""
    return (RANKS * category_of(strength) + leading_rank(strength)) * (1 / (9 * RANKS))


@rule
def graded_low(hand: int) -> float:
    """Grade a low hand from 0 to 1. Two pair or worse is 0, and 5-4-3-2-A is near the top."""
    return max(0.0, 1 - graded(low_rank(hand)) * 4.5)


@rule
def observe_hand(table: Table, hand: int, choice: int, view: View) -> None:
    """How good the hand is and, with six cards to choose from, how good it is without each."""
    best = high_strength(hand) if count(hand) == 5 else 0
    held = best
    view.low = graded_low(hand) if table.high_low and count(hand) == 5 else 0.0
    cards = choice if count(choice) == 6 else 0
    spare = 0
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
        best = max(best, strength)
        cards = without_lowest(cards)
    spread(view.spare, 0, spare, CARDS)
    view.category[category_of(best)] = 1
    view.leading = leading_rank(best) / 12
    view.improves = choice != hand and category_of(best) > category_of(held)


@rule
def observe(table: Table, seat: int, view: View) -> None:
    hand = table.hands[seat]
    discards = cards_in(table.discards)
    moving = table.turn == seat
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
    view.guts = table.guts
    view.kitty = table.kitty
    view.high_low = table.high_low


@rule
def resample(table: Table, seat: int) -> None:
    slots = scratch(SLOTS)
    hands = scratch(HOLDERS)
    hands[IN_KITTY] = table.kitty_cards if is_shown_down(table) else 0
    unseen = ALL_CARDS & ~cards_in(table.discards) & ~hands[IN_KITTY]
    for other in range(table.players):
        hands[other] = table.hands[seat] if other == seat else table.taken[other]
        unseen &= ~hands[other]
        choices = ALL_CARDS if has(table.playing, other) else ~table.restocked  # a seat that is Out has not drawn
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
