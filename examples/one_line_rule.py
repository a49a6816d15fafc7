"""A very simple agent for Donkey and Pig. A good leaderboard must be able to tell it from a strong agent.

To enter it, run this in the root of the repository:

    parlour leaderboard --game donkey --agent one-line=examples.one_line_rule:Rule
"""

import numpy as np

import parlour_envs
from parlour_envs.core import Bytes, Floats, Ints

WATCH, CLAIM = 13, 14


class Rule:
    """Always watches. It claims when it holds four of a rank, or when another player has probably claimed."""

    version = "1"

    def __init__(self, game: str) -> None:
        if game not in ("donkey", "pig"):
            raise parlour_envs.InputError("This rule is for Donkey and Pig.")
        self.layout = parlour_envs.find_game(game).layout

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator) -> Ints:
        seen = self.layout.split(observations)
        has_four_of_a_rank = seen["longest"][:, 3] > 0
        return np.where(has_four_of_a_rank | (seen["suspicion"] > 0.7), CLAIM, WATCH)
