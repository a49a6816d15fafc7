"""Authors: collect cards whose holder is certain, nearest books first. Otherwise make the likeliest ask."""

from parlour_envs.core.cards import CARDS, RANKS, SUITS
from parlour_envs.core.heuristics import WORST, any_legal, tie_break
from parlour_envs.core.jit import rule
from parlour_envs.core.records import Bytes
from parlour_envs.games.authors.observation import View
from parlour_envs.games.authors.table import MOST_PLAYERS


@rule
def weight(view: View, opponent: int, card: int) -> float:
    """How well it fits that this opponent holds the card."""
    if not view.may_hold[opponent, card]:
        return 0.0
    chance = float(view.chance[opponent])
    candidates = 0
    if not view.holds_some[opponent, card % RANKS]:
        return chance + 1e-3
    for suit in range(SUITS):
        other = RANKS * suit + card % RANKS
        candidates += view.may_hold[opponent, other] > view.holds[opponent, other]
    return chance + 1.5 / max(1, candidates)


@rule
def choose(view: View, mask: Bytes, noise: int) -> int:
    chosen, best = -1, WORST
    for card in range(CARDS):
        if not view.wanted[card]:
            continue
        total = 0.0
        for opponent in range(MOST_PLAYERS - 1):
            total += weight(view, opponent, card)
        for opponent in range(MOST_PLAYERS - 1):
            action = CARDS * opponent + card
            if mask[action] and view.may_hold[opponent, card]:
                hit = 2.0 if view.holds[opponent, card] else weight(view, opponent, card) / total
                merit = hit + 0.2 * float(view.placed[card % RANKS]) + tie_break(noise, action)
                if merit > best:
                    chosen, best = action, merit
    return chosen if chosen >= 0 else any_legal(mask, noise)
