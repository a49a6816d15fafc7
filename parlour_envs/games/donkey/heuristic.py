"""Donkey, Pig and Spoons: collect your longest rank, watch when in doubt, and claim when fairly sure."""

from parlour_envs.core.cards import CARDS, RANKS
from parlour_envs.core.heuristics import WORST, fraction
from parlour_envs.core.jit import rule
from parlour_envs.core.records import Bytes
from parlour_envs.games.donkey.observation import View
from parlour_envs.games.donkey.table import CLAIM, WATCH

DOUBT, CONVICTION = 0.4, 0.9  # thresholds on the chance that someone has claimed
CARDS_PER_TICK = 6  # a set takes about one tick for this many cards in the game


@rule
def choose(view: View, mask: Bytes, noise: int) -> int:
    if not mask[CLAIM]:
        return WATCH
    # With one rival a claim ends the deal at once, so every cue is a false alarm.
    suspicion = float(view.suspicion) if view.rivals < 1 else 0.0
    # Once there has been time to collect a set, one cue is enough.
    ripe = 10 * float(view.tick) / (1 - float(view.tick)) >= 2 * CARDS * float(view.pack) / CARDS_PER_TICK
    if view.longest[3] or (view.cues[0] and suspicion > (DOUBT if ripe else CONVICTION)):
        return CLAIM
    if view.cues[0] and suspicion > DOUBT:
        return WATCH
    chosen, best = WATCH, WORST
    for rank in range(RANKS):
        merit = -float(view.hand[rank]) + 0.01 * fraction(noise, rank)
        if mask[rank] and merit > best:
            chosen, best = rank, merit
    return chosen
