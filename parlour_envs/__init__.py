"""Thirteen family card and dice games as multi-agent environments, and an engine for any other."""

import importlib
from typing import Any

from parlour_envs.core.columns import Column, EventLayout
from parlour_envs.engine.worlds import Worlds
from parlour_envs.envs.batches import Batch, Step
from parlour_envs.envs.factory import aec_env, batch, make, single_agent
from parlour_envs.envs.replays import from_replay
from parlour_envs.envs.single_seat import SeatEnv
from parlour_envs.envs.table_env import TableEnv
from parlour_envs.errors import InputError
from parlour_envs.history.handles import SeatHandle, SeatHandles
from parlour_envs.pickling import register_pickling
from parlour_envs.registration import register_all_names
from parlour_envs.registry import GAMES, OURS, find_game, register
from parlour_envs.seating.lineup import Lineup

__version__ = "0.2.0"
__all__ = [
    "GAMES",
    "Batch",
    "Column",
    "EventLayout",
    "InputError",
    "Lineup",
    "SeatEnv",
    "SeatHandle",
    "SeatHandles",
    "Step",
    "TableEnv",
    "Worlds",
    "aec_env",
    "batch",
    "find_game",
    "from_replay",
    "make",
    "register",
    "single_agent",
]
__all__ += [game.id for game in OURS]

register_all_names()
register_pickling()


def __getattr__(name: str) -> Any:
    """`testing`, `openspiel` and the module of an installed game, are loaded when they are first wanted."""
    is_game = name.rpartition("_v")[2].isdigit() and name in [game.id for game in GAMES.values()]
    if is_game or name in ("testing", "openspiel"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
