"""`parlour compile`: compile games ahead of their first use."""

import argparse
import pkgutil
from typing import Any

from parlour_agents.cli.flags import add_command, add_games_flag
from parlour_agents.cli.shared import add_workers_flag
from parlour_agents.jobs.dispatch import run_jobs
from parlour_agents.judging.rollouts import compiled_next_seeds
from parlour_agents.loading import built_in_names
from parlour_agents.planning.afterstates import afterstate_kernels
from parlour_agents.planning.imagined_games import compiled_sample_actions
from parlour_agents.planning.ismcts import compiled_search, why_no_ismcts
from parlour_agents.policies.compiled_network import compiled_forward
from parlour_agents.policies.event_traces import compiled_traces
from parlour_envs import GAMES, find_game
from parlour_envs.core.game import Game
from parlour_envs.engine.drivers import drivers
from parlour_envs.envs.batches import Batch
from parlour_envs.history.observation_options import ObservationOptions
from parlour_envs.seating.batch_runner import compiled_find_deciders
from parlour_envs.utils.extras import MissingExtra

# Training is built on this package and needs an optional extra, so its part of the work is found by name, if asked for.
_COMPILE_LEARNERS = "parlour_train.learners:compile_learners"


def add_to(subparsers: Any) -> None:
    parser = add_command(
        subparsers,
        "compile",
        run,
        "Compile games and the learner in advance, so that their first use is quick.",
        "Otherwise each game is compiled when it is first used. The compiled code is cached on disk, so this command "
        "is useful in a Dockerfile.",
    )
    add_games_flag(parser, "to compile")
    add_workers_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    games = list(dict.fromkeys(map(find_game, arguments.game or GAMES)))
    for index, _ in run_jobs(compile_game, games, arguments.workers):
        print(f"{games[index].title} is ready.", flush=True)
    try:
        pkgutil.resolve_name(_COMPILE_LEARNERS)()
    except MissingExtra as missing:
        print(f"The learner was not compiled. {missing}")
    else:
        print("The learner is ready.")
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
    compiled_traces()
    compiled_sample_actions()
    compiled_next_seeds()
    if not why_no_ismcts(game):
        compiled_search(drivers(game))
    if "td" in built_in_names(game):
        _ = afterstate_kernels(game).list_afterstates, afterstate_kernels(game).make_moves
