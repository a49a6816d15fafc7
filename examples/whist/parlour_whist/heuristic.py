"""A hand-written player, who follows the advice that a beginner is given."""

from parlour_envs import core

from .observation import View

YOU, LEFT, PARTNER, RIGHT = range(4)


@core.rule
def cheapest(cards: int, trumps: int) -> int:
    """The card of the lowest rank. It is a trump only if all the cards are trumps."""
    plain = cards & ~trumps
    choices = plain if plain else cards
    lowest_rank = core.lowest(core.ranks_in(choices))
    return core.lowest(choices & core.of_rank(lowest_rank))


@core.rule
def lead(view: View, hand: int, trumps: int) -> int:
    """Lead a master, unless an opponent's void shows that it may be trumped. Or else lead low from the longest suit."""
    safe = core.set_of(view.masters)
    trumps_are_out = (core.set_of(view.outstanding) & trumps) != 0
    longest = 0
    for suit in range(core.SUITS):
        opponent_is_void = view.voids[LEFT, suit] > 0 or view.voids[RIGHT, suit] > 0
        if opponent_is_void and trumps_are_out and not view.trumps[suit]:
            safe &= ~core.of_suit(suit)
        if view.lengths[suit] > view.lengths[longest]:
            longest = suit
    if safe:
        return cheapest(safe, trumps)
    return core.lowest(hand & core.of_suit(longest))


def heuristic(view: View, mask: core.Bytes, luck: int) -> int:
    """Try to win the trick, unless partner has won it. A master is the highest card that is left in its suit."""
    hand = core.set_of(view.hand)
    trumps = core.of_suit(core.lowest(core.set_of(view.trumps)))
    if view.leader[YOU]:
        return lead(view, hand, trumps)

    following = hand & core.of_suit(core.lowest(core.set_of(view.led)))
    playable = following if following else hand
    beating = playable & core.set_of(view.beating)
    plays_last = view.leader[LEFT] > 0
    partner_is_safe = view.winning[PARTNER] > 0 and (plays_last or view.above_best == 0)
    if not beating or partner_is_safe:
        return cheapest(playable, trumps)

    masters = beating & core.set_of(view.masters)
    if plays_last or not following:
        return core.lowest(beating)
    if masters:
        return core.lowest(masters)
    if view.leader[PARTNER]:
        return core.highest(beating)  # Third hand plays high.
    return core.lowest(playable)  # Second hand plays low.
