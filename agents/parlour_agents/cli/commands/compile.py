"""`parlour compile`: compile games ahead of their first use."""

import argparse
from typing import Any

from parlour_agents.cli.flags import add_command, add_games_flag
from parlour_agents.cli.shared import add_workers_flag
from parlour_agents.jobs.dispatch import run_jobs
from parlour_agents.planning.ismcts import compiled_search, why_no_ismcts
from parlour_agents.planning.playouts import compiled_sample_actions
from parlour_agents.policies.compiled_network import compiled_forward
from parlour_envs import GAMES, find_game
from parlour_envs.core.game import Game
from parlour_envs.engine.drivers import drivers
from parlour_envs.envs.batches import Batch
from parlour_envs.history.observation_options import ObservationOptions
from parlour_envs.seating.batch_runner import compiled_find_deciders


def add_to(subparsers: Any) -> None:
    parser = add_command(
        subparsers,
        "compile",
        run,
        "Compile games in advance, so that their first use is quick.",
        "Otherwise each game is compiled when it is first used. The compiled code is cached on disk, so this command "
        "is useful in a Dockerfile.",
    )
    add_games_flag(parser, "to compile")
    add_workers_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    games = list(dict.fromkeys(map(find_game, arguments.game or GAMES)))
    for index, _ in run_jobs(compile_game, games, arguments.workers):
        print(f"{games[index].title} is ready.", flush=True)
    return 0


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
