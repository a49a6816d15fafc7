"""A game's own compiled rule of thumb, which plays from its observation alone."""

import numpy as np

from parlour_agents.base import Agent
from parlour_envs.core.game import Game
from parlour_envs.core.records import Bytes, Floats, Ints
from parlour_envs.engine.drivers import drivers
from parlour_envs.errors import InputError


class HeuristicAgent(Agent):
    name, version = "heuristic", "heuristic-v0"

    def __init__(self, game: Game, seed: int | None = None) -> None:
        super().__init__(game, seed)
        if game.heuristic is None:
            raise InputError(f"{game.title} has no heuristic. Try random, or give its Game a `heuristic`.")

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator) -> Ints:
        rows, flags = self.as_rows(observations, masks)
        actions = np.empty(len(rows), np.int64)
        try:
            drivers(self.game).heuristic(rows, flags, rng.integers(1 << 61, size=len(rows)), actions)
        except (IndexError, ArithmeticError):
            raise InputError(
                f"The heuristic of {self.game.title} found no legal move. Are those its own observations and masks?"
            ) from None
        return actions
