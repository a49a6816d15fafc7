"""The names under which a registered game appears: a module such as `gofish_v0`, and ids for other libraries."""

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

_GYM = "parlour_agents.gym"


def _constructor(factory: Callable[..., Any], game: Game) -> Callable[..., Any]:
    """A versioned module's `env` or `parallel_env`, whose `help()` lists the game's options."""
    made, defaults = functools.partial(factory, game), game.options()
    options = (f"    {name}={getattr(defaults, name)!r}: {each.meaning}" for name, each in defaults.allowed().items())
    made.__doc__ = "\n".join([f"Make an env of {game.title}. Its options, with their defaults:", "", *options])
    return made


def _parallel_env(name: str, **options: Any) -> Any:
    if not (game := registry.registered_game(name)).simultaneous:
        raise InputError(f"{game.title} goes in turns, so it has an AEC env and no Parallel one.")
    return make(game, **options)


def _publish_ids(name: str, version: int | str, parallel: bool) -> None:
    id_, own = f"parlour/{name}-v{version}", f"{name}_v{version}"
    with warnings.catch_warnings(action="ignore"):  # of a game that is registered again
        pettingzoo.register("aec", id_, functools.partial(aec_env, own))
        if parallel:
            pettingzoo.register("parallel", id_, functools.partial(_parallel_env, own))
        # Gymnasium imports these when an env is made. They are in the agents' package, which knows opponents by name.
        makers = {"entry_point": f"{_GYM}:seat_env", "vector_entry_point": f"{_GYM}:SeatVectorEnv"}
        gymnasium.register(id_, **makers, kwargs={"game": own})  # type: ignore[arg-type]


def _publish(game: Game) -> None:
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
    """An installed game gets its ids from the name of its entry point, so that it need not be imported yet."""
    for entry in registry.entry_points():
        if found := re.fullmatch(r"([A-Za-z][\w-]*?)(?:_v(\d+))?", entry.name):
            _publish_ids(found[1], found[2] or 0, parallel=True)
    registry.LISTENERS.append(_publish)
    for game in registry.OURS:
        _publish(game)
