"""The agent that plays a game's own heuristic: a compiled rule of thumb that uses only the observation."""

import numpy as np

from parlour_agents.base import Agent
from parlour_envs.core.game import Game
from parlour_envs.core.records import Bytes, Floats, Ints
from parlour_envs.engine.drivers import drivers
from parlour_envs.errors import InputError


class HeuristicAgent(Agent):
    name = "heuristic"
    version = "heuristic-v0"

    def __init__(self, game: Game, seed: int | None = None) -> None:
        super().__init__(game, seed)
        if game.heuristic is None:
            raise InputError(f"{game.title} has no heuristic. Try random, or give its Game a `heuristic`.")

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator) -> Ints:
        observations, masks = self.as_rows(observations, masks)
        return heuristic_actions(self.game, observations, masks, rng.integers(1 << 61, size=len(observations)))


def heuristic_actions(game: Game, observations: Floats, masks: Bytes, seeds: Ints) -> Ints:
    """Choose each row's action with its own seed. The arrays must be as `Agent.as_rows` returns them."""
    actions = np.empty(len(observations), np.int64)
    try:
        drivers(game).heuristic(observations, masks, seeds, actions)
    except (IndexError, ArithmeticError):
        raise InputError(
            f"The heuristic of {game.title} found no legal move. "
            "Check that the observations and masks come from that game."
        ) from None
    return actions
