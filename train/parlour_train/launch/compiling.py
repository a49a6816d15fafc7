"""Compiles the learner's kernels in a second process, while a run imports torch and compiles its game.

Both processes fill the same cache on disk. The helper starts with the kernels that the run needs last, so the two meet
in the middle, and the run never has to wait for it. This module does not import torch, so the helper starts quickly.
"""

import contextlib
import subprocess
import sys
from collections.abc import Iterator

from parlour_agents.jobs.children import start_child, stop_child
from parlour_agents.policies.compiled_network import compiled_forward
from parlour_envs.compiler.kernels import calling_before_compiling
from parlour_envs.engine.drivers import drivers
from parlour_envs.registry import OURS, registered_game
from parlour_envs.seating.batch_runner import compiled_find_deciders
from parlour_train.accelerator.adam import compiled_step
from parlour_train.accelerator.gradients import compiled_gradients
from parlour_train.rollouts import trajectory_buffer
from parlour_train.runs.config import OUR_NETWORKS, Config

_ACCELERATOR = "--accelerator"


@contextlib.contextmanager
def compiling_ahead(config: Config) -> Iterator[None]:
    """Start the helper as soon as this process finds a kernel that is not in the cache. It ends with the block."""
    arguments = [config.game.id] if config.game in OURS else []
    if config.settings.algo in ("ppo", "td") and config.policy in OUR_NETWORKS and config.device == "cpu":
        arguments.append(_ACCELERATOR)
    helpers: list[subprocess.Popen[bytes]] = []

    def start_helper() -> None:
        # On a track, the helper's work would count among the run's CPU seconds.
        if not helpers and config.track is None and config.with_threads().settings.threads != 1:
            helpers.append(start_child("-m", __name__, *arguments, stderr=subprocess.DEVNULL))

    try:
        with calling_before_compiling(start_helper):
            _ = drivers(config.game).reset  # This finds out whether the cache is cold, before torch is imported.
            yield
    finally:
        for helper in helpers:
            stop_child(helper)


def _compile(arguments: list[str]) -> None:
    game_drivers = [drivers(registered_game(each)) for each in arguments if each != _ACCELERATOR]
    if _ACCELERATOR in arguments:
        compiled_gradients()
        compiled_step()
    compiled_forward()
    for each in game_drivers:
        _ = each.standings, each.random_actions, each.first_refused, each.rules.heuristic and each.heuristic
    trajectory_buffer.kernels()
    compiled_find_deciders()


if __name__ == "__main__":
    _compile(sys.argv[1:])
