"""Go Fish: complete any book that is certain, but leave other known cards until your last turn, and then take them.

Taking every known card at once wins only about half of its games against random players: it strips their hands
until they go out by luck.
"""

from parlour_envs.core.cards import RANKS
from parlour_envs.core.heuristics import WORST, tie_break, whole
from parlour_envs.core.jit import rule
from parlour_envs.core.records import Bytes
from parlour_envs.games.gofish.observation import MOST_IN_HAND, View
from parlour_envs.games.gofish.table import ALL_BOOKS


@rule
def chance_of_hit(view: View, opponent: int, rank: int) -> float:
    """The chance that an opponent holds at least one of this rank's cards whose place is unknown."""
    places = whole(view.stock, 52)
    for other in range(len(view.might_be)):
        places += whole(view.might_be[other, rank], MOST_IN_HAND)
    theirs = whole(view.might_be[opponent, rank], MOST_IN_HAND) / max(1, places)
    return 1 - (1 - theirs) ** whole(view.unplaced[rank], 4)


@rule
def choose(view: View, mask: Bytes, noise: int) -> int:
    stock = whole(view.stock, 52)
    lead = whole(view.lead + 1, RANKS) - RANKS
    can_go_out = view.open_ranks == 1
    harvest = can_go_out or view.last_turn > 0 or view.ending[ALL_BOOKS] > 0
    chosen, best = 0, WORST
    for action in range(len(mask)):
        if mask[action]:
            opponent, rank = action // RANKS, action % RANKS
            missing = whole(view.unplaced[rank], 4)
            hit = chance_of_hit(view, opponent, rank)
            held = whole(view.hand[rank], 4)
            shown = whole(view.shown[opponent, rank], 4)
            # A hit is welcome if it brings a book nearer, and unwelcome if it leaves a hand small enough to go out.
            welcome = 2 * (held - 2) - 4 / (1 + whole(view.cards[opponent], MOST_IN_HAND) - max(1, shown))
            if harvest:
                merit = 10.0 if shown else hit
            elif shown:
                merit = welcome + (stock / 5 - lead + 1 if missing == 0 else -3)
            else:
                merit = hit * (welcome + (4 if missing == 1 else -1))
            if merit + tie_break(noise, action) > best:
                chosen = action
                best = merit + tie_break(noise, action)
    return chosen
