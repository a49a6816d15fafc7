"""My Ship Sails: keep your longest suit, but give it up when none of it has come for too long."""

from parlour_envs.core.cards import SUITS
from parlour_envs.core.heuristics import WORST, tie_break, whole
from parlour_envs.core.jit import rule
from parlour_envs.core.records import Bytes
from parlour_envs.games.myshipsails.observation import PATIENCE, View
from parlour_envs.games.myshipsails.table import HAND, MOST_PLAYERS


@rule
def choose(view: View, mask: Bytes, noise: int) -> int:
    chosen, best = 0, WORST
    for suit in range(SUITS):
        held = whole(view.suits[suit], HAND)
        # The longer the suit, the longer the wait, so that of two hoarders the weaker gives way.
        stalled = whole(view.waited[suit], PATIENCE) >= min(PATIENCE, whole(view.players, MOST_PLAYERS) + 2 * held)
        in_time = whole(view.ticks_left, 50) > 2 * HAND
        merit = (0 if stalled and in_time else -held) - float(view.inflow[suit]) + tie_break(noise, suit)
        if mask[suit] and merit > best:
            chosen, best = suit, merit
    return chosen
