"""A compiled rule of thumb for each game, which plays from its observation alone.

Each is a function `choose(view, mask, luck)`, in a module named as the game's own is.
"""

import functools
import importlib.util
from collections.abc import Callable

import numpy as np

from parlour_agents.base import Agent
from parlour_envs.core.game import Game
from parlour_envs.core.jit import array_of, kernel
from parlour_envs.core.layout import Layout
from parlour_envs.core.records import Bytes, Floats, Ints


@functools.cache
def _compiled(family: str, layout: Layout) -> Callable[..., None]:
    module = importlib.import_module(f"{__name__}.{family}")
    choose, as_view = module.choose, layout.as_view

    def heuristic(observations: Floats, masks: Bytes, luck: Ints, actions: Ints) -> None:
        for row in range(len(actions)):
            actions[row] = choose(as_view(observations[row]), masks[row], luck[row])

    signature = (array_of(np.float32, 2), array_of(np.int8, 2), array_of(np.int64), array_of(np.int64))
    return kernel(heuristic, signature, family, [module.__name__])


class HeuristicAgent(Agent):
    name, version = "heuristic", "heuristic-v0"

    def __init__(self, game: Game, seed: int | None = None) -> None:
        super().__init__(game, seed)
        self._family = game.start.__module__.rpartition(".")[2]
        if importlib.util.find_spec(f"{__name__}.{self._family}") is None:
            raise ValueError(f"{game.title} has no heuristic.")

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator) -> Ints:
        rows, flags = self.as_rows(observations, masks)
        actions = np.empty(len(rows), np.int64)
        _compiled(self._family, self.game.layout)(rows, flags, rng.integers(1 << 61, size=len(rows)), actions)
        return actions
