"""Measure how often a match calls equal agents different, and how often it detects a true difference.

Each figure comes from one long match that is cut into many short matches, which share no deals. The script takes
about three minutes, and writes the tables in docs/results/statistics.md.
"""

from collections.abc import Iterable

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
SIMULATIONS = [(0, 0), (0, 0.03), (0, 0.06), (0, 0.3), (0.1, 0)]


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


def simulated_matches(gap: float, spread: float, runs: int, rng: np.random.Generator) -> Iterable[Tables]:
    """Matches of random numbers. A deal's luck has a variance of 1/9, and all the runs share half of that luck."""
    for _ in range(2 * MATCHES):
        strengths = rng.normal(0, spread, (2, runs))
        luck = rng.normal(0, 18**-0.5, (1 + runs * runs, SIMULATED_DEALS))
        true_gaps = gap + (strengths[0][:, None] - strengths[1])
        scores = true_gaps[..., None] + (luck[0] + luck[1:]).reshape(runs, runs, -1)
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
                row.append(share_called_different(simulated_matches(gap, spread, runs, rng)))
        rows.append(row)
    return as_markdown(rows)


if __name__ == "__main__":
    write_results("statistics.md", {"copies": copies_table(), "methods": methods_table(), "machine": machine("scipy")})
