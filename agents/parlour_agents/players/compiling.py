"""Compile all that a game and its agents will need, ahead of their first use."""

from parlour_agents.arena.seating import compiled_triage
from parlour_agents.players.ismcts import compiled_search, why_no_search
from parlour_agents.players.network import compiled_forward
from parlour_agents.players.rollouts import compiled_draw
from parlour_envs.batches import Batch
from parlour_envs.core.game import Game
from parlour_envs.engine.drivers import drivers
from parlour_envs.history.senses import Senses


def compile_game(game: Game) -> None:
    drivers(game).compile_all()
    games = Batch(game, [game.configure({})], 1, senses=Senses(events=1))
    games.reset()
    games.step(games.random_actions())
    games.events()
    compiled_triage()
    compiled_forward()
    compiled_draw()
    if not why_no_search(game):
        compiled_search(drivers(game))
