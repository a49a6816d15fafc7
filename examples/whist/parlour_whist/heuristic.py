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
    """Lead a master card that no opponent is known to be able to trump. Otherwise, lead low from the longest suit."""
    safe = core.set_of(view.masters)
    longest = 0
    for suit in range(core.SUITS):
        if view.voids[LEFT, suit] or view.voids[RIGHT, suit]:
            can_be_trumped = core.set_of(view.outstanding) & trumps and not view.trumps[suit]
            if can_be_trumped:
                safe &= ~core.of_suit(suit)
        if view.lengths[suit] > view.lengths[longest]:
            longest = suit
    if safe:
        return cheapest(safe, trumps)
    return core.lowest(hand & core.of_suit(longest))


def heuristic(view: View, mask: core.Bytes, luck: int) -> int:
    """Second hand plays low, third hand plays high, and nobody wastes a card on a trick that partner has won."""
    hand = core.set_of(view.hand)
    trumps = core.of_suit(core.lowest(core.set_of(view.trumps)))
    if view.leader[YOU]:
        return lead(view, hand, trumps)

    following = hand & core.of_suit(core.lowest(core.set_of(view.led)))
    playable = following if following else hand
    beating = playable & core.set_of(view.beating)
    if not beating or partner_is_safe(view):
        return cheapest(playable, trumps)

    masters = beating & core.set_of(view.masters)
    if view.leader[LEFT] or not following:
        return core.lowest(beating)  # You play last, or you are trumping.
    if masters:
        return core.lowest(masters)
    if view.leader[PARTNER]:
        return core.highest(beating)
    return core.lowest(playable)


@core.rule
def partner_is_safe(view: View) -> bool:
    """Whether partner is winning the trick, and either you play last or no higher card of that suit is outstanding."""
    if not view.winning[PARTNER]:
        return False
    if view.leader[LEFT]:
        return True
    # You play third, so partner's card is the one that was led.
    suit = core.of_suit(core.lowest(core.set_of(view.led)))
    partners_card = core.highest(core.set_of(view.trick) & suit)
    return partners_card > core.highest(core.set_of(view.outstanding) & suit)
