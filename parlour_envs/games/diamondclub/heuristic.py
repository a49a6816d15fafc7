"""Diamond Club: stay in while the pile is too poor to win with, and try to be caught once it is rich enough."""

from parlour_envs.core.cards import CARDS, DIAMONDS, RANKS, of_suit, only, without_lowest
from parlour_envs.core.heuristics import WORST, set_of, tie_break, whole
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, lowest
from parlour_envs.core.records import Bytes
from parlour_envs.games.diamondclub.observation import View
from parlour_envs.games.diamondclub.rules import answers_to, points
from parlour_envs.games.diamondclub.table import GO_OUT, MOST_POINTS


@rule
def chance_stuck(hand: int, unseen: int, card: int, rivals: int) -> float:
    """The chance of having no answer next turn, if the rivals' cards are any that could follow."""
    reached = answers_to(card) & unseen
    further = reached
    cards = reached if rivals > 1 else 0
    while cards:
        further = further | answers_to(lowest(cards)) & unseen
        cards = without_lowest(cards)
    stuck = 0
    cards = further
    while cards:
        stuck = stuck + (answers_to(lowest(cards)) & hand == 0)
        cards = without_lowest(cards)
    return stuck / max(1, count(further))


@rule
def choose(view: View, mask: Bytes, noise: int) -> int:
    hand = set_of(view.hand)
    unseen = set_of(view.unseen)
    rivals = whole(view.rivals, 6)
    pile = whole(view.pile_points, MOST_POINTS)
    to_beat = whole(view.best_score, MOST_POINTS)
    in_hands = points(hand | unseen)
    if view.low_wins:
        wants_out = pile < to_beat and pile <= in_hands / (4 * rivals)
    else:
        wants_out = pile > to_beat - 10 and pile > in_hands / 2
    if mask[GO_OUT] and wants_out:
        return GO_OUT
    chosen, best = 0, WORST
    for card in range(CARDS):
        if mask[card]:
            rest = hand & ~only(card)
            danger = chance_stuck(rest, unseen, card, rivals) + 0.015 * count(unseen & answers_to(card))
            merit = (danger if wants_out else -danger) + tie_break(noise, card)
            if not view.low_wins:  # feed the pile from short suits, so that it is rich by the time that you are caught
                merit += 0.1 * (card // RANKS == DIAMONDS) + 0.012 * (card % RANKS)
                merit -= 0.1 * count(rest & of_suit(card // RANKS))
            if merit > best:
                chosen, best = card, merit
    return chosen
