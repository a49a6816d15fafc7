"""The test of significance that matches and leaderboards share."""

import functools
import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from parlour_agents.arena import statistics
from parlour_agents.arena.statistics import Estimate
from parlour_envs.core.records import Doubles

PANEL = None  # in place of a table's name: fixed opponents, who are not being compared


class Comparison(NamedTuple):
    ahead: str
    behind: str
    difference: Estimate
    p_value: float
    significant: bool
    deals_needed: int | None  # if it is not significant: about how many deals would settle it
    over_runs: bool

    def __str__(self) -> str:
        if self.significant:
            return f"{self.ahead} is better than {self.behind}, by {self.difference} a game."
        unsure = f"Cannot yet tell {self.ahead} and {self.behind} apart: the difference is {self.difference}."
        if self.deals_needed is None:
            return f"{unsure} They scored exactly the same, so more deals may not help."
        return (
            f"{unsure} About {self.deals_needed:,} deals would settle it"
            + ", with more runs too" * self.over_runs
            + "."
        )


def judge(
    scores: Mapping[tuple[str, Any], Doubles], runs: Mapping[str, int]
) -> tuple[dict[str, Estimate], list[Comparison]]:
    """Each agent's mean, and each pair's difference, from one bootstrap over deals and runs.

    `scores` are [its runs, their runs, deals] for an agent and a table. A pair is compared on their shared deals.
    """
    rng = np.random.default_rng(1)
    weights: dict[str | None, Doubles] = {name: statistics.run_weights(count, rng) for name, count in runs.items()}
    weights[PANEL] = np.ones((1, statistics.RESAMPLES))
    played = {name: each.shape[-1] for (name, _), each in scores.items()}

    @functools.cache
    def record(name: str, deals: int) -> tuple[float, Doubles]:
        """An agent's mean on its first deals, and that mean in each resample."""
        tables = {field: each[..., :deals] for (own, field), each in scores.items() if own == name}
        mean, resampled = 0.0, np.zeros(statistics.RESAMPLES)
        for field, each in tables.items():
            by_runs = statistics.resampled_means(each.reshape(-1, deals)).reshape(*each.shape[:2], -1)
            mean += float(each.mean()) / len(tables)
            resampled += np.einsum("ar,br,abr->r", weights[name], weights[field], by_runs) / len(tables)
        return mean, resampled

    estimates, gaps = {name: statistics.interval(*record(name, played[name])) for name in runs}, {}
    for a, b in itertools.combinations(sorted(runs, key=lambda name: -estimates[name].mean), 2):
        deals = min(played[a], played[b])
        ahead, behind = record(a, deals), record(b, deals)
        gaps[a, b] = (ahead[0] - behind[0], ahead[1] - behind[1], deals)
    p_values = {pair: statistics.p_value(*gap) for pair, gap in gaps.items()}
    apart, comparisons = statistics.significant(p_values), []
    for (a, b), gap in gaps.items():
        needed = None if (a, b) in apart else statistics.deals_to_settle(*gap)
        difference, several = statistics.interval(*gap[:2]), runs[a] > 1 or runs[b] > 1
        comparisons.append(Comparison(a, b, difference, p_values[a, b], (a, b) in apart, needed, several))
    return estimates, comparisons
