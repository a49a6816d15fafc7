"""The checks that every agent which looks ahead makes on its game, and on the worlds that it is given."""

from typing import Any

import numpy as np

from parlour_agents.base import Agent
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.table import PLAYING
from parlour_envs.engine.worlds import Worlds
from parlour_envs.errors import InputError
from parlour_envs.seating.actors import check_agent


def why_no_worlds(game: Game, name: str) -> str | None:
    """Return the reason why the agent called `name` cannot resample worlds in this game, or None if it can."""
    return None if game.resample else f"{name} needs the game's `resample`, and {game.title} has none."


def tables_to_search(agent: Agent, worlds: Any, rows: int) -> Tables:
    """Check the `worlds=` that a searching agent was given, and return one resampled table for each decision."""
    name = type(agent).name
    if not isinstance(worlds, Worlds) or len(worlds) != rows:
        raise InputError(f"{name} needs `worlds=`, one for each row: use choose(env, seat), or env.worlds(seat).")
    if type(worlds) is not Worlds or "draw" in vars(worlds):
        raise InputError(
            f"{name} draws its own worlds, so it would ignore a subclass of Worlds or a replaced `draw`. To search by "
            "a belief of your own, make the agent with weigh=log_weights."
        )
    check_agent(agent, worlds.game)
    tables = worlds._resampled(np.zeros(rows, np.int64))
    is_to_move = tables["status"] == PLAYING
    if not worlds.game.simultaneous:
        is_to_move &= tables["turn"] == worlds.seats
    if not is_to_move.all():
        raise InputError(f"{name} was asked about a seat that is not to move.")
    return tables
