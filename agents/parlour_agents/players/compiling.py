"""Compile all that a game and its agents will need, ahead of their first use."""

from parlour_agents.arena.seating import compiled_triage
from parlour_agents.players.ismcts import compiled_search, why_no_search
from parlour_agents.players.network import compiled_forward
from parlour_envs import batch
from parlour_envs.core.game import Game
from parlour_envs.engine.drivers import drivers
from parlour_envs.engine.narrator import narrator
from parlour_envs.history.arrays import kernels as history_kernels


def compile_game(game: Game) -> None:
    drivers(game).compile_all()
    batch(game, 1).reset()
    _ = narrator(game).kernel, history_kernels()
    compiled_triage()
    compiled_forward()
    if not why_no_search(game):
        compiled_search(drivers(game))
