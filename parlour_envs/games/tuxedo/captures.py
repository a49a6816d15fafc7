"""Tuxedo: list what each value could capture from the centre, and find the capture that gains most.

A *list* here is one row of a flat array, with a row for each value from 0 to 14. A row starts with its length, and then
holds sets of cards. A crowded centre allows more captures than a row can hold, and the later ones are then left out.
"""

from parlour_envs.core.cards import only, without_lowest
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, lowest
from parlour_envs.core.records import Ints
from parlour_envs.games.tuxedo.piles import cards_under, value
from parlour_envs.games.tuxedo.rules import is_orange, sweep_points
from parlour_envs.games.tuxedo.table import CARD_WORTH, FIVES, ORANGE, VALUES, Table

ROW = 16
LISTS = ROW * (VALUES + 1)  # The length of an array of lists.


@rule
def places(lists: Ints, worth: int) -> range:
    """The indices of the sets that are in this value's list now."""
    return range(ROW * worth + 1, ROW * worth + 1 + lists[ROW * worth])


@rule
def can_capture(captures: Ints, worth: int) -> bool:
    return captures[ROW * worth] > 1


@rule
def append(lists: Ints, worth: int, cards: int) -> None:
    if lists[ROW * worth] < ROW - 1:
        lists[ROW * worth] += 1
        lists[ROW * worth + lists[ROW * worth]] = cards


@rule
def list_groups(loose: int, groups: Ints) -> None:
    """For each total, list the sets of these cards that add up to it."""
    append(groups, 0, 0)
    while loose:
        card = lowest(loose)
        loose = without_lowest(loose)
        for total in range(VALUES - value(card), -1, -1):
            for place in places(groups, total):
                append(groups, total + value(card), groups[place] | only(card))


@rule
def add_group(captures: Ints, worth: int, group: int) -> None:
    for place in places(captures, worth):
        if not captures[place] & group:
            append(captures, worth, captures[place] | group)


@rule
def list_captures(table: Table, groups: Ints, captures: Ints) -> None:
    """For each value, list the sets of cards that it could take. Each list starts with the empty set."""
    for worth in range(1, VALUES + 1):
        append(captures, worth, 0)
    builds = table.builds
    while builds:
        add_group(captures, int(table.totals[lowest(builds)]), cards_under(table, only(lowest(builds))))
        builds = without_lowest(builds)
    for worth in range(1, VALUES + 1):
        for place in places(groups, worth):
            add_group(captures, worth, groups[place])


@rule
def gain_of(taken: int, worth: int, centre: int) -> float:
    """The points for taking these cards from the centre, with a share of the points for most cards."""
    points = ORANGE * is_orange(taken) + 5 * (count(taken & FIVES) + (worth == 5))
    points += sweep_points(count(taken)) * (taken == centre)
    return points + CARD_WORTH * (count(taken) + 1)


@rule
def best_capture(captures: Ints, worth: int, centre: int) -> tuple[float, int]:
    """The greatest gain for this value, and the cards that it takes, if only the cards `centre` are left."""
    best = 0.0
    best_taken = 0
    for place in places(captures, worth):
        taken = captures[place]
        gain = gain_of(taken, worth, centre) if taken and not taken & ~centre else 0.0
        if gain > best:
            best = gain
            best_taken = taken
    return best, best_taken


@rule
def best_with_laid_card(groups: Ints, captures: Ints, worth: int, centre: int, laid: int) -> float:
    """The greatest gain for this value from a capture that includes a card which is first laid in the centre."""
    best = 0.0
    if worth >= value(laid):
        for group_place in places(groups, worth - value(laid)):
            group = groups[group_place] | only(laid)
            for place in places(captures, worth):
                if not captures[place] & group:
                    best = max(best, gain_of(captures[place] | group, worth, centre | only(laid)))
    return best
