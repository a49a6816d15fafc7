"""Gin Poker: keep the five cards with the best prospects, and knock once the hand is good for how late it is."""

from parlour_envs.core.cards import CARDS, RANKS, SUITS, of_suit, only, ranks_in, without_lowest
from parlour_envs.core.heuristics import WORST, set_of, tie_break, whole
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, lowest
from parlour_envs.core.records import Bytes
from parlour_envs.games.ginpoker.observation import View, graded, graded_low
from parlour_envs.games.ginpoker.poker import high_strength
from parlour_envs.games.ginpoker.table import DRAW, IN, MOST_PLAYERS, OUT, TAKE


@rule
def made(view: View, hand: int) -> float:
    """A hand's worth in categories: a pair is 1 to 2, and two pair 2 to 3. A good low counts as much."""
    high = 9 * graded(high_strength(hand))
    return max(high, 10 * graded_low(hand) - 4.5) if view.high_low else high


@rule
def promise(view: View, hand: int) -> float:
    """A hand's worth with a draw to come: four cards of a flush or a straight are as good as a fair pair."""
    worth = made(view, hand)
    ranks = ranks_in(hand)
    cards = hand
    if not view.knocked or worth < 1.5:
        for suit in range(SUITS):
            worth = max(worth, 1.9 * (count(hand & of_suit(suit)) == 4))
        for low in range(RANKS - 4):
            worth = max(worth, 1.7 * ((ranks >> low) & 0b1111 == 0b1111))
    while cards:  # other things being equal, keep high cards that can still be paired
        rank = lowest(cards) % RANKS
        cards = without_lowest(cards)
        worth += 0.001 * rank + 0.04 * float(view.live[rank])
    return worth


@rule
def best_discard(view: View, cards: int, noise: int) -> tuple[int, float]:
    """The best card to discard from these six, and the worth of the five that are left."""
    chosen = 0
    best = WORST
    choices = cards
    while choices:
        card = lowest(choices)
        choices = without_lowest(choices)
        merit = promise(view, cards & ~only(card)) + tie_break(noise, card)
        if merit > best:
            chosen, best = card, merit
    return chosen, best


@rule
def choose(view: View, mask: Bytes, noise: int) -> int:
    hand = set_of(view.hand)
    rivals = whole(view.players, MOST_PLAYERS) - 1 + whole(view.kitty, 1)
    if mask[IN]:
        return IN if promise(view, hand) > (1.0 + 0.15 * rivals) * float(view.risk) else OUT
    card, merit = best_discard(view, set_of(view.choice), noise)
    if mask[TAKE]:
        return TAKE if merit > promise(view, hand) + 0.4 else DRAW
    rounds = 4 * float(view.rounds) / (1 - float(view.rounds))
    good_enough = min(5.0, 1.4 + 0.12 * rivals + 0.25 * rounds)
    return CARDS + card if mask[CARDS + card] and made(view, hand & ~only(card)) >= good_enough else card
