"""Thirteen family card and dice games as multi-agent environments, and an engine for any other."""

import importlib
from typing import Any

from parlour_envs.batches import Batch, Step
from parlour_envs.factory import aec_env, batch, make, single_agent
from parlour_envs.pickling import let_games_travel
from parlour_envs.publishing import publish_all
from parlour_envs.registry import GAMES, OURS, find_game, register
from parlour_envs.replays import from_replay

__version__ = "0.1.0"
__all__ = ["GAMES", "Batch", "Step", "aec_env", "batch", "find_game", "from_replay", "make", "register", "single_agent"]
__all__ += [game.id for game in OURS]

publish_all()
let_games_travel()


def __getattr__(name: str) -> Any:
    """`testing`, `openspiel` and the module of an installed game, are loaded when they are first wanted."""
    is_game = name.rpartition("_v")[2].isdigit() and name in [game.id for game in GAMES.values()]
    if is_game or name in ("testing", "openspiel"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
