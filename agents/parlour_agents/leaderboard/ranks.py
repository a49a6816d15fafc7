"""Ranks, and the words for them. Both come from one set of comparisons, so they cannot disagree."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from parlour_agents.evaluation.comparisons import Comparison
from parlour_envs.core.scene import listed

BEHIND, TIED, FEW_DEALS, FEW_RUNS = "behind", "tied with", "too few deals to tell from", "too few runs to tell from"


class Place(NamedTuple):
    rank: int
    shared: bool
    gap: Comparison | None  # to a row above, which explains the rank
    verdict: str


def places(order: Sequence[str], comparisons: Sequence[Comparison], partial: set[str]) -> dict[str, Place]:
    """Going down in order of score, a row shares the rank above if it cannot be told from any row that has it.

    The `partial` ones played only some of the deals. That must not lift them, so they join a rank only if all tie.
    """
    pairs = {(each.ahead, each.behind): each for each in comparisons}
    all_tie = not any(each.significant for each in comparisons)
    groups: list[list[str]] = []
    gaps: dict[str, Comparison | None] = {}
    for name in order:
        above = [pairs[other, name] for other in groups[-1]] if groups else []
        apart = [each for each in above if each.significant]
        gaps[name] = apart[-1] if apart else above[0] if above else None
        if above and not apart and (all_tie or name not in partial):
            groups[-1].append(name)
        else:
            groups.append([name])

    def verdict(gap: Comparison | None) -> str:
        if gap is None or gap.significant:
            return BEHIND if gap else ""
        return FEW_DEALS if partial & {gap.ahead, gap.behind} else FEW_RUNS if gap.runs_needed else TIED

    return {
        name: Place(order.index(group[0]) + 1, len(group) > 1, gaps[name], verdict(gaps[name]))
        for group in groups
        for name in group
    }


def conclusion(found: Mapping[str, Place], comparisons: Sequence[Comparison]) -> str:
    """In one sentence."""
    names, leaders = list(found), [name for name, place in found.items() if place.rank == 1]
    if len(names) < 2:
        return "There is nobody to compare."
    if len(leaders) == len(names):
        return f"All {len(names)} agents tie: the deals played cannot tell any two apart."
    if leaders[1:]:
        verdicts = {found[name].verdict for name in leaders}
        lack = ", on too few deals" if FEW_DEALS in verdicts else ", on too few runs" * (FEW_RUNS in verdicts)
        return f"{listed(leaders)} share the lead, and cannot be told apart{lack}."
    gaps = [each for each in comparisons if each.ahead == names[0]]
    if unsure := [each.behind for each in gaps if not each.significant]:
        return f"{names[0]} has the best score, but there is too little play to tell it from {listed(unsure)}."
    return f"{names[0]} is best, ahead of {names[1]} by {gaps[0].difference} a game."
