"""Tuxedo: weigh what each whole move takes against the best reply that the next player is likely to have.

It keeps no plan between the steps of a turn. Each step searches the moves that are still open.
"""

from parlour_envs.core.cards import has, only, without_lowest
from parlour_envs.core.heuristics import WORST, any_legal, set_of, tie_break, whole
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, lowest, scratch, scratch_floats
from parlour_envs.core.records import Bytes, Ints
from parlour_envs.games.tuxedo.observation import View
from parlour_envs.games.tuxedo.piles import value
from parlour_envs.games.tuxedo.rules import sweep_points
from parlour_envs.games.tuxedo.table import (
    BUILD,
    BUILDING,
    CALL_ORANGE,
    CALLING,
    CAPTURE,
    CAPTURING,
    CARD_WORTH,
    CARDS,
    FINISH,
    LAY,
    ORANGE,
    PICK,
    REDS,
    VALUES,
    YELLOWS,
)

MOST = 96  # groups or captures weighed for one card, which only a very crowded centre exceeds
# A pile is summed up in one integer, with a byte for each of these. Adding two piles adds each count.
WORTH, DEPTH, FIVES, RED, YELLOW, IS_BUILD = range(0, 48, 8)


@rule
def tally(pile: int, what: int) -> int:
    """Read one count, such as WORTH or DEPTH, from a pile's summary."""
    return (pile >> what) & 255


@rule
def as_pile(card: int) -> int:
    """The summary of a pile that holds only this card."""
    colours = has(REDS, card) << RED | has(YELLOWS, card) << YELLOW
    return value(card) << WORTH | 1 << DEPTH | (value(card) == 5) << FIVES | colours


@rule
def list_groups(piles: Ints, tops: int, worth: int, whole_group: bool, groups: Ints) -> int:
    """Fill `groups` with the sets of piles worth exactly this much, and return how many there are."""
    partial = scratch(MOST)
    totals = scratch(MOST)
    kept = 1
    found = 0
    while tops:
        top = lowest(tops)
        tops = without_lowest(tops)
        extends = 1 if tally(piles[top], IS_BUILD) else kept
        for index in range(extends):
            total = totals[index] + tally(piles[top], WORTH)
            if total == worth and found < MOST and (whole_group or not tally(piles[top], IS_BUILD)):
                groups[found] = partial[index] | only(top)
                found = found + 1
            elif total < worth and kept < MOST and not tally(piles[top], IS_BUILD):
                partial[kept] = partial[index] | only(top)
                totals[kept] = total
                kept = kept + 1
    return found


@rule
def add_groups(piles: Ints, tops: int, worth: int, captures: Ints, found: int) -> int:
    """Extend the listed captures by further groups in every way, and return the new number of them."""
    groups = scratch(MOST)
    for group in range(list_groups(piles, tops, worth, True, groups)):
        for index in range(found):
            if captures[index] & groups[group] == 0 and found < MOST:
                captures[found] = captures[index] | groups[group]
                found = found + 1
    return found


@rule
def gain(piles: Ints, tops: int, taken: int, played: int) -> float:
    """What a capture is worth. `played` sums up the played card, as far as it counts."""
    sweep = taken == tops
    haul = 0
    while taken:
        haul = haul + (piles[lowest(taken)] >> DEPTH << DEPTH)
        taken = without_lowest(taken)
    points = sweep_points(tally(haul, DEPTH)) if sweep else 0
    haul += played
    points += 5 * tally(haul, FIVES) + ORANGE * (tally(haul, RED) > 0 and tally(haul, YELLOW) > 0)
    return points + CARD_WORTH * tally(haul, DEPTH)


@rule
def best_gain(piles: Ints, tops: int, worth: int) -> float:
    """The most that a card of this worth could gain by a capture."""
    captures = scratch(MOST)
    best = 0.0
    for index in range(1, add_groups(piles, tops, worth, captures, 1)):
        best = max(best, gain(piles, tops, captures[index], 1 << DEPTH | (worth == 5) << FIVES))
    return best


@rule
def danger(view: View, piles: Ints, tops: int) -> float:
    """What the next player can be expected to capture, if each unseen card is as likely to be theirs."""
    gains = scratch_floats(VALUES)
    unseen = 0
    for index in range(VALUES):
        unseen += whole(view.unseen[index], 4)
        if view.unseen[index] and tops:
            gains[index] = best_gain(piles, tops, index + 1)
    cards = whole(view.cards[1], 4) or min(4, unseen // whole(view.players, 6))
    expected = 0.0
    lacks_better = 1.0
    while True:
        best = 0
        for index in range(VALUES):
            best = index if gains[index] > gains[best] else best
        if gains[best] == 0:
            return expected
        lacks = 1.0
        for _ in range(0 if view.denied[0, best] else whole(view.unseen[best], 4)):
            lacks *= max(0, unseen - cards) / unseen
            unseen -= 1
        lacks = 0.0 if view.promised[0, best] else lacks
        expected += lacks_better * (1 - lacks) * gains[best]
        lacks_better = lacks_better * lacks
        gains[best] = 0


@rule
def best_capture(view: View, piles: Ints, tops: int, card: int, picked: int, need: int) -> tuple[float, int]:
    """The merit and the piles of the best capture that goes on from those picked so far."""
    captures = scratch(MOST)
    found = 1
    if need:
        found = list_groups(piles, tops & ~picked, need, False, captures)
    played = as_pile(card) & (-1 if view.orange_counts_played else (1 << RED) - 1)
    best, chosen = WORST, 0
    for index in range(add_groups(piles, tops & ~picked, value(card), captures, found)):
        taken = captures[index] | picked
        if taken:
            merit = gain(piles, tops, taken, played) - danger(view, piles, tops & ~taken)
            if merit > best:
                best, chosen = merit, taken
    return best, chosen


@rule
def best_addition(view: View, piles: Ints, tops: int, card: int, builds: bool) -> tuple[float, int]:
    """The merit of laying the card down, or of its best build, and the pile to build on."""
    others = set_of(view.hand) & ~only(card)
    best = WORST
    chosen = 0
    held = 0
    while others:
        held = held | only(value(lowest(others)))
        others = without_lowest(others)
    choices = tops if builds else only(card)
    while choices:
        top = lowest(choices)
        choices = without_lowest(choices)
        piles[card] = (as_pile(card) + piles[top]) | 1 << IS_BUILD if builds else as_pile(card)
        if not builds or has(held, tally(piles[card], WORTH)):
            merit = -danger(view, piles, tops & ~only(top) | only(card))
            if builds:  # there is a fair chance that it is still there to take next turn
                merit += 0.3 * gain(piles, 0, only(card), 1 << DEPTH)
            if merit > best:
                best, chosen = merit, top
    return best, chosen


@rule
def choose(view: View, mask: Bytes, noise: int) -> int:
    if view.phase[CALLING]:
        return CALL_ORANGE
    piles = scratch(CARDS)
    tops = set_of(view.loose) | set_of(view.build)
    for top in range(CARDS):
        if has(tops, top):
            piles[top] = whole(view.worth[top], VALUES) << WORTH | whole(view.depth[top], VALUES) << DEPTH
            piles[top] |= whole(view.fives[top], 2) << FIVES | whole(view.build[top], 1) << IS_BUILD
            piles[top] |= whole(view.red[top], 1) << RED | whole(view.yellow[top], 1) << YELLOW
    playing = set_of(view.playing)
    picked = set_of(view.picked)
    need = set_of(view.need)
    chosen, best = any_legal(mask, noise), WORST
    for action in range(CARDS * PICK):
        row, card = action // CARDS, action % CARDS
        under_way = has(playing, card) and row != LAY and view.phase[BUILDING if row == BUILD else CAPTURING] > 0
        if not (mask[action] or under_way):
            continue
        if row == CAPTURE:
            merit, taken = best_capture(view, piles, tops, card, picked, lowest(need) + 1 if need else 0)
        else:
            merit, top = best_addition(view, piles, tops, card, row == BUILD)
            taken = only(top)
        if under_way:
            return next_pick(piles, mask, taken & ~picked, lowest(need) + 1 if need else value(card), chosen)
        if merit + tie_break(noise, action) > best:
            chosen = action
            best = merit + tie_break(noise, action)
    return chosen


@rule
def next_pick(piles: Ints, mask: Bytes, wanted: int, need: int, fallback: int) -> int:
    """One of the wanted piles, from a group of them that makes up `need`."""
    if wanted == 0:
        return FINISH if mask[FINISH] else fallback
    groups = scratch(MOST)
    if count(wanted) > 1 and list_groups(piles, wanted, need, True, groups):
        wanted = groups[0]
    while wanted:
        if mask[CARDS * PICK + lowest(wanted)]:
            return CARDS * PICK + lowest(wanted)
        wanted = without_lowest(wanted)
    return fallback
