"""How often does a match call equals different, or find a true gap? Writes docs/rankings.md's results.

Each row plays one long match and cuts it into short ones, which share no deal. It takes about three minutes.
"""

import itertools
from collections.abc import Iterable

import numpy as np
from scipy.stats import binomtest
from timing import machine, write_results

from parlour_agents import match
from parlour_agents.evaluation.comparisons import Tables, judge
from parlour_agents.formats.tables import as_markdown

MATCHES, RUNS = 1000, (1, 2, 3, 5)
COPIES = [
    ("gofish", "heuristic", {}, 100),
    ("gofish", "random", {}, 10),
    ("tuxedo", "ppo", {"deals": 1}, 20),
    ("ginpoker", "ppo", {}, 30),
    ("oldmaid", "random", {}, 100),
    ("myshipsails", "ppo", {}, 20),
]


def share(matches: Iterable[Tables]) -> str:
    verdicts = [judge(each)[1][0].significant for each in matches]
    low, high = binomtest(sum(verdicts), len(verdicts)).proportion_ci()
    return f"{np.mean(verdicts):.1%} ({low:.1%} to {high:.1%})"


def cut(scores: Tables, deals: int, runs: int = 1) -> Iterable[Tables]:
    for first in range(0, MATCHES * deals, deals):
        yield {pair: each[:runs, :runs, first : first + deals] for pair, each in scores.items()}


def played(other: str, deals: int) -> list[str]:
    sides = {"A": ["heuristic"] * RUNS[-1], "B": [other] * RUNS[-1]}
    scores = match("gofish", sides, MATCHES * deals, options={"num_players": 2}).scores
    return [share(cut(scores, deals, runs)) for runs in RUNS]


def simulated(gap: float, spread: float, runs: int, rng: np.random.Generator, deals: int = 100) -> Iterable[Tables]:
    """A deal's luck has a variance of a ninth, and half of that is the same for every run."""
    for _ in range(2 * MATCHES):
        strengths, luck = rng.normal(0, spread, (2, runs)), rng.normal(0, 18**-0.5, (1 + runs * runs, deals))
        scores = gap + (strengths[0][:, None] - strengths[1])[..., None] + (luck[0] + luck[1:]).reshape(runs, runs, -1)
        yield {("A", "B"): scores, ("B", "A"): -scores.swapaxes(0, 1)}


if __name__ == "__main__":
    copies = [["two copies of one agent", "deals", "called different"]]
    for game, agent, options, deals in COPIES:
        rules = "".join(f", {name}={value}" for name, value in options.items())
        scores = match(game, [agent, agent], MATCHES * deals, options=options).scores
        copies.append([f"{agent} in {game}{rules}", str(deals), share(cut(scores, deals))])
    methods = [["called different, with this many runs a side", *map(str, RUNS)]]
    methods.append(["no gap: heuristic and heuristic, 20 deals of two-player Go Fish", *played("heuristic", 20)])
    methods.append(["a gap: heuristic and random, the same", *played("random", 20)])
    rng = np.random.default_rng(0)
    for gap, spread in itertools.chain(((0, each) for each in (0, 0.03, 0.06, 0.3)), [(0.1, 0)]):
        title = f"{f'a gap of {gap}' if gap else 'no gap'}: simulated, and runs differ by {spread}"
        methods.append([title, *(share(simulated(gap, spread, n, rng)) if n > 1 or not spread else "" for n in RUNS)])
    write_results("rankings.md", __file__, f"\n{as_markdown(copies)}\n{as_markdown(methods)}\n{machine('scipy')}\n")
