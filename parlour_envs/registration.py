"""Give each registered game a module such as `parlour_envs.gofish_v0`, and ids in PettingZoo and Gymnasium.

The modules are made at run time, so that anyone's game gets one. For type checkers and editors, each of our own games
also has a stub, such as `gofish_v0.pyi`, which scripts/write_stubs.py generates.
"""

import functools
import importlib.machinery
import importlib.util
import re
import sys
import warnings
from collections.abc import Callable
from typing import Any

import gymnasium
import pettingzoo

from parlour_envs import registry
from parlour_envs.core.game import Game
from parlour_envs.envs.factory import aec_env, make
from parlour_envs.errors import InputError

# Gymnasium imports this module when an env is made. It is in the agents' package, which knows opponents by name.
_GYM = "parlour_agents.gym"


def _constructor(factory: Callable[..., Any], game: Game) -> Callable[..., Any]:
    """The `env` or `parallel_env` of a game's module. `help()` on it lists the game's options."""
    defaults = game.options()
    lines = [f"Make an env of {game.title}. Its options, with their defaults:", ""]
    for name, allowed in defaults.allowed().items():
        lines.append(f"    {name}={getattr(defaults, name)!r}: {allowed.meaning}")
    constructor = functools.partial(factory, game)
    constructor.__doc__ = "\n".join(lines)
    return constructor


def _parallel_env(name: str, **options: Any) -> Any:
    game = registry.registered_game(name)
    if not game.simultaneous:
        raise InputError(f"{game.title} goes in turns, so it has an AEC env and no Parallel env.")
    return make(game, **options)


def _publish_ids(name: str, version: int | str, parallel: bool) -> None:
    """Register an id such as `parlour/gofish-v0` with PettingZoo and Gymnasium."""
    env_id = f"parlour/{name}-v{version}"
    game_id = f"{name}_v{version}"
    with warnings.catch_warnings(action="ignore"):  # the libraries warn when an id is registered again
        pettingzoo.register("aec", env_id, functools.partial(aec_env, game_id))
        if parallel:
            pettingzoo.register("parallel", env_id, functools.partial(_parallel_env, game_id))
        gymnasium.register(
            env_id, entry_point=f"{_GYM}:seat_env", vector_entry_point=f"{_GYM}:SeatVectorEnv", kwargs={"game": game_id}
        )


def _publish(game: Game) -> None:
    """Give a game its module, such as `parlour_envs.gofish_v0`, and its ids."""
    name = f"{__package__}.{game.id}"
    module: Any = sys.modules.get(name) or importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None))
    module.__doc__ = f"{game.title}, as a PettingZoo env."
    module.env = module.raw_env = _constructor(aec_env, game)
    if game.simultaneous:
        module.parallel_env = _constructor(make, game)
    sys.modules[name] = module
    setattr(sys.modules[str(__package__)], game.id, module)
    _publish_ids(game.name, game.version, game.simultaneous)


def register_all_names() -> None:
    """Publish our games now, and every other game when it is registered.

    An installed game gets its ids at once from the name of its entry point, so that it need not be imported yet.
    """
    for entry in registry.entry_points():
        if found := re.fullmatch(r"([A-Za-z][\w-]*?)(?:_v(\d+))?", entry.name):
            _publish_ids(found[1], found[2] or 0, parallel=True)
    registry.LISTENERS.append(_publish)
    for game in registry.OURS:
        _publish(game)
