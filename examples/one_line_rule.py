"""A one-line rule for Donkey and Pig, which a good leaderboard must tell from a strong agent.

parlour leaderboard --game donkey --agent one-line=examples.one_line_rule:Rule
"""

import numpy as np

import parlour_envs
from parlour_envs.core.records import Bytes, Floats, Ints

WATCH, CLAIM = 13, 14


class Rule:
    """Always watch. Claim with a set, or when suspicion is over 0.7."""

    version = "1"

    def __init__(self, game: str) -> None:
        if game not in ("donkey", "pig"):
            raise ValueError("This rule is for Donkey and Pig.")
        self.layout = parlour_envs.find_game(game).layout

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator) -> Ints:
        seen = self.layout.split(observations)
        return np.where((seen["longest"][:, 3] > 0) | (seen["suspicion"] > 0.7), CLAIM, WATCH)
