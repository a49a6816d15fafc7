"""Policy-space response oracles (PSRO) in Kuhn poker or Leduc poker, with exact best responses.

    pip install ./examples/poker
    python examples/psro.py --game kuhn --rounds 10

Each round adds to a population the best response to the present mixture. Matches then fill in the table of payoffs
between the members, and the next mixture is an equilibrium of that table.
"""

import argparse

import numpy as np
from scipy.optimize import linprog

import parlour_agents
from parlour_poker.kuhn import KUHN
from parlour_poker.leduc import LEDUC

GAMES = {"kuhn": KUHN, "leduc": LEDUC}


def equilibrium(payoffs: np.ndarray) -> np.ndarray:
    """Find weights that lose to no member. The game is symmetric, since every agent plays from both seats."""
    size = len(payoffs)
    solution = linprog(np.zeros(size), A_ub=-payoffs.T, b_ub=np.zeros(size), A_eq=np.ones((1, size)), b_eq=[1])
    return solution.x.clip(min=0)


def main(game: str, rounds: int, deals: int) -> list[float]:
    population = [parlour_agents.load("random", GAMES[game])]
    payoffs = np.zeros((1, 1))  # What the row's member wins from the column's member.
    figures = []
    for _ in range(rounds):
        mixture = parlour_agents.mixture(dict(zip(population, equilibrium(payoffs), strict=True)))
        result = parlour_agents.exploitability(GAMES[game], mixture)
        figures.append(float(result))
        print(f"population of {len(population)}: exploitability {result.in_words()}")

        newcomer = result.best_response
        payoffs = np.pad(payoffs, (0, 1))
        for column, member in enumerate(population):
            played = parlour_agents.match(GAMES[game], {"new": newcomer, "old": member}, deals=deals)
            payoffs[-1, column] = played.payoffs["new"].mean
            payoffs[column, -1] = -played.payoffs["new"].mean
        population.append(newcomer)
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--game", choices=GAMES, default="kuhn", help="the game (default: kuhn)")
    parser.add_argument("--rounds", type=int, default=10, help="the number of rounds (default: 10)")
    parser.add_argument("--deals", type=int, default=5000, help="the deals in each match (default: 5000)")
    main(**vars(parser.parse_args()))
