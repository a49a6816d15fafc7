"""Compile all that a game and its agents will need, ahead of their first use."""

from parlour_agents.planning.ismcts import compiled_search, why_no_ismcts
from parlour_agents.planning.playouts import compiled_sample_actions
from parlour_agents.policies.compiled_network import compiled_forward
from parlour_envs.core.game import Game
from parlour_envs.engine.drivers import drivers
from parlour_envs.envs.batches import Batch
from parlour_envs.history.observation_options import ObservationOptions
from parlour_envs.seating.batch_runner import compiled_find_deciders


def compile_game(game: Game) -> None:
    """Use each compiled function once, which puts its machine code in the cache on disk."""
    drivers(game).compile_all()
    games = Batch(game, [game.configure({})], 1, observation_options=ObservationOptions(events=1))
    games.reset()
    games.step(games.random_actions())
    games.events()
    compiled_find_deciders()
    compiled_forward()
    compiled_sample_actions()
    if not why_no_ismcts(game):
        compiled_search(drivers(game))
