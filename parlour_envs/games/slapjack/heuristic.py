"""Slap Jack and Snap: claim on a glimpse when enough cards are at stake to be worth the risk of a fine."""

from parlour_envs.core.cards import CARDS, RANKS
from parlour_envs.core.heuristics import whole
from parlour_envs.core.jit import rule
from parlour_envs.core.records import Bytes
from parlour_envs.games.slapjack.observation import View
from parlour_envs.games.slapjack.table import CLAIM, MOST_TICKS, WAIT


@rule
def choose(view: View, mask: Bytes, noise: int) -> int:
    wrong = prize = 0.0
    for rank in range(RANKS):
        # Like a person, it counts no cards: any rank that is still to come is as likely as another.
        weight = 1.0 if view.expected[rank] > 0 else 0.0
        for tick in range(MOST_TICKS):
            clarity = float(view.clarity[tick])
            weight *= clarity * float(view.glimpses[tick, rank]) + (1 - clarity) / RANKS
            if view.tick[tick]:
                break
        stake = whole(view.stakes[rank], CARDS)
        wrong = wrong + weight * (stake == 0)
        prize = prize + weight * stake
    if not view.last_tick:  # by waiting, it would still have its share of the chances
        prize *= 1 / (1 + float(view.rivals))
    fine = 10 if view.empty_handed else whole(view.fine, 7)
    return CLAIM if mask[CLAIM] and prize > wrong * fine else WAIT
