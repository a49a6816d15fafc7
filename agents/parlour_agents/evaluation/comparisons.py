"""The test of significance that matches and leaderboards share."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from parlour_agents.evaluation.statistics import MOST_RUNS, Estimate, Term, holm_levels, measure
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Doubles

Tables = Mapping[tuple[str, Any], Doubles]  # for an agent and a table: [its runs, their runs, deals]


class Comparison(NamedTuple):
    """The difference's interval allows for the number of pairs, so it leaves out zero just when that is significant."""

    ahead: str
    behind: str
    difference: Estimate
    p_value: float
    significant: bool
    deals_needed: int | None  # if it is not significant: about how many deals would settle it
    over_runs: bool
    runs_needed: int | None = None  # and how many runs a side, if those are lacking

    def __str__(self) -> str:
        if self.significant:
            return f"{self.ahead} is better than {self.behind}, by {self.difference} a game."
        unsure = f"Cannot yet tell {self.ahead} and {self.behind} apart: the difference is {self.difference}."
        if self.deals_needed is None:
            return f"{unsure} They scored exactly the same, so more deals may not help."
        if self.runs_needed is None:
            return f"{unsure} About {self.deals_needed:,} deals would settle it."
        runs = f"{'over' if self.runs_needed == MOST_RUNS else 'about'} {self.runs_needed:,} runs a side"
        return f"{unsure} Their runs differ too much: it would take {runs}, on {self.deals_needed:,} deals."


def payoff_range(rules: BaseOptions, scores: Tables) -> tuple[float, float]:
    """Payoffs sum to zero. A user's game may have left its worst one at the default."""
    worst = min(rules.worst_payoff(), *(float(each.min()) for each in scores.values()))
    return worst, max(-worst * (rules.num_players - 1), *(float(each.max()) for each in scores.values()))


def judge(
    scores: Tables, bounds: tuple[float, float] = (-math.inf, math.inf)
) -> tuple[dict[str, Estimate], list[Comparison]]:
    """Each agent's mean over its tables, and each pair's difference, which is paired on the deals that they share."""

    def terms(name: str, sign: int) -> list[Term]:
        own = {pair: each for pair, each in scores.items() if pair[0] == name}
        return [Term(sign / len(own), each, pair) for pair, each in own.items()]

    runs, reach = {name: len(each) for (name, _), each in scores.items()}, bounds[1] - bounds[0]
    estimates = {name: measure(terms(name, 1)).interval().within(*bounds) for name in runs}
    pairs = itertools.combinations(sorted(runs, key=lambda name: -estimates[name].mean), 2)
    gaps = {(a, b): measure(terms(a, 1) + terms(b, -1)) for a, b in pairs}
    p_values = {pair: gap.p_value() for pair, gap in gaps.items()}
    levels, comparisons = holm_levels(p_values), []
    for (a, b), gap in gaps.items():
        is_apart, difference = p_values[a, b] < levels[a, b], gap.interval(levels[a, b]).within(-reach, reach)
        deals, more_runs = (None, None) if is_apart else gap.to_settle()
        several = runs[a] > 1 or runs[b] > 1
        comparisons.append(Comparison(a, b, difference, p_values[a, b], is_apart, deals, several, more_runs))
    return estimates, comparisons
