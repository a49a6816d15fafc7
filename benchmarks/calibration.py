"""How often a match calls two copies of one agent different. A sound method does so about one time in twenty."""

import argparse

from scipy.stats import binomtest

from parlour_agents import match
from parlour_agents.formats.tables import as_markdown

TRIALS = [
    ("gofish", "heuristic", {}, 100),
    ("gofish", "random", {}, 10),
    ("tuxedo", "ppo", {"deals": 1}, 50),
    ("ginpoker", "ppo", {}, 100),
    ("oldmaid", "random", {}, 100),
    ("myshipsails", "ppo", {}, 50),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matches", type=int, default=1000)
    matches, rows = parser.parse_args().matches, [["game", "agent", "deals", "called different", "95% interval"]]
    for game, agent, options, deals in TRIALS:
        results = (match(game, [agent, agent], deals, seed, options) for seed in range(matches))
        wrong = sum(result.comparisons[0].significant for result in results)
        low, high = binomtest(wrong, matches).proportion_ci()
        rules = "".join(f", {name}={value}" for name, value in options.items())
        rows.append([game + rules, agent, str(deals), f"{wrong / matches:.1%}", f"{low:.1%} to {high:.1%}"])
    print(as_markdown(rows))


if __name__ == "__main__":
    main()
