"""Thirteen family card and dice games as multi-agent environments, and an engine for games of your own."""

import importlib
from typing import TYPE_CHECKING, Any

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

# The games' modules are made at run time. These imports show type checkers their stubs, and scripts/write_stubs.py
# keeps the list up to date.
if TYPE_CHECKING:
    from parlour_envs import authors_v0 as authors_v0
    from parlour_envs import diamondclub_v0 as diamondclub_v0
    from parlour_envs import diamondthief_v0 as diamondthief_v0
    from parlour_envs import donkey_v0 as donkey_v0
    from parlour_envs import ginpoker_v0 as ginpoker_v0
    from parlour_envs import gofish_v0 as gofish_v0
    from parlour_envs import myshipsails_v0 as myshipsails_v0
    from parlour_envs import oldmaid_v0 as oldmaid_v0
    from parlour_envs import pig_v0 as pig_v0
    from parlour_envs import slapjack_v0 as slapjack_v0
    from parlour_envs import snap_v0 as snap_v0
    from parlour_envs import spoons_v0 as spoons_v0
    from parlour_envs import tuxedo_v0 as tuxedo_v0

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
    """Import `testing`, `openspiel` or the module of an installed game when it is first used."""
    is_game = name.rpartition("_v")[2].isdigit() and name in [game.id for game in GAMES.values()]
    if is_game or name in ("testing", "openspiel"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
