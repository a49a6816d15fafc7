"""Measure how often a match calls equal agents different, and how often it detects a true difference.

Each figure comes from one long match that is cut into many short matches, which share no deals. The script takes
about five minutes, and writes the tables in docs/results/statistics.md.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.stats import binomtest
from timing import machine, write_results

from parlour_agents import match
from parlour_agents.evaluation.comparisons import Tables, compare_agents
from parlour_agents.formats.tables import as_markdown

MATCHES = 1000
RUNS = (1, 2, 3, 5)
# Matches between two copies of one agent: the game, the agent, the options and the number of deals.
COPIES = [
    ("gofish", "heuristic", {}, 100),
    ("gofish", "random", {}, 10),
    ("tuxedo", "ppo", {"deals": 1}, 20),
    ("ginpoker", "ppo", {}, 30),
    ("oldmaid", "random", {}, 100),
    ("myshipsails", "ppo", {}, 20),
]
PLAYED_DEALS = 20
SIMULATED_DEALS = 100
# Simulated matches: the true difference between the methods, and the standard deviation of a method's runs.
SIMULATIONS = [(0, 0), (0, 0.03), (0, 0.06), (0, 0.3), (0.1, 0), (0.3, 0.03)]
# Simulated matches between equal methods that are unlike: each method's number of runs, and the spread of its runs.
UNEQUAL_RUNS = [(2, 1), (3, 1), (5, 1), (2, 2), (3, 3), (2, 10)]
UNEQUAL_SPREADS = [(0.05, 0), (0.15, 0), (0.5, 0), (0.5, 0.15)]
Pair = tuple[Any, Any]  # one value for each of two methods


def share_called_different(matches: Iterable[Tables]) -> str:
    """The share of these matches that find a significant difference, with its 95% interval."""
    verdicts = []
    for scores in matches:
        _, (comparison,) = compare_agents(scores)
        verdicts.append(comparison.significant)
    low, high = binomtest(sum(verdicts), len(verdicts)).proportion_ci()
    return f"{np.mean(verdicts):.1%} ({low:.1%} to {high:.1%})"


def short_matches(scores: Tables, deals: int, runs: int = 1) -> Iterable[Tables]:
    """Cut a long match into matches of this many deals, with this many runs of each method."""
    for first in range(0, MATCHES * deals, deals):
        yield {pair: each[:runs, :runs, first : first + deals] for pair, each in scores.items()}


def simulated_matches(gap: float, spreads: Pair, runs: Pair, rng: np.random.Generator) -> Iterable[Tables]:
    """Matches of random numbers. A deal's luck has a variance of 1/9, and all the runs share half of that luck."""
    for _ in range(2 * MATCHES):
        first, second = map(rng.normal, (0, 0), spreads, runs)
        shared_luck = rng.normal(0, 18**-0.5, SIMULATED_DEALS)
        own_luck = rng.normal(0, 18**-0.5, (*runs, SIMULATED_DEALS))
        true_gaps = gap + (first[:, None] - second)
        scores = true_gaps[..., None] + shared_luck + own_luck
        yield {("A", "B"): scores, ("B", "A"): -scores.swapaxes(0, 1)}


def copies_table() -> str:
    rows = [["Two copies of", "Deals", "Called different"]]
    for game, agent, options, deals in COPIES:
        rules = "".join(f", {name}={value}" for name, value in options.items())
        scores = match(game, [agent, agent], MATCHES * deals, options=options).scores
        rows.append([f"{agent} in {game}{rules}", str(deals), share_called_different(short_matches(scores, deals))])
    return as_markdown(rows)


def methods_table() -> str:
    rows = [["Methods", *("1 run" if runs == 1 else f"{runs} runs" for runs in RUNS)]]
    for other in ("heuristic", "random"):
        methods = {"A": ["heuristic"] * max(RUNS), "B": [other] * max(RUNS)}
        scores = match("gofish", methods, MATCHES * PLAYED_DEALS, options={"num_players": 2}).scores
        shares = [share_called_different(short_matches(scores, PLAYED_DEALS, runs)) for runs in RUNS]
        rows.append([f"heuristic and {other}", *shares])
    rng = np.random.default_rng(0)
    for gap, spread in SIMULATIONS:
        row = [f"simulated: gap {gap}, spread {spread}"]
        for runs in RUNS:
            if runs == 1 and spread:
                row.append("")  # One run cannot show how much runs differ.
            else:
                row.append(share_called_different(simulated_matches(gap, (spread, spread), (runs, runs), rng)))
        rows.append(row)
    return as_markdown(rows)


def unequal_table() -> str:
    rows = [["Runs", *(f"Spreads {first} and {second}" for first, second in UNEQUAL_SPREADS)]]
    rng = np.random.default_rng(1)
    for runs in UNEQUAL_RUNS:
        row = [f"{runs[0]} and {runs[1]}"]
        for spreads in UNEQUAL_SPREADS:
            if runs[1] == 1 and spreads[1]:
                row.append("")
            else:
                row.append(share_called_different(simulated_matches(0, spreads, runs, rng)))
        rows.append(row)
    return as_markdown(rows)


if __name__ == "__main__":
    tables = {"copies": copies_table(), "methods": methods_table(), "unequal": unequal_table()}
    write_results("statistics.md", tables | {"machine": machine("scipy")})
